#include <math.h>

#include "base/array.h"
#include "reporter/history/show.h"
#include "reporter/history/words.h"
#include "reporter/render/escape.h"
#include "reporter/render/figure.h"

enum { SPARK_WIDTH = 40, LATEST_WIDTH = 14, CHANGE_WIDTH = 17, MAX_NAME_BYTES = 240, MAX_LINE_BYTES = 400 };

/* A range this narrow would be drawn as drama. */
#define LEAST_RANGE 0.1

static void pad(rs_text *out, size_t start, size_t width) {
    size_t used = rs_text_width(rs_text_view(out) + start, out->size - start);
    if (used < width) rs_text_addf(out, "%*s", (int)(width - used), "");
    rs_text_add(out, "  ");
}

static size_t name_width(const rs_trends *trends) {
    size_t widest = sizeof "Case" - 1;
    for (size_t i = 0; i < trends->n_trends; i++) {
        rs_text name = {0};
        rs_escape_line(&name, trends->trends[i].points->name, MAX_NAME_BYTES);
        size_t width = rs_text_width(rs_text_view(&name), name.size);
        if (width > widest) widest = width;
        rs_text_free(&name);
    }
    return widest;
}

static void put_name(rs_text *out, const char *name, size_t width) {
    size_t start = out->size;
    rs_escape_line(out, name, MAX_NAME_BYTES);
    pad(out, start, width);
}

/* All trends share their columns, each of which stands for one or more records. */
static size_t column_of(const rs_trends *trends, size_t record) {
    size_t count = trends->records.count;
    return count <= SPARK_WIDTH ? record : record * SPARK_WIDTH / count;
}

static void put_sparkline(rs_text *out, const rs_trends *trends, const rs_trend *trend) {
    static const char *const bars[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    double heights[SPARK_WIDTH], least = INFINITY, most = -INFINITY;
    size_t n_columns = 0, count = trend->points->n_samples;
    for (size_t first = 0, end = 0; first < count; first = end, n_columns++) {
        while (end < count && column_of(trends, trend->records[end]) == n_columns) end++;
        heights[n_columns] = log(rs_median(trend->points->samples + first, end - first));
        least = fmin(least, heights[n_columns]);
        most = fmax(most, heights[n_columns]);
    }
    for (size_t i = 0; i < n_columns; i++) {
        double level = (heights[i] - least) / fmax(most - least, LEAST_RANGE);
        rs_text_add(out, isnan(level) ? " " : bars[lround(level * 7)]);
    }
}

static void put_markers(rs_text *out, const rs_trends *trends, const rs_trend *trend, size_t indent) {
    size_t next = 0;
    rs_text_addf(out, "%*s", (int)indent, "");
    for (size_t i = 0; i < trend->steps.count; i++) {
        size_t column = column_of(trends, trend->records[trend->steps.items[i].at]);
        if (column >= next) rs_text_addf(out, "%*s^", (int)(column - next), "");
        next = column + 1;
    }
    rs_text_add_char(out, '\n');
}

static void put_trend(rs_text *out, const rs_trends *trends, const rs_trend *trend, size_t width) {
    double latest = trend->points->samples[trend->points->n_samples - 1];
    put_name(out, trend->points->name, width);
    size_t start = out->size;
    rs_add_figure(out, latest, trend->points->unit, latest);
    pad(out, start, LATEST_WIDTH);
    start = out->size;
    rs_history_word_overall(out, trend);
    pad(out, start, CHANGE_WIDTH);
    put_sparkline(out, trends, trend);
    rs_text_add_char(out, '\n');
    if (trend->steps.count) put_markers(out, trends, trend, width + LATEST_WIDTH + CHANGE_WIDTH + 6);
}

/* Writes `line` unless it is empty, and empties it. */
static void put_line(rs_text *out, const char *indent, rs_text *line) {
    if (line->size) {
        rs_text_add(out, indent);
        rs_escape_line(out, line->data, MAX_LINE_BYTES);
        rs_text_add_char(out, '\n');
    }
    out->failed |= line->failed;
    rs_text_free(line);
}

static void put_event(rs_text *out, const rs_trends *trends, const rs_event *event, size_t width) {
    const rs_record *record = &trends->records.items[event->after];
    rs_text line = {0};
    rs_text_addf(&line, "Step at %.10s (%s) %s", record->commit, record->date, record->subject);
    put_line(out, "\n", &line);
    for (const rs_trend_step *change = event->changes; change < event->changes + event->n_changes; change++) {
        rs_text_add(out, "  ");
        put_name(out, change->trend->points->name, width);
        rs_history_word_step(out, change);
        rs_text_add_char(out, '\n');
    }
    const char *key;
    json_t *pair;
    json_object_foreach(event->environment, key, pair) {
        rs_history_word_environment(&line, key, pair);
        put_line(out, "  the environment changed too, ", &line);
    }
    rs_history_word_suspects(&line, trends, event);
    put_line(out, "  ", &line);
}

void rs_history_write_table(rs_text *out, const rs_trends *trends) {
    rs_text all = {0}, line = {0};
    size_t width = name_width(trends);
    if (trends->suite) rs_text_addf(&line, "%s: ", trends->suite);
    rs_history_word_span(&line, trends);
    put_line(&all, "", &line);
    rs_text_addf(&all, "\n%-*s  %-*s  %-*s  Trend\n", (int)width, "Case", LATEST_WIDTH, "Latest", CHANGE_WIDTH,
                 "Overall");
    for (size_t i = 0; i < trends->n_trends; i++) put_trend(&all, trends, &trends->trends[i], width);
    for (size_t i = 0; i < trends->n_events; i++) put_event(&all, trends, &trends->events[i], width);
    for (size_t i = 0; i < json_array_size(trends->values.notes); i++) {
        rs_text_add(&line, json_string_value(json_array_get(trends->values.notes, i)));
        put_line(&all, i ? "Note: " : "\nNote: ", &line);
    }
    rs_escape_log(out, rs_text_view(&all));
    out->failed |= all.failed;
    rs_text_free(&all);
}
