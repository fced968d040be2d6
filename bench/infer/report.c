#include "bench/infer/report.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/progress.h"
#include "bench/files.h"
#include "model/io/safetensors.h"

/* A log, unlike a terminal, keeps each line of progress. */
#define LOG_EVERY_S 10

static bool wants_json(const rn_report *r) { return r->options.format == RN_FORMAT_JSON || r->options.output; }

static void write_fields(rs_text *out, json_t *fields) {
    const char *key;
    json_t *value;
    json_object_foreach(fields, key, value) {
        rs_text_addf(out, ",\n  \"%s\": ", key);
        rs_json_write_line(out, value);
    }
}

rs_status rn_report_open(rn_report *r, const rn_report_options *options, const rn_classes *classes, size_t total,
                         json_t *heading, rs_error *err) {
    *r = (rn_report){.options = *options, .classes = classes, .total = total};
    r->top = calloc(options->top + 1, sizeof *r->top);
    if (!r->top) return rs_fail_memory(err);
    rs_text_add(&r->json, RN_PREDICTIONS_START);
    write_fields(&r->json, heading);
    rs_text_add(&r->json, ",\n  \"images\": [");
    if (options->output) RS_TRY(rs_atomic_open(&r->json_file, options->output, err));
    if (!options->save) return RS_OK;
    RS_TRY(rs_atomic_open(&r->logits_file, options->save, err));
    rn_to_store logits = {"logits", .dims = {2, {total, classes->count}}};
    return rn_safetensors_write_header(r->logits_file.stream, &logits, 1, NULL, err);
}

void rn_report_close(rn_report *r) {
    rs_atomic_discard(&r->json_file);
    rs_atomic_discard(&r->logits_file);
    rs_text_free(&r->table);
    rs_text_free(&r->json);
    free(r->top);
    *r = (rn_report){0};
}

static void write_line(rs_text *out, const char *text) {
    for (; *text; text++) rs_text_add_char(out, iscntrl((unsigned char)*text) ? ' ' : *text);
    rs_text_add_char(out, '\n');
}

static void write_rows(rn_report *r, const char *title) {
    const char **names = r->classes->names;
    write_line(&r->table, title);
    for (const rn_guess *guess = r->top; guess < r->top + r->options.top; guess++) {
        rs_text_addf(&r->table, "  %3d %6.2f%%%s", guess->class_number, 100 * guess->probability, names ? "  " : "");
        write_line(&r->table, names ? names[guess->class_number] : "");
    }
}

static json_t *describe_top(const rn_report *r) {
    json_t *top = json_array();
    for (const rn_guess *guess = r->top; guess < r->top + r->options.top; guess++) {
        json_t *name = r->classes->names ? rs_json_string(r->classes->names[guess->class_number]) : NULL;
        json_array_append_new(top, json_pack("{si so* sf}", "class", guess->class_number, "name", name, "probability",
                                             guess->probability));
    }
    return top;
}

static rs_status write_json(rn_report *r, const rn_image *image, rs_error *err) {
    json_t *entry = json_pack(
        "{sI so* so* so}", "index", (json_int_t)image->index, "path", image->path ? rs_json_string(image->path) : NULL,
        "label", image->label == RN_NO_LABEL ? NULL : json_integer(image->label), image->error ? "error" : "top",
        image->error ? rs_json_string(image->error) : describe_top(r));
    if (!entry) return rs_fail_memory(err);
    rs_text_add(&r->json, image->index ? ",\n    " : "\n    ");
    rs_json_write_line(&r->json, entry);
    json_decref(entry);
    return RS_OK;
}

/* Its row of logits is kept, so that the later rows still belong to their pictures. */
static void add_skipped(rn_report *r, const rn_image *image) {
    if (!r->skipped++) rs_error_set(&r->first_error, "%s", image->error);
    if (r->total > 1) rs_note("rn50: skipped %s", image->error);
    for (int i = 0; r->logits_file.stream && i < r->classes->count; i++)
        fwrite(&(float){NAN}, sizeof(float), 1, r->logits_file.stream);
}

