/* The text of one option becomes its value. */
#include "base/options.h"

#include <errno.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static rs_status check_bounds(double value, const rs_option *option, const char *text, rs_error *err) {
    bool open = option->max == 0 || isinf(option->max);
    if (value >= option->min && (open || value <= option->max)) return RS_OK;
    if (open) return rs_fail(err, RS_INVALID, "is %s; use %.10g or more", text, option->min);
    return rs_fail(err, RS_INVALID, "is %s; use %.10g to %.10g", text, option->min, option->max);
}

static rs_status parse_whole(long long *value, const rs_option *option, const char *text, rs_error *err) {
    char *end;
    errno = 0;
    *value = strtoll(text, &end, 10);
    bool overflow = errno == ERANGE;
    if (end == text || *end) return rs_fail(err, RS_INVALID, "is \"%s\"; use a whole number", text);
    RS_TRY(check_bounds((double)*value, option, text, err));
    if (overflow || (option->type != RS_OPTION_SEED && *value > INT_MAX))
        return rs_fail(err, RS_INVALID, "is %s, which is too large", text);
    return RS_OK;
}

static double seconds_in(const char *unit) {
    static const struct {
        const char *name;
        double seconds;
    } units[] = {{"", 1}, {"s", 1}, {"ms", 1e-3}, {"m", 60}, {"min", 60}, {"h", 3600}};
    for (size_t i = 0; i < RS_COUNT(units); i++)
        if (!strcmp(unit, units[i].name)) return units[i].seconds;
    return NAN;
}

static rs_status parse_real(double *field, const rs_option *option, const char *text, rs_error *err) {
    bool is_time = option->type == RS_OPTION_SECONDS;
    char *end;
    double value = strtod(text, &end);
    if (*end) value *= is_time ? seconds_in(end) : NAN;
    if (end == text || !isfinite(value))
        return rs_fail(err, RS_INVALID, "is \"%s\"; use %s", text,
                       is_time ? "a time such as 90s, 5m or 1h" : "a number");
    RS_TRY(check_bounds(value, option, text, err));
    *field = value;
    return RS_OK;
}

static rs_status parse_choice(int *field, const char *choices, const char *text, rs_error *err) {
    const char *word = choices;
    for (int position = 0; *word; position++) {
        size_t length = strcspn(word, "|");
        if (strlen(text) == length && !strncasecmp(word, text, length)) {
            *field = position;
            return RS_OK;
        }
        word += length + (word[length] == '|');
    }
    return rs_fail(err, RS_INVALID, "is \"%s\"; use %s", text, choices);
}

static rs_status parse_int(int *field, const rs_option *option, const char *text, rs_error *err) {
    if (option->choices) return parse_choice(field, option->choices, text, err);
    long long value;
    RS_TRY(parse_whole(&value, option, text, err));
    *field = (int)value;
    return RS_OK;
}

static rs_status append_item(rs_int_list *list, const rs_option *option, const char *text, rs_error *err) {
    if (list->count == RS_INT_LIST_MAX) return rs_fail(err, RS_INVALID, "has more than %d items", RS_INT_LIST_MAX);
    RS_TRY(parse_int(&list->items[list->count], option, text, err));
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i] == list->items[list->count]) return rs_fail(err, RS_INVALID, "names %s twice", text);
    list->count++;
    return RS_OK;
}

static rs_status parse_list(rs_int_list *list, const rs_option *option, const char *text, rs_error *err) {
    list->count = 0;
    do {
        text += strspn(text, " ");
        size_t length = strcspn(text, ",");
        char *item = strndup(text, length);
        if (!item) return rs_fail_memory(err);
        rs_status status = append_item(list, option, item, err);
        free(item);
        RS_TRY(status);
        text += length;
    } while (*text++);
    return RS_OK;
}

rs_status rs_option_parse(void *field, const rs_option *option, const char *text, rs_error *err) {
    switch (option->type) {
    case RS_OPTION_FLAG: {
        int position;
        RS_TRY(parse_choice(&position, "false|true", text, err));
        *(bool *)field = position;
        return RS_OK;
    }
    case RS_OPTION_SEED: {
        long long value;
        RS_TRY(parse_whole(&value, option, text, err));
        *(uint64_t *)field = (uint64_t)value;
        return RS_OK;
    }
    case RS_OPTION_INT:
    case RS_OPTION_CHOICE: return parse_int(field, option, text, err);
    case RS_OPTION_NUMBER:
    case RS_OPTION_SECONDS: return parse_real(field, option, text, err);
    case RS_OPTION_INTS:
    case RS_OPTION_CHOICES: return parse_list(field, option, text, err);
    case RS_OPTION_TEXT:
    case RS_OPTION_CONFIG: *(const char **)field = text; return RS_OK;
    default: return rs_fail(err, RS_INVALID, "takes no single value");
    }
}
