/* A judgement put into words and table cells, once for all formats. Every string is one line of valid UTF-8 and of
 * bounded length, but holds users' text that each format must still escape. */
#pragma once

#include "reporter/judge/judgement.h"
#include "reporter/render/escape.h"
#include "reporter/render/options.h"

enum { RS_MAX_LINE_BYTES = 700 };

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
    struct {
        double speed, least, most; /* the geometric mean of the cases' speeds, and their range */
        size_t count;
    } overall;
    const rs_row *best;   /* the case that surely gained most, or NULL */
    const char *praise;   /* a sentence on that and the other gains, which begins with its name */
    const char *hardware; /* the head's GPU or CPU, or NULL */
    rs_lines context;     /* the suite, the commits, the pairs */
    rs_lines problems;    /* what makes it invalid, beyond the headline and the findings */
    rs_lines remarks;
    const char *legend;
    const char *titles[RS_N_COLUMNS]; /* NULL for a column that this report has no use for */
    rs_row *rows;                     /* in the order measured */
    size_t n_rows;
} rs_report;

const rs_row *rs_report_worst(const rs_report *report, size_t rank);

/* Whether something beyond the cases makes it invalid; the headline then says what. */
bool rs_report_broken(const rs_report *report);
/* Whether it passes only because nothing is held to a limit. */
bool rs_report_ungated(const rs_report *report);

/* Users' text as one line of at most `max_bytes`. */
const char *rs_report_clean(const rs_report *report, const char *text, size_t max_bytes);
/* Cleans a line and appends it. */
void rs_report_add(const rs_report *report, rs_lines *lines, const char *line);

/* The three lists of differences, for formats that treat them alike. */
typedef struct {
    const char *title;
    const rs_differences *list;
} rs_difference_group;

enum { RS_N_DIFFERENCE_GROUPS = 3 };
rs_difference_group rs_report_differences(const rs_report *report, size_t group);
