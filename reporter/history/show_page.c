/* The charts are SVG whose x is in percent, so that they fit any width while text and dots keep their size. */
#include <math.h>

#include "reporter/history/show.h"
#include "reporter/history/words.h"
#include "reporter/render/figure.h"
#include "reporter/render/page.h"

enum {
    HEIGHT = 132,
    MARGIN = 18,             /* above and below the data, for the axis's labels */
    LINE_UNITS = 10000,      /* across the line's own coordinates */
    MAX_DOTS = 200,          /* more could not be told apart, let alone clicked */
    MAX_DOTS_IN_ALL = 50000, /* which keeps the page of thousands of cases within what a browser opens */
    MAX_SPARSE = 80,         /* up to here, every dot shows without being pointed at */
};

static const char style[] = {
#include "reporter/history/show_page.css.bytes"
};

typedef struct {
    rs_text *out;
    const rs_trends *trends;
    const char *commit_url;
    rs_text words; /* not yet escaped */
} page;

typedef struct {
    const rs_trend *trend;
    double least, most;
} chart;

static void put_words(page *p) {
    rs_escape_markup(p->out, rs_text_view(&p->words));
    p->out->failed |= p->words.failed;
    rs_text_free(&p->words);
}

static void put_element(page *p, const char *opening, const char *closing) {
    if (!p->words.size) return;
    rs_text_add(p->out, opening);
    put_words(p);
    rs_text_add(p->out, closing);
}

static void open_link(page *p, const rs_record *record) {
    rs_text_add(p->out, "<a");
    if (p->commit_url) rs_text_addf(&p->words, "%s%s", p->commit_url, record->commit);
    put_element(p, " href=\"", "\"");
    rs_text_add(p->out, ">");
}

static const char *tone(const rs_trend *trend, double before, double after) {
    if (trend->points->better == RS_BETTER_UNKNOWN || !trend->steps.count) return "muted";
    return rs_trend_speed(trend, before, after) < 1 ? "fail" : "pass";
}

/* From 0 to 1. */
static double x_of(const page *p, size_t record) { return ((double)record + 0.5) / (double)p->trends->records.count; }

static double y_of(const chart *c, double value) {
    return HEIGHT - MARGIN - (value - c->least) / (c->most - c->least) * (HEIGHT - 2 * MARGIN);
}

/* At least 5% either way, so that a quiet case looks quiet. */
static chart fit_chart(const rs_trend *trend) {
    chart c = {trend, INFINITY, 0};
    for (size_t i = 0; i < trend->points->n_samples; i++) {
        c.least = fmin(c.least, trend->points->samples[i]);
        c.most = fmax(c.most, trend->points->samples[i]);
    }
    double middle = c.least / 2 + c.most / 2;
    return (chart){trend, fmin(c.least, middle * 0.95), fmax(c.most, middle * 1.05)};
}

static void put_rule(page *p, const chart *c, double value, int label_offset) {
    double y = y_of(c, value);
    rs_text_addf(p->out, "<line class=\"rule\" x2=\"100%%\" y1=\"%.0f\" y2=\"%.0f\"/><text y=\"%.0f\"", y, y,
                 y + label_offset);
    rs_add_figure(&p->words, value, c->trend->points->unit, c->most);
    put_element(p, ">", "</text>");
}

static void put_line(page *p, const chart *c) {
    rs_text_addf(p->out, "<svg viewBox=\"0 0 %d %d\" preserveAspectRatio=\"none\"><polyline points=\"", LINE_UNITS,
                 HEIGHT * 10);
    for (size_t i = 0; i < c->trend->points->n_samples; i++)
        rs_text_addf(p->out, "%ld,%ld ", lround(x_of(p, c->trend->records[i]) * LINE_UNITS),
                     lround(y_of(c, c->trend->points->samples[i]) * 10));
    rs_text_add(p->out, "\"/></svg>");
}

static void put_dot(page *p, const chart *c, size_t point) {
    const rs_record *record = &p->trends->records.items[c->trend->records[point]];
    double value = c->trend->points->samples[point];
    open_link(p, record);
    rs_text_addf(p->out, "<circle cx=\"%.2f%%\" cy=\"%.1f\" r=\"2.5\">", 100 * x_of(p, c->trend->records[point]),
                 y_of(c, value));
    rs_add_figure(&p->words, value, c->trend->points->unit, value);
    rs_text_addf(&p->words, " at %.10s (%s) %.200s", record->commit, record->date, record->subject);
    put_element(p, "<title>", "</title></circle></a>");
}

/* Evenly spaced back from the newest, and both sides of every step. */
static void put_dots(page *p, const chart *c) {
    size_t count = c->trend->points->n_samples;
    size_t most = (size_t)fmax(1, fmin(MAX_DOTS, MAX_DOTS_IN_ALL / (double)p->trends->n_trends)),
           stride = (count + most - 1) / most;
    const rs_step *step = c->trend->steps.items, *end = step + c->trend->steps.count;
    rs_text_add(p->out, count > MAX_SPARSE ? "<g class=\"dense\">" : "<g>");
    for (size_t i = 0; i < count; i++) {
        if (step < end && step->at < i) step++;
        if ((count - 1 - i) % stride == 0 || (step < end && step->at <= i + 1)) put_dot(p, c, i);
    }
    rs_text_add(p->out, "</g>");
}

