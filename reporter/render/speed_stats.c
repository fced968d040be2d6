/* The "Speed stats" text that OneFlow's bot made known. It reads back to the same cases. */
#include <math.h>
#include <stdint.h>
#include <string.h>

#include "reporter/judge/hardware.h"
#include "reporter/read/speed_line.h"
#include "reporter/render/figure.h"
#include "reporter/render/formats.h"

static void describe_work(rs_text *line, const json_t *settings) {
    const char *workload = rs_json_get_string(settings, "workload"),
               *precision = rs_json_get_string(settings, "precision");
    const json_t *shape = json_object_get(settings, "input_shape");
    double world = rs_json_get_number(settings, "world");
    for (size_t i = 0; i < json_array_size(shape); i++)
        rs_text_addf(line, "%s%.0f", i ? ", " : ", input_shape=[", rs_json_to_number(json_array_get(shape, i)));
    rs_text_add(line, "]");
    if (workload && strcmp(workload, "infer") == 0) rs_text_add(line, ", backward is disabled");
    if (world > 1) rs_text_addf(line, ", ddp, world size=%.0f", world);
    if (precision && strcmp(precision, "fp32") != 0) rs_text_addf(line, ", precision=%s", precision);
}

/* The classic description, and the case's name too where it does not follow from that. */
static void describe_case(rs_text *line, const rs_judged_case *judged) {
    const json_t *settings = judged->example[RS_HEAD]->settings;
    if (json_array_size(json_object_get(settings, "input_shape"))) describe_work(line, settings);
    rs_text implied = {0};
    rs_speed_line_name(&implied, settings);
    if (strcmp(rs_text_view(&implied), judged->name) != 0) {
        json_t *name = rs_json_string(judged->name);
        rs_text_add(line, ", case=");
        if (name) rs_json_write_line(line, name);
        json_decref(name);
    }
    rs_text_free(&implied);
    if (judged->shared_gpu) rs_text_add(line, ", shared GPU");
}

/* A time is given in ms, with at least one decimal. */
static const char *word_amount(const rs_report *report, double value, const char *unit) {
    double ms = value * rs_unit_factor(unit, "ms");
    if (isnan(ms))
        return rs_pool_format(report->pool, "%.*f%s", rs_figure_decimals(value), value,
                              rs_report_clean(report, unit, 60));
    return rs_pool_format(report->pool, "%.*fms", (int)fmax(1, rs_figure_decimals(ms)), ms);
}

/* Writes a side's line, and returns its figure as written. */
static const char *put_side(rs_text *out, const rs_report *report, const rs_row *row, rs_role role, double value) {
    const rs_judged_case *judged = row->judged;
    const char *model = rs_json_get_string(judged->example[RS_HEAD]->settings, "model");
    const char *amount = word_amount(report, value, judged->unit);
    double steps = floor(rs_json_get_number(judged->example[role]->metrics, "steps"));
    if (!(steps >= 1)) steps = (double)judged->example[role]->n_samples;
    if (judged->higher_is_better) steps = 1; /* rates do not add up */
    rs_text line = {0};
    rs_text_addf(&line, "%s %s time: %s (= %s / %.0f", report->labels[role], model ? model : row->cells[RS_COLUMN_CASE],
                 amount, word_amount(report, value * steps, judged->unit), steps);
    describe_case(&line, judged);
    rs_escape_line(out, rs_text_view(&line), SIZE_MAX);
    rs_text_add(out, ")\n");
    out->failed |= line.failed;
    rs_text_free(&line);
    return amount;
}

static void put_case(rs_text *out, const rs_report *report, const rs_row *row, rs_test_kind kind) {
    const rs_judged_case *judged = row->judged;
    const rs_test *test = &judged->tests[kind];
    const char *head = put_side(out, report, row, RS_HEAD, test->measured ? test->head : judged->values[RS_HEAD]);
    if (!test->measured) return;
    const char *other = put_side(out, report, row, rs_test_side(kind), test->other);
    rs_text_addf(out, "Relative speed: %.2f (= %s / %s)\n", test->value, judged->higher_is_better ? head : other,
                 judged->higher_is_better ? other : head);
}

void rs_write_speed_stats_block(rs_text *out, const rs_report *report, size_t max_cases) {
    const rs_comparison *comparison = report->judgement->comparison;
    rs_test_kind kind = rs_comparison_has(comparison, RS_REFERENCE) ? RS_VS_REFERENCE : report->judgement->against;
    if (report->hardware)
        rs_text_addf(out, "%s Name: %s\n", rs_gpu_used(rs_comparison_environment(comparison, RS_HEAD)) ? "GPU" : "CPU",
                     report->hardware);
    for (size_t i = 0; i < report->n_rows && i < max_cases; i++) {
        if (report->rows[i].judged->problem || report->rows[i].judged->standing == RS_CASE_CANNOT_RUN) continue;
        if (out->size) rs_text_add_char(out, '\n');
        put_case(out, report, &report->rows[i], kind);
    }
    if (report->n_rows > max_cases) rs_text_addf(out, "\n(%zu more cases are left out)\n", report->n_rows - max_cases);
}

void rs_write_speed_stats(rs_text *out, const rs_report *report) {
    rs_write_speed_stats_block(out, report, SIZE_MAX);
    if (report->judgement->verdict != RS_VERDICT_PASS)
        rs_text_addf(out, "%s%s: %s\n", out->size ? "\n" : "", report->outcome, report->headline);
}
