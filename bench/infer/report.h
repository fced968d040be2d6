/* What `infer` prints and saves. It is written batch by batch, and only counts are kept. */
#pragma once

#include "base/file.h"
#include "bench/commands/commands.h"
#include "bench/infer/images.h"
#include "bench/infer/ranking.h"

typedef struct {
    int top;
    rn_format format;
    const char *output, *save; /* for the JSON and the logits; either may be NULL */
} rn_report_options;

/* Private. */
typedef struct {
    rn_report_options options;
    const rn_classes *classes;
    rn_guess *top;
    rs_text table, json; /* not yet written */
    rs_atomic_file json_file, logits_file;
    size_t total, seen, skipped, labelled, top1, top5;
    rs_error first_error;
    double start_s, logged_s;
} rn_report;

/* `heading` has the fields that open the JSON. Close `report`, which starts zeroed, whether or not this succeeds. */
rs_status rn_report_open(rn_report *report, const rn_report_options *options, const rn_classes *classes, size_t total,
                         json_t *heading, rs_error *err);
/* `logits` has a row for each image. Fails if one that was read has logits that are not finite. */
rs_status rn_report_add(rn_report *report, const rn_batch *batch, const float *logits, rs_error *err);
/* Adds the accuracy and commits the files, unless nothing was classified. Then it fails if a picture was skipped. */
rs_status rn_report_finish(rn_report *report, rs_error *err);
void rn_report_close(rn_report *report);