/* The number of the event that holds a step, from 1. */
static size_t event_number(const rs_trends *trends, const rs_trend *trend, const rs_step *step) {
    size_t i = 0;
    while (trends->events[i].after != trend->records[step->at] ||
           trends->events[i].before != trend->records[step->at - 1])
        i++;
    return i + 1;
}

static void put_marks(page *p, const rs_trend *trend) {
    for (const rs_step *step = trend->steps.items; step < trend->steps.items + trend->steps.count; step++) {
        size_t number = event_number(p->trends, trend, step);
        double x = 50 * (x_of(p, trend->records[step->at - 1]) + x_of(p, trend->records[step->at]));
        rs_text_addf(p->out,
                     "<a href=\"#step-%zu\" class=\"%s\"><line class=\"step\" x1=\"%.2f%%\" x2=\"%.2f%%\" y1=\"%d\" "
                     "y2=\"%d\"/><text class=\"mark\" x=\"%.2f%%\" y=\"%d\" text-anchor=\"middle\">%zu</text></a>",
                     number, tone(trend, step->before, step->after), x, x, MARGIN, HEIGHT - MARGIN, x, MARGIN - 5,
                     number);
    }
}

static void put_chart(page *p, const rs_trend *trend) {
    const rs_records *records = &p->trends->records;
    double latest = trend->points->samples[trend->points->n_samples - 1];
    chart c = fit_chart(trend);
    rs_text_add(&p->words, trend->points->name);
    put_element(p, "<figure><figcaption><b>", "</b>");
    rs_add_figure(&p->words, latest, trend->points->unit, latest);
    put_element(p, "<span>", " · ");
    rs_text_addf(p->out, "<span class=\"%s\"", tone(trend, trend->steps.first, trend->steps.last));
    rs_history_word_overall(&p->words, trend);
    put_element(p, ">", "</span></span></figcaption>");
    rs_text_addf(p->out, "<svg height=\"%d\">", HEIGHT);
    put_rule(p, &c, c.most, -5);
    put_rule(p, &c, c.least, 13);
    put_line(p, &c);
    put_marks(p, trend);
    put_dots(p, &c);
    rs_text_add(&p->words, records->items[0].date);
    put_element(p, "</svg><div class=\"dates\"><span>", "</span>");
    rs_text_add(&p->words, records->items[records->count - 1].date);
    put_element(p, "<span>", "</span></div></figure>\n");
}

static void put_event(page *p, size_t index) {
    const rs_event *event = &p->trends->events[index];
    const rs_record *record = &p->trends->records.items[event->after];
    rs_text_addf(p->out, "<div class=\"event\" id=\"step-%zu\"><p><b>%zu.</b> ", index + 1, index + 1);
    open_link(p, record);
    rs_text_addf(p->out, "<code>%.10s</code></a> ", record->commit);
    rs_text_addf(&p->words, "%.400s", record->subject);
    put_element(p, "<b>", "</b> ");
    rs_text_add(&p->words, record->date);
    put_element(p, "<span class=\"muted\">", "</span>");
    rs_text_add(p->out, "</p><table>");
    for (const rs_trend_step *change = event->changes; change < event->changes + event->n_changes; change++) {
        rs_text_add(&p->words, change->trend->points->name);
        put_element(p, "<tr><td>", "</td>");
        rs_text_addf(p->out, "<td class=\"%s\"", tone(change->trend, change->step->before, change->step->after));
        rs_history_word_step(&p->words, change);
        put_element(p, ">", "</td></tr>");
    }
    rs_text_add(p->out, "</table>");
    const char *key;
    json_t *pair;
    json_object_foreach(event->environment, key, pair) {
        rs_history_word_environment(&p->words, key, pair);
        put_element(p, "<p class=\"inconclusive\">the environment changed too, ", "</p>");
    }
    rs_history_word_suspects(&p->words, p->trends, event);
    put_element(p, "<p class=\"muted\">", "</p>");
    rs_text_add(p->out, "</div>\n");
}

void rs_history_write_page(rs_text *out, const rs_trends *trends, const char *commit_url) {
    page p = {out, trends, commit_url, {0}};
    rs_text_addf(&p.words, "Speed history%s%s", trends->suite ? ": " : "", trends->suite ? trends->suite : "");
    rs_page_open(out, rs_text_view(&p.words), style);
    put_element(&p, "<h1>", "</h1>\n");
    rs_history_word_span(&p.words, trends);
    put_element(&p, "<p class=\"muted\">", ". A point is one record; a dashed line is a step, explained below.</p>\n");
    for (size_t i = 0; i < json_array_size(trends->values.notes); i++) {
        rs_text_add(&p.words, json_string_value(json_array_get(trends->values.notes, i)));
        put_element(&p, "<p class=\"muted\">Note: ", "</p>\n");
    }
    rs_text_add(out, "<div class=\"charts\">\n");
    for (size_t i = 0; i < trends->n_trends; i++) put_chart(&p, &trends->trends[i]);
    rs_text_add(out, trends->n_events ? "</div>\n<h2>Steps, newest first</h2>\n" : "</div>\n");
    for (size_t i = trends->n_events; i--;) put_event(&p, i);
    rs_page_close(out);
}
