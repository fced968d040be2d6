#include "reporter/history/words.h"

#include <math.h>

#include "reporter/render/figure.h"

void rs_history_word_span(rs_text *out, const rs_trends *trends) {
    const rs_record *records = trends->records.items;
    size_t count = trends->records.count, commits = 1;
    for (size_t i = 1; i < count; i++) commits += records[i].depth != records[i - 1].depth;
    rs_text_addf(out, "%zu record%s of %zu commit%s, %s to %s", count, count == 1 ? "" : "s", commits,
                 commits == 1 ? "" : "s", records[0].date, records[count - 1].date);
}

/* "8.3% slower" for a relative speed of 0.917; "higher" or "lower" for a case without a direction. */
static void word_change(rs_text *out, const rs_trend *trend, double before, double after) {
    if (trend->points->better != RS_BETTER_UNKNOWN)
        rs_add_gap(out, rs_trend_speed(trend, before, after), NULL);
    else
        rs_text_addf(out, "%.1f%% %s", 100 * fabs(1 - after / before), after < before ? "lower" : "higher");
}

void rs_history_word_overall(rs_text *out, const rs_trend *trend) {
    if (trend->steps.first == trend->steps.last && !trend->steps.count)
        rs_text_add(out, "no step");
    else
        word_change(out, trend, trend->steps.first, trend->steps.last);
}

void rs_history_word_step(rs_text *out, const rs_trend_step *change) {
    const rs_step *step = change->step;
    rs_add_figure(out, step->before, change->trend->points->unit, step->after);
    rs_text_add(out, " → ");
    rs_add_figure(out, step->after, change->trend->points->unit, step->after);
    rs_text_add(out, ", ");
    word_change(out, change->trend, step->before, step->after);
    if (step->tentative) rs_text_add(out, " (rests on one record)");
}

void rs_history_word_suspects(rs_text *out, const rs_trends *trends, const rs_event *event) {
    size_t suspects = rs_event_suspects(trends, event);
    const rs_record *records = trends->records.items;
    if (!suspects) rs_text_add(out, "the code is not the cause: this commit was measured on both sides of the step");
    if (suspects > 1)
        rs_text_addf(out, "any of %zu commits may be the cause: relspeed bisect --git %.10s..%.10s", suspects,
                     records[event->before].commit, records[event->after].commit);
}

void rs_history_word_environment(rs_text *out, const char *key, const json_t *pair) {
    const char *before = json_string_value(json_array_get(pair, 0)),
               *after = json_string_value(json_array_get(pair, 1));
    rs_text_addf(out, "%s: %s → %s", key, before ? before : "(none)", after ? after : "(none)");
}
