#include "reporter/read/number.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"

#define DIGITS "0123456789"

typedef struct {
    char text[64];
} digits;

static const char *skip_sign(const char *text) { return text + (*text == '-' || *text == '+'); }

static bool is_non_finite(const char *text) {
    text = skip_sign(text);
    return strcasecmp(text, "nan") == 0 || strcasecmp(text, "inf") == 0 || strcasecmp(text, "infinity") == 0;
}

/* Empty if `text` is too long to be a number. "Â±" is "±" after one wrong decoding. */
static digits without_spread(const char *text) {
    static const char *const marks[] = {"Â±", "±", "+/-", "+-"};
    size_t size = strlen(text);
    for (size_t i = 0; i < RS_COUNT(marks); i++) {
        const char *mark = strstr(text, marks[i]);
        if (mark && (size_t)(mark - text) < size) size = (size_t)(mark - text);
    }
    while (size && text[size - 1] == ' ') size--;
    digits out = {""};
    if (size < sizeof out.text) memcpy(out.text, text, size);
    return out;
}

/* The size of the mark that sets thousands apart at `c`, or 0. It must have exactly three digits after it. */
static size_t group_mark_size(const char *c, char decimal_mark) {
    const char *const marks[] = {decimal_mark == ',' ? "." : ",", " ", "'", "\u2019", "\u202f"};
    for (size_t i = 0; i < RS_COUNT(marks); i++) {
        const char *rest = rs_after(c, marks[i]);
        if (rest && strspn(rest, DIGITS) == 3) return (size_t)(rest - c);
    }
    return 0;
}

static bool parse_with_mark(double *out, const char *text, char decimal_mark) {
    digits plain = {""};
    const char *start = skip_sign(text);
    size_t size = 0, lead = strspn(start, DIGITS);
    bool may_group = lead >= 1 && lead <= 3 && *start != '0';
    for (const char *c = text; *c; c++) {
        if (may_group) c += group_mark_size(c, decimal_mark);
        if (*c == '.' && decimal_mark == ',') return false;
        may_group &= *c != decimal_mark;
        plain.text[size++] = *c == decimal_mark ? '.' : *c;
    }
    return rs_parse_number(out, plain.text);
}

char rs_proven_decimal_mark(const char *text) {
    digits number = without_spread(text);
    double unused;
    bool with_point = parse_with_mark(&unused, number.text, '.'),
         with_comma = parse_with_mark(&unused, number.text, ',');
    return with_point == with_comma ? '\0' : with_point ? '.' : ',';
}

rs_status rs_read_styled_number(double *out, const char *text, rs_number_style style, rs_error *err) {
    *out = NAN;
    digits number = without_spread(text);
    if (!*text || is_non_finite(number.text)) return RS_OK;
    char proven = rs_proven_decimal_mark(text), mark = style.decimal_mark ? style.decimal_mark : proven;
    if (proven && proven != mark)
        return rs_fail(err, RS_INVALID,
                       "the number \"%.40s\" has another decimal mark than others; use decimal points throughout",
                       text);
    if (!parse_with_mark(out, number.text, mark ? mark : '.')) return rs_fail(err, RS_INVALID, RS_NOT_A_NUMBER, text);
    const char *unsure = mark ? NULL : strpbrk(number.text, style.point_may_group ? ".," : ",");
    if (!unsure) return RS_OK;
    return rs_fail(err, RS_INVALID,
                   "the %s in the number \"%.40s\" may mark decimals or thousands, and no other number shows which; "
                   "write thousands without a mark, or decimals with a fourth digit",
                   *unsure == '.' ? "point" : "comma", text);
}

rs_status rs_read_plain_number(double *out, const char *text, rs_error *err) {
    *out = NAN;
    return is_non_finite(text) || rs_parse_number(out, text) ? RS_OK : rs_fail(err, RS_INVALID, RS_NOT_A_NUMBER, text);
}

bool rs_looks_numeric(const char *text) {
    if (is_non_finite(text) || strcasecmp(text, "n/a") == 0) return true;
    text = skip_sign(text);
    text += *text == '.' || *text == ',';
    return isdigit((unsigned char)*text) || (rs_after(text, "\xef\xbc") && (text[2] & 0xf0) == 0x90); /* full-width */
}
