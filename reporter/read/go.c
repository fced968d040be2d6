/* The output of `go test -bench`. A line gives a name, a count of iterations, and pairs of value and unit. The first
 * pair, or ns/op where there is one, is the sample; the others are metrics. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "reporter/read/readers.h"

enum { MAX_PAIRS = 64 };

typedef struct {
    rs_result *result;
    const char *package;
    const char *waiting; /* a benchmark whose own output came between its name and its numbers */
    char *name;          /* scratch */
} reader;

typedef struct {
    double value;
    const char *unit;
} pair;

static char *next_word(char **cursor) { return strtok_r(NULL, " \t", cursor); }

static bool is_benchmark(const char *word) {
    const char *rest = word ? rs_after(word, "Benchmark") : NULL;
    return rest && !islower((unsigned char)*rest);
}

static bool is_count(const char *word) { return word && !word[strspn(word, "0123456789")]; }

/* Equal names are common across packages. */
static rs_status find_case(rs_case **c, double *factor, reader *r, const char *name, const char *unit, rs_error *err) {
    RS_TRY(rs_string_format(&r->name, err, "%s%s%s", r->package, *r->package && *name ? "." : "", name));
    return rs_find_or_add_case(c, factor, r->result, r->name, unit, err);
}

static rs_status add_failure(reader *r, const char *name, const char *message, rs_error *err) {
    rs_case *c;
    double factor;
    RS_TRY(find_case(&c, &factor, r, name, "ns/op", err));
    r->waiting = NULL;
    return rs_string_set(&c->error, message, err);
}

/* The number of pairs; 0 unless the rest of the line is nothing but pairs. */
static size_t parse_pairs(pair pairs[MAX_PAIRS], char *cursor) {
    size_t count = 0;
    for (const char *word; count < MAX_PAIRS && (word = next_word(&cursor)); count++) {
        char *end;
        pairs[count] = (pair){strtod(word, &end), next_word(&cursor)};
        if (*end || !pairs[count].unit) return 0;
    }
    return count;
}

static rs_status add_pairs(reader *r, const pair *pairs, size_t count, rs_error *err) {
    const pair *sample = pairs;
    for (size_t i = 0; i < count; i++)
        if (strcmp(pairs[i].unit, "ns/op") == 0) sample = &pairs[i];
    rs_case *c;
    double factor;
    RS_TRY(find_case(&c, &factor, r, r->waiting, sample->unit, err));
    r->waiting = NULL;
    for (const pair *p = pairs; p < pairs + count; p++) {
        if (p != sample) RS_TRY(rs_json_put(&c->metrics, p->unit, rs_json_number(p->value), err));
        if (strcmp(p->unit, "B/op") == 0) rs_case_set_memory(c, p->value);
    }
    return rs_case_add_sample(c, sample->value * factor, err);
}

static rs_status read_measurement(reader *r, char *line, rs_error *err) {
    const char *unit = strstr(line, " ns/op"); /* the line is trimmed, so something stands before it */
    bool surely_go = r->result->n_cases || (unit && isdigit((unsigned char)unit[-1]));
    char *word = next_word(&line);
    bool named = is_benchmark(word);
    if (named) {
        r->waiting = word;
        word = next_word(&line);
    }
    if (!r->waiting || !is_count(word)) return RS_OK;
    pair pairs[MAX_PAIRS];
    size_t count = parse_pairs(pairs, line);
    if (count && (named || strcmp(pairs[0].unit, "ns/op") == 0)) return add_pairs(r, pairs, count, err);
    if (!named || !surely_go) return RS_OK;
    return rs_fail(err, RS_INVALID,
                   "%.200s needs pairs of value and unit; was the line cut off, or other text mixed in?", r->waiting);
}

static rs_status read_line(reader *r, char *line, rs_error *err) {
    const char *rest;
    if ((rest = rs_after(line, "pkg: "))) {
        r->package = rest;
        return RS_OK;
    }
    if ((rest = rs_after(line, "cpu: "))) return rs_set_environment(r->result, "cpu", rest, err);
    if ((rest = rs_after(line, "goarch: "))) return rs_set_environment(r->result, "goarch", rest, err);
    char *cursor = strstr(line, "--- FAIL: Benchmark");
    if (cursor) {
        cursor = strchr(cursor, 'B');
        return add_failure(r, next_word(&cursor), "it failed", err);
    }
    if (rs_after(line, "panic: ") && r->result->n_cases)
        return add_failure(r, r->waiting ? r->waiting : "panic", line, err);
    return read_measurement(r, line, err);
}

rs_status rs_read_go(rs_reading *out, char *text, rs_error *err) {
    reader r = {.result = &out->result, .package = ""};
    rs_status status = RS_OK;
    size_t number = 0;
    for (char *line; status == RS_OK && (line = rs_next_line(&text)); number++)
        status = read_line(&r, rs_trim(line), err);
    if (status != RS_OK) rs_error_prefix(err, "line %zu", number);
    free(r.name);
    return status;
}
