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

/* Skips what a bot or a quotation puts in front: marks such as U+2714 and U+274C, and "> ". */
static char *skip_decoration(char *c) {
    for (;;) {
        c += strspn(c, " \t>`");
        if (*c == '\xe2' || rs_after(c, "\ufe0f"))
            c += 3;
        else if (rs_after(c, "\xf0\x9f"))
            c += 4;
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
    RS_TRY(choose_side(&side, r, line, err));
    if (!r->last || strcmp(r->last->name, line->name) != 0) r->printed[0] = r->printed[1] = 0;
    r->printed[side] = line->printed;
    rs_result *result = r->sides[side];
    RS_TRY(rs_string_set(&result->label, line->label, err));
    r->last = rs_result_find(result, line->name);
    if (!r->last) RS_TRY(rs_result_add_case(&r->last, result, line->name, line->unit, err));
    double factor = rs_unit_factor(line->unit, r->last->unit);
    if (isnan(factor))
        return rs_fail(err, RS_INVALID, "\"%.200s\" is given in %.40s and in %.40s; give each a name of its own",
                       line->name, r->last->unit, line->unit);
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

static rs_status finish(rs_reader *out, const reader *r, rs_error *err) {
    bool usual_reference_first = r->sides[1]->n_cases && strcmp(r->sides[0]->label, "PyTorch") == 0;
    int tested = r->tested >= 0 ? r->tested : usual_reference_first;
    rs_begin_part(&out->reference, out->found.format);
    rs_collector *collectors[] = {&out->found, &out->reference};
    for (int i = 0; i < 2 && r->last; i++) {
        RS_TRY(rs_collect_result(collectors[i], r->sides[i ? !tested : tested], err));
        RS_TRY(rs_collect_environment(collectors[i], r->hardware_key, r->hardware, err));
    }
    return RS_OK;
}

static rs_status read_speed_stats(rs_reader *out, rs_lines *lines, rs_error *err) {
    /* The log around a result of another format may well name a GPU or a relative speed, or repeat our own JSON. */
    if (!strstr(lines->rest, "(=") || rs_file_has_cases(&out->found, rs_format_native.name)) return RS_OK;
    rs_result first = {0}, second = {0};
    reader r = {.sides = {&first, &second}, .tested = -1};
    rs_status status;
    for (char *line; (line = rs_lines_next(lines));) RS_CHECK(read_line(&r, skip_decoration(line), err));
    lines->number = 0;
    status = finish(out, &r, err);
done:
    rs_result_free(&first);
    rs_result_free(&second);
    return status;
}

const rs_text_format rs_format_speed_stats = {"Speed stats", {" time: "}, read_speed_stats};
