/* What trtexec prints. The median GPU compute time is the case that --exportTimes gives too, and the throughput is a
 * second one. Up to version 7, each statistic has a line of its own below a heading. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "reporter/read/labels.h"
#include "reporter/read/number.h"
#include "reporter/read/readers.h"

typedef struct {
    rs_collector *out;
    json_t *work, *method, *metrics;
    rs_text shapes;
    double throughput;
    bool builds;            /* otherwise it loads an engine, and the options that it prints are not that engine's */
    bool under_gpu_compute; /* the heading, in an old version */
} reader;

static void start_run(reader *r) {
    json_decref(r->work);
    json_decref(r->method);
    json_decref(r->metrics);
    rs_text_free(&r->shapes);
    *r = (reader){.out = r->out};
}

/* Reads the "1.97 ms" that opens `text`, in `unit`. */
static rs_status read_amount(double *out, const char *text, const char *unit, rs_error *err) {
    char number[32], given[32];
    if (sscanf(text, "%31s %31[^, ]", number, given) != 2)
        return rs_fail(err, RS_INVALID, "expected a number and its unit; was the line cut off?");
    RS_TRY(rs_read_plain_number(out, number, err));
    *out *= rs_unit_factor(given, unit);
    if (!isnan(*out)) return RS_OK;
    return rs_fail(err, RS_INVALID, "\"%s %s\" is not a number, written like 1234.5, in %s", number, given, unit);
}

static rs_status read_median(double *out, const char *statistics, rs_error *err) {
    const char *median = strcasestr(statistics, "median = ");
    if (!median) return rs_fail(err, RS_INVALID, "it has no median; was the line cut off?");
    return read_amount(out, median + strlen("median = "), "ms", err);
}

static rs_status add_case(reader *r, const char *name, const char *unit, double value, rs_error *err) {
    rs_case *c;
    RS_TRY(rs_collect_case(&c, r->out, &(rs_case_id){name, unit, r->work, .method = r->method}, err));
    json_decref(c->metrics);
    c->metrics = json_copy(r->metrics);
    return rs_collect_sample(c, value, unit, err);
}

/* Old versions print a throughput of 0 for an explicit batch. */
static rs_status add_cases(reader *r, double compute_ms, rs_error *err) {
    r->under_gpu_compute = false;
    rs_begin_part(r->out, r->out->format);
    if (r->shapes.size) RS_TRY(rs_json_put(&r->work, "input_shapes", json_string(r->shapes.data), err));
    RS_TRY(add_case(r, "trtexec", "ms", compute_ms, err));
    return r->throughput > 0 ? add_case(r, "trtexec/throughput", "qps", r->throughput, err) : RS_OK;
}

/* The sides often build different files, so the model is no part of the work; it tells the runs of one side apart. */
static rs_status read_option(reader *r, const rs_labelled *l, rs_error *err) {
    const char *slash = strrchr(l->value, '/');
    if (!*l->value) return RS_OK;
    r->builds |= strcmp(l->label, "model") == 0;
    if (strcmp(l->label, "model") == 0 || strcmp(l->label, "load engine") == 0)
        return rs_json_put(&r->method, "model", json_string(slash ? slash + 1 : l->value), err);
    if (strcmp(l->label, "precision") == 0 && r->builds)
        return rs_json_put(&r->work, "precision", json_string(l->value), err);
    if (strcmp(l->label, "batch") == 0 && rs_looks_numeric(l->value))
        return rs_json_put(&r->work, "batch", json_string(l->value), err);
    if (strcmp(l->label, "streams") == 0 || strcmp(l->label, "inference streams") == 0)
        return rs_json_put(&r->work, "streams", json_string(l->value), err);
    if (strcmp(l->label, "cuda graph") == 0) return rs_json_put(&r->method, "cuda_graph", json_string(l->value), err);
    if (strcmp(l->label, "data transfers") == 0)
        return rs_json_put(&r->method, "transfers", json_string(l->value), err);
    if (strcmp(l->label, "selected device") == 0) return rs_collect_environment(r->out, "gpu", l->value, err);
    return strcmp(l->label, "tensorrt version") == 0 ? rs_collect_environment(r->out, "tensorrt", l->value, err)
                                                     : RS_OK;
}

static rs_status read_labelled(reader *r, const rs_labelled *l, rs_error *err) {
    double ms;
    if (strcmp(l->label, "throughput") == 0) return read_amount(&r->throughput, l->value, "qps", err);
    if (r->under_gpu_compute && strcmp(l->label, "median") == 0) {
        RS_TRY(read_amount(&ms, l->value, "ms", err));
        return add_cases(r, ms, err);
    }
    if (!rs_after_any_case(l->value, "min = ")) return read_option(r, l, err);
    RS_TRY(read_median(&ms, l->value, err));
    if (strcmp(l->label, "gpu compute time") == 0) return add_cases(r, ms, err);
    char key[64];
    snprintf(key, sizeof key, "median %.40s (ms)", l->label);
    return rs_json_put(&r->metrics, key, rs_json_number(ms), err);
}

static rs_status read_line(reader *r, char *line, rs_error *err) {
    if (strcasestr(line, "&&&& RUNNING")) start_run(r);
    if (strcasestr(line, "&&&& FAILED"))
        return rs_fail(err, RS_INVALID, "the run failed; the lines marked [E] say why");
    char *mark = strcasestr(line, "[I] "), *message = rs_trim(mark ? mark + strlen("[I] ") : line);
    const char *shape = strcasestr(message, "input binding for ") ? strcasestr(message, " with dimensions ") : NULL;
    if (shape) {
        shape += strlen(" with dimensions ");
        rs_text_addf(&r->shapes, "%s%.*s", r->shapes.size ? "," : "", (int)strcspn(shape, " "), shape);
        return r->shapes.failed ? rs_fail_memory(err) : RS_OK;
    }
    r->under_gpu_compute |= strcasecmp(message, "GPU Compute") == 0;
    /* Without the mark, only the two lines that users copy out are taken for trtexec's. */
    bool is_ours = mark || rs_after_any_case(message, "GPU Compute Time:") ||
                   (rs_after_any_case(message, "Throughput:") && strcasestr(message, " qps"));
    rs_labelled l;
    return is_ours && rs_split_label(&l, message) ? read_labelled(r, &l, err) : RS_OK;
}

static rs_status read_trtexec_log(rs_reader *out, rs_lines *lines, rs_error *err) {
    reader r = {.out = &out->found};
    rs_status status = RS_OK;
    for (char *line; status == RS_OK && (line = rs_lines_next(lines));) status = read_line(&r, line, err);
    start_run(&r);
    return status;
}

const rs_text_format rs_format_trtexec_log = {
    "trtexec", {"GPU Compute Time: min", "[I] GPU Compute", "&&&& FAILED TensorRT"}, read_trtexec_log};
