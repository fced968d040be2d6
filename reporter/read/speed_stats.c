/* The "Speed stats" text that OneFlow's bot made known, and that we print too. It holds two sides. Which of them is
 * under test shows in the ratio lines, whose divisor is that side's time; the order of the lines has changed over time.
 */
#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "reporter/read/readers.h"
#include "reporter/read/speed_line.h"

typedef struct {
    rs_result *sides[2]; /* in the order of their first lines */
    double printed[2];   /* each side's time since the last ratio line, or 0 */
    rs_case *last;       /* what a memory line belongs to */
    int tested;          /* the side that the ratios divide by, or -1 */
    const char *hardware, *hardware_key;
} reader;

/* Skips what a bot, a quotation or a CI's log puts in front: marks such as U+2714 and U+274C, "> ", a time stamp. */
static char *skip_decoration(char *c) {
    for (;;) {
        c += strspn(c, " \t>`");
        size_t stamp = strspn(c, "0123456789-:.T");
        if (*c == '\xe2' || rs_after(c, "\ufe0f"))
            c += 3;
        else if (rs_after(c, "\xf0\x9f"))
            c += 4;
        else if (stamp > 18 && c[stamp] == 'Z')
            c += stamp + 1;
        else
            return c;
    }
}

static bool has_label(const rs_result *side, const char *label) { return !side->label || !strcmp(side->label, label); }

/* Two builds of one program may carry the same label; then the second line of a case is the second side's. */
static rs_status choose_side(int *side, const reader *r, const rs_speed_line *line, rs_error *err) {
    bool first = has_label(r->sides[0], line->label), second = has_label(r->sides[1], line->label);
    if (!first && !second)
        return rs_fail(err, RS_INVALID, "\"%.80s\" is a third side, after \"%.80s\" and \"%.80s\"; keep two",
                       line->label, r->sides[0]->label, r->sides[1]->label);
    bool repeats = r->last && r->printed[0] && !r->printed[1] && strcmp(r->last->name, line->name) == 0;
    *side = !first || (second && repeats);
    return RS_OK;
}

static rs_status add_time(reader *r, const rs_speed_line *line, rs_error *err) {
    int side;
    double factor;
    RS_TRY(choose_side(&side, r, line, err));
    if (!r->last || strcmp(r->last->name, line->name) != 0) r->printed[0] = r->printed[1] = 0;
    r->printed[side] = line->printed;
    rs_result *result = r->sides[side];
    RS_TRY(rs_string_set(&result->label, line->label, err));
    RS_TRY(rs_find_or_add_case(&r->last, &factor, result, line->name, line->unit, err));
    RS_TRY(rs_case_copy_details(r->last, &(rs_case){.settings = line->settings, .method = line->method}, err));
    RS_TRY(rs_json_put(&r->last->metrics, "steps", rs_json_number(line->steps), err));
    result->per_process |= r->last->n_samples > 0; /* a case comes again only in the text of another run */
    return rs_case_add_sample(r->last, line->value * factor, err);
}

/* Reads "1.11 (= 141.3ms / 127.7ms)". */
static rs_status read_ratio(reader *r, const char *text, rs_error *err) {
    const char *top = strstr(text, "(="), *bottom = top ? strstr(top, " / ") : NULL;
    double first = r->printed[0], second = r->printed[1];
    r->printed[0] = r->printed[1] = 0;
    if (!first != !second)
        return rs_fail(err, RS_INVALID, "one of the two times above this ratio is missing or broken");
    if (!bottom || !r->last || first == second) return RS_OK;
    double dividend = strtod(top + 2, NULL), divisor = strtod(bottom + 3, NULL);
    int side = divisor == first && dividend == second ? 0 : divisor == second && dividend == first ? 1 : -1;
    if (side < 0) return rs_fail(err, RS_INVALID, "the ratio is not of the two times above it; was the text edited?");
    if (rs_unit_better(r->last->unit) == RS_BETTER_HIGHER) side = !side;
    if (r->tested == !side) return rs_fail(err, RS_INVALID, "this ratio is the other way up from those above it");
    r->tested = side;
    return RS_OK;
}

/* Reads "GPU Name: ..." or "CPU Name: ...". */
static rs_status read_hardware(reader *r, char *line, rs_error *err) {
    const char *name = rs_trim(strchr(line, ':') + 1);
    if (r->hardware && strcmp(r->hardware, name) != 0)
        return rs_fail(err, RS_INVALID, "it holds runs on both \"%.80s\" and \"%.80s\"; keep one of them", r->hardware,
                       name);
    r->hardware = name;
    r->hardware_key = toupper((unsigned char)*line) == 'G' ? "gpu" : "cpu";
    return RS_OK;
}

/* Reads " GPU used (rank 0): 1234 MiB". */
static void read_memory(reader *r, const char *text) {
    const char *colon = strrchr(text, ':');
    if (!colon || !r->last) return;
    char *unit;
    double amount = strtod(colon + 1, &unit), bytes = amount * rs_unit_factor(unit, "B");
    if (isfinite(bytes)) r->last->memory_bytes = fmax(r->last->memory_bytes, bytes);
}

static rs_status read_line(reader *r, char *line, rs_error *err) {
    if (rs_after_any_case(line, "GPU Name:") || rs_after_any_case(line, "CPU Name:"))
        return read_hardware(r, line, err);
    /* A ratio that went unseen behind a bullet or a log's prefix could swap the sides. */
    const char *rest = strcasestr(line, "Relative speed:");
    if (rest && (rest == line || (strstr(rest, "(=") && !strcasestr(line, " time: ")))) return read_ratio(r, rest, err);
    if ((rest = strcasestr(line, " GPU used ("))) read_memory(r, rest);
    rs_speed_line parsed;
    rs_status status = rs_speed_line_parse(&parsed, line, err);
    if (status == RS_OK && parsed.name) status = add_time(r, &parsed, err);
    rs_speed_line_free(&parsed);
    return status;
}

static rs_status finish(rs_reading *out, const reader *r, rs_error *err) {
    bool usual_reference_first = out->reference.n_cases && strcmp(out->result.label, "PyTorch") == 0;
    if (r->tested == 1 || (r->tested < 0 && usual_reference_first)) {
        rs_result tested = out->reference;
        out->reference = out->result;
        out->result = tested;
    }
    RS_TRY(rs_set_environment(&out->result, r->hardware_key, r->hardware, err));
    return rs_set_environment(&out->reference, r->hardware_key, r->hardware, err);
}

rs_status rs_read_speed_stats(rs_reading *out, char *text, rs_error *err) {
    /* The log around a result of another format may well name a GPU or a relative speed. */
    if (!strstr(text, "(=") || !strcasestr(text, " time: ")) return RS_OK;
    reader r = {.sides = {&out->result, &out->reference}, .tested = -1};
    size_t number = 1;
    for (char *line; (line = rs_next_line(&text)); number++) {
        rs_status status = read_line(&r, skip_decoration(line), err);
        if (status == RS_OK) continue;
        rs_error_prefix(err, "line %zu", number);
        return status;
    }
    return finish(out, &r, err);
}