static rs_status add_classified(rn_report *r, const rn_image *image, const float *logits, rs_error *err) {
    int classes = r->classes->count;
    char numbered[32];
    snprintf(numbered, sizeof numbered, "image %zu", image->index);
    const char *title = image->path ? image->path : numbered;
    for (int i = 0; i < classes; i++)
        if (!isfinite(logits[i]))
            return rs_fail(err, RS_INVALID,
                           "%s: its logits are not finite; the weights or the image are too large for the precision",
                           title);
    if (r->logits_file.stream) fwrite(logits, sizeof *logits, classes, r->logits_file.stream);
    rn_rank_classes(r->top, r->options.top, logits, classes);
    if (r->options.top && r->options.format == RN_FORMAT_TABLE) write_rows(r, title);
    if (image->label == RN_NO_LABEL) return RS_OK;
    int place = rn_place_of_label(image->label, logits, classes);
    r->labelled++;
    r->top1 += place < 1;
    r->top5 += place < 5;
    return RS_OK;
}

static rs_status flush(rn_report *r, rs_error *err) {
    if (r->json.failed) return rs_fail_memory(err);
    if (r->json_file.stream) fputs(rs_text_view(&r->json), r->json_file.stream);
    rs_status status = rn_print(r->options.format == RN_FORMAT_JSON ? &r->json : &r->table, err);
    rs_text_free(&r->json);
    return status;
}

/* The first batch waited for the plan, so the pace is taken from those after it. */
static void show_progress(rn_report *r, size_t batch) {
    double now = rs_now_s();
    if (!r->start_s) r->start_s = r->logged_s = now;
    if (r->seen == batch || r->seen == r->total) return;
    double per_s = (double)(r->seen - batch) / (now - r->start_s);
    bool logs = now - r->logged_s > LOG_EVERY_S && !isatty(STDERR_FILENO);
    if (logs) r->logged_s = now;
    (logs ? rs_note : rs_progress)("rn50: %zu of %zu images, %.0f a second, %s left", r->seen, r->total, per_s,
                                   rs_duration((double)(r->total - r->seen) / per_s).text);
}

rs_status rn_report_add(rn_report *r, const rn_batch *batch, const float *logits, rs_error *err) {
    for (int i = 0; i < batch->count; i++, r->seen++) {
        const rn_image *image = &batch->images[i];
        if (image->error)
            add_skipped(r, image);
        else
            RS_TRY(add_classified(r, image, logits + (size_t)i * r->classes->count, err));
        if (wants_json(r)) RS_TRY(write_json(r, image, err));
    }
    RS_TRY(flush(r, err));
    show_progress(r, batch->shape.n);
    return RS_OK;
}

static rs_status write_totals(rn_report *r, rs_error *err) {
    double top1 = (double)r->top1 / (double)r->labelled, top5 = (double)r->top5 / (double)r->labelled;
    json_t *accuracy =
        r->labelled ? json_pack("{sI sf sf}", "images", (json_int_t)r->labelled, "top1", top1, "top5", top5) : NULL;
    json_t *totals = json_pack("{sI sI so*}", "classified", (json_int_t)(r->seen - r->skipped), "skipped",
                               (json_int_t)r->skipped, "accuracy", accuracy);
    if (!totals) return rs_fail_memory(err);
    rs_text_add(&r->json, "\n  ]");
    write_fields(&r->json, totals);
    rs_text_add(&r->json, "\n}\n");
    json_decref(totals);
    if (r->labelled)
        rs_text_addf(&r->table, "%stop-1 %6.2f%%  (%zu of %zu)\ntop-5 %6.2f%%  (%zu of %zu)\n",
                     r->options.top ? "\n" : "", 100 * top1, r->top1, r->labelled, 100 * top5, r->top5, r->labelled);
    return flush(r, err);
}

rs_status rn_report_finish(rn_report *r, rs_error *err) {
    RS_TRY(write_totals(r, err));
    bool has_results = r->skipped < r->total;
    if (has_results && r->json_file.stream) RS_TRY(rs_atomic_commit(&r->json_file, err));
    if (has_results && r->logits_file.stream) RS_TRY(rs_atomic_commit(&r->logits_file, err));
    if (!r->skipped) return RS_OK;
    if (r->total == 1) return rs_fail(err, RS_INVALID, "%s", r->first_error.message);
    return rs_fail(err, RS_INVALID, "%zu of %zu pictures could not be read, and %s skipped", r->skipped, r->total,
                   r->skipped == 1 ? "was" : "were");
}
