/* What Rust's criterion prints. A name of more than 23 characters has a line of its own above the times:
 *
 *     fib/20                  time:   [26.029 µs 26.251 µs 26.505 µs]
 *
 * With --output-format bencher it prints as Rust's own harness does:
 *
 *     test fib/20 ... bench:      26,251 ns/iter (+/- 238)
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "reporter/read/number.h"
#include "reporter/read/readers.h"

typedef struct {
    rs_collector *out;
    const char *above;     /* the last line that was not blank */
    const char *announced; /* by "Benchmarking NAME: Analyzing" or "test NAME ...", until its times come */
    json_t *target;        /* {"bench": the file that cargo is running}, or NULL */
    rs_case *last;
} reader;

typedef struct {
    double value;
    char unit[32];
} amount;

/* Takes the middle of "[LOW unit MIDDLE unit HIGH unit]". */
static rs_status read_estimate(amount *out, const char *text, rs_error *err) {
    char number[3][32], unit[3][32];
    int end = 0;
    sscanf(text, " [%31s %31s %31s %31s %31s %31[^] ]]%n", number[0], unit[0], number[1], unit[1], number[2], unit[2],
           &end);
    if (!end)
        return rs_fail(err, RS_INVALID,
                       "expected three times with their numbers written as in [1.1 ms 1.2 ms 1.3 ms]; was the line cut "
                       "off, or other text mixed in?");
    memcpy(out->unit, unit[1], sizeof out->unit);
    return rs_read_plain_number(&out->value, number[1], err);
}

/* criterion gives each name once, so one that comes again is of the next run. */
static rs_status add_case(reader *r, const char *name, const amount *time, rs_error *err) {
    rs_begin_part(r->out, r->out->format);
    RS_TRY(rs_collect_case(&r->last, r->out, &(rs_case_id){name, time->unit, .method = r->target}, err));
    r->announced = NULL;
    return rs_collect_sample(r->last, time->value, time->unit, err);
}

static rs_status read_times(reader *r, char *line, char *mark, rs_error *err) {
    amount time;
    RS_TRY(read_estimate(&time, mark + strlen("time:"), err));
    *mark = '\0';
    const char *name = *rs_trim(line) ? rs_trim(line) : r->above;
    if (!name) return rs_fail(err, RS_INVALID, "these times belong to no benchmark; was the line above cut off?");
    /* What a benchmark prints without a line end stands in front of its name. */
    return add_case(r, r->announced && rs_ends_with(name, r->announced) ? r->announced : name, &time, err);
}

static rs_status read_bencher_line(reader *r, char *mark, rs_error *err) {
    char number[32];
    amount time;
    int end = 0;
    sscanf(mark + strlen("bench:"), "%31s %31s (+/-%n", number, time.unit, &end);
    if (!end || !r->announced)
        return rs_fail(err, RS_INVALID,
                       "expected a name and a number written as in \"test a ... bench: 1,234 ns/iter "
                       "(+/- 5)\"; was the line cut off, or other text mixed in?");
    RS_TRY(rs_read_styled_number(&time.value, number, (rs_number_style){.decimal_mark = '.'}, err));
    return add_case(r, r->announced, &time, err);
}

/* "Running benches/fib.rs (target/release/deps/fib-1a2b)" */
static rs_status read_target(reader *r, const char *path, rs_error *err) {
    const char *end = strstr(path, ".rs (");
    return end ? rs_json_put(&r->target, "bench", json_stringn(path, (size_t)(end - path) + 3), err) : RS_OK;
}

/* `label`, where "[NUMBER UNIT" follows it. Changes are in percent, and the lists in a log have no unit. */
static char *find_bracket(char *line, const char *label) {
    char *mark = strcasestr(line, label);
    const char *rest = mark ? mark + strlen(label) + strspn(mark + strlen(label), " \t") : "";
    char unit[32];
    int end = 0;
    sscanf(rest, "[%*[0-9.,' ]%31[^] ,]%n", unit, &end);
    return end && (rest[end] == ' ' || !rest[end]) && rs_unit_better(unit) ? mark : NULL;
}

static rs_status read_line(reader *r, char *line, rs_error *err) {
    char *mark, *rest = line;
    if (rs_after_any_case(line, "Running ")) return read_target(r, line + strlen("Running "), err);
    if (rs_after_any_case(line, "Benchmarking ") && (mark = strcasestr(line, ": Analyzing"))) {
        *mark = '\0';
        r->announced = line + strlen("Benchmarking ");
        return RS_OK;
    }
    char *test = strcasestr(line, "test ");
    if (test && (mark = strstr(test, " ..."))) {
        rest = mark + 1;
        *mark = '\0';
        r->announced = rs_trim(test + strlen("test"));
    }
    if ((mark = strcasestr(rest, "bench:")) && strcasestr(mark, "/iter")) return read_bencher_line(r, mark, err);
    if ((mark = find_bracket(line, "time:"))) return read_times(r, line, mark, err);
    if (!r->last || !(mark = find_bracket(line, "thrpt:"))) return RS_OK;
    amount rate;
    RS_TRY(read_estimate(&rate, mark + strlen("thrpt:"), err));
    return rs_collect_metric(r->last, rate.unit, rate.value, err);
}

static rs_status read_criterion(rs_reader *out, rs_lines *lines, rs_error *err) {
    reader r = {.out = &out->found};
    rs_status status = RS_OK;
    for (char *line; status == RS_OK && (line = rs_lines_next(lines));) {
        status = read_line(&r, line = rs_trim(line), err);
        if (*line) r.above = line;
    }
    json_decref(r.target);
    return status;
}

const rs_text_format rs_format_criterion = {"criterion", {"time:", "/iter"}, read_criterion};
