#include "reporter/render/render.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "reporter/render/formats.h"
#include "reporter/render/summary.h"

static const struct {
    void (*write)(rs_text *out, const rs_report *report);
    bool plain; /* has no escapes of its own that could keep commands out of a CI log */
} formats[] = {
    [RS_RENDER_TABLE] = {rs_write_table, true},
    [RS_RENDER_MARKDOWN] = {rs_write_markdown, false},
    [RS_RENDER_SPEED_STATS] = {rs_write_speed_stats, true},
    [RS_RENDER_JSON] = {rs_write_json, false},
    [RS_RENDER_CSV] = {rs_write_csv, true},
    [RS_RENDER_JUNIT] = {rs_write_junit, false},
    [RS_RENDER_HTML] = {rs_write_html, false},
};

/* The caller destroys the report's pool either way. */
static bool build(rs_report *report, const rs_judgement *judgement, const rs_render_options *options) {
    static const rs_render_options defaults = {0};
    *report = (rs_report){.judgement = judgement, .options = options ? options : &defaults, .pool = rs_pool_create()};
    if (report->pool) rs_report_build(report);
    return report->pool && !rs_pool_failed(report->pool);
}

rs_status rs_render_text(char **text, rs_render_format format, const rs_judgement *judgement,
                         const rs_render_options *options, rs_error *err) {
    rs_report report;
    rs_text out = {0}, raw = {0};
    bool built = build(&report, judgement, options);
    if (built) formats[format].write(formats[format].plain ? &raw : &out, &report);
    rs_escape_log(&out, rs_text_view(&raw));
    out.failed |= !built || raw.failed || rs_pool_failed(report.pool);
    rs_text_free(&raw);
    rs_pool_destroy(report.pool);
    return rs_text_take(text, &out, err);
}

rs_status rs_render(FILE *out, rs_render_format format, const rs_judgement *judgement, const rs_render_options *options,
                    rs_error *err) {
    char *text;
    RS_TRY(rs_render_text(&text, format, judgement, options, err));
    rs_status status = RS_OK;
    if (fputs(text, out) == EOF || fflush(out) != 0)
        status = rs_fail(err, RS_IO, "cannot write the report: %s", strerror(errno));
    free(text);
    return status;
}

/* A forge shows some 80 characters of a status, and a long name would push the figures out. It loses its middle. */
static const char *with_short_name(const rs_report *report) {
    enum { START_BYTES = 15, END_BYTES = 30 };
    const char *name = report->n_rows ? rs_report_worst(report, 0)->cells[RS_COLUMN_CASE] : "";
    if (strlen(name) <= START_BYTES + END_BYTES || !rs_after(report->headline, name)) return report->headline;
    const char *end = report->headline + strlen(name) - END_BYTES;
    while ((*end & 0xc0) == 0x80) end++;
    return rs_pool_format(report->pool, "%s%s", rs_report_clean(report, name, START_BYTES), end);
}

void rs_render_summary(char *line, size_t size, const rs_judgement *judgement) {
    rs_report report;
    rs_text guarded = {0};
    const char *summary = rs_verdict_name(judgement->verdict);
    if (build(&report, judgement, NULL)) {
        rs_escape_log(&guarded, rs_pool_format(report.pool, "%s: %s", report.outcome, with_short_name(&report)));
        summary = rs_report_clean(&report, rs_text_view(&guarded), size - 1);
    }
    snprintf(line, size, "%s", summary);
    rs_text_free(&guarded);
    rs_pool_destroy(report.pool);
}

void rs_markdown_code(FILE *out, const char *text) {
    rs_text span = {0};
    rs_escape_code_span(&span, text);
    if (!span.failed) fputs(span.data, out);
    rs_text_free(&span);
}

bool rs_render_wants_color(FILE *out) {
    const char *no_color = getenv("NO_COLOR"), *term = getenv("TERM");
    return isatty(fileno(out)) && !(no_color && *no_color) && term && strcmp(term, "dumb") != 0;
}
