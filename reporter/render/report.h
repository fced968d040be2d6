/* A judgement put into words and table cells, once for all formats. Every string is one line of valid UTF-8 and of
 * bounded length, but holds users' text that each format must still escape. */
#pragma once

#include "reporter/judge/pool.h"
#include "reporter/render/escape.h"
#include "reporter/render/figure.h"
#include "reporter/render/render.h"

typedef struct {
    const char **items;
    size_t count;
} rs_lines;

typedef enum {
    RS_COLUMN_CASE,
    RS_COLUMN_OTHER, /* the side that the head is mainly compared with */
    RS_COLUMN_HEAD,
    RS_COLUMN_SPEED,
    RS_COLUMN_INTERVAL,
    RS_COLUMN_MINIMUM,
    RS_COLUMN_PAIRS,
    RS_COLUMN_VS_ANCHOR,
    RS_COLUMN_REFERENCE,
    RS_COLUMN_VS_REFERENCE,
    RS_COLUMN_VERDICT,
    RS_N_COLUMNS,
} rs_column;

typedef struct {
    const rs_judged_case *judged;
    const char *cells[RS_N_COLUMNS]; /* "" where there is nothing to say */
    rs_lines findings;               /* why it did not pass; each begins with the case's name */
    rs_lines blame;
} rs_row;

typedef struct {
    const rs_judgement *judgement;
    const rs_render_options *options;
    rs_pool *pool;
    const char *labels[RS_N_ROLES];
    const char *outcome;  /* the verdict's name, or "not gated" */
    const char *headline; /* what follows it */
    const char *hardware; /* the head's GPU or CPU, or NULL */
    rs_lines context;     /* the suite, the commits, the pairs */
    rs_lines problems;    /* what makes it invalid, beyond the headline and the findings */
    rs_lines remarks;
    const char *legend;
    const char *titles[RS_N_COLUMNS]; /* NULL for a column that this report has no use for */
    rs_row *rows;                     /* in the order measured */
    size_t n_rows;
} rs_report;

/* Both leave a lack of memory to the pool. */
void rs_report_build(rs_report *report);
void rs_report_build_table(rs_report *report);

const rs_row *rs_report_worst(const rs_report *report, size_t rank);

/* Whether something beyond the cases makes it invalid; the headline then says what. */
bool rs_report_broken(const rs_report *report);
/* Whether it passes only because nothing is held to a limit. */
bool rs_report_ungated(const rs_report *report);

/* Users' text as one line of at most `max_bytes`. */
const char *rs_report_clean(const rs_report *report, const char *text, size_t max_bytes);
/* Cleans a line and appends it. */
void rs_report_add(const rs_report *report, rs_lines *lines, const char *line);

/* What one test, which did not pass, says of its case: in brief ("is 9.1% slower than base"), and in full. */
const char *rs_word_brief(const rs_report *report, const rs_judged_case *judged, rs_test_kind kind);
void rs_word_findings(const rs_report *report, rs_row *row);
/* Why the case did not pass, or NULL. */
const char *rs_word_reason(const rs_row *row);
/* The hardware and the context in one line. */
const char *rs_word_context(const rs_report *report);
/* "layer3.0.conv2 wgrad", and ", engine 47 became engine 12" or nothing. */
const char *rs_word_part(const rs_report *report, const rs_culprit *part);
const char *rs_word_kernel_change(const rs_report *report, const rs_culprit *part);
/* "cudnn: 9.14.0 on base, 9.19.0 on head" */
const char *rs_word_difference(const rs_report *report, const rs_difference *difference);
/* "precision in train/b1 and 2 more" */
const char *rs_word_place(const rs_report *report, const rs_difference *difference);
/* The last lines of a failure's output, each cleaned and ended by a newline. */
const char *rs_word_output(const rs_report *report, const char *output);
bool rs_case_has_verdict(const rs_judged_case *judged);

/* As rs_add_figure; "" for NAN. */
const char *rs_word_figure(const rs_report *report, double value, const char *unit, double like);
/* A layer's time or a change of it, which is known less exactly: "41 us". */
const char *rs_word_span(const rs_report *report, double ms);
/* The decimals, from three up, that keep the ends of a speed's interval apart from its limit. */
int rs_speed_decimals(const rs_test *test);

/* The three lists of differences, for formats that treat them alike. */
typedef struct {
    const char *title;
    const rs_differences *list;
} rs_difference_group;

enum { RS_N_DIFFERENCE_GROUPS = 3 };
rs_difference_group rs_report_differences(const rs_report *report, size_t group);

/* A logarithmic axis that holds every speed, interval and minimum of the table, and 1. */
typedef struct {
    double least, most;
} rs_axis;

rs_axis rs_report_axis(const rs_report *report);
/* From 0 at the axis's start to 1 at its end. */
double rs_axis_position(rs_axis axis, double speed);

/* The formats. */
void rs_write_table(rs_text *out, const rs_report *report);
void rs_write_markdown(rs_text *out, const rs_report *report);
void rs_write_speed_stats(rs_text *out, const rs_report *report);
void rs_write_json(rs_text *out, const rs_report *report);
void rs_write_csv(rs_text *out, const rs_report *report);
void rs_write_junit(rs_text *out, const rs_report *report);
void rs_write_html(rs_text *out, const rs_report *report);

/* The "Speed stats" block of the first `max_cases` cases, without a verdict. */
void rs_write_speed_stats_block(rs_text *out, const rs_report *report, size_t max_cases);
