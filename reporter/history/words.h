/* The wording that the terminal and the page share. Each function adds plain text, which its caller must escape. */
#pragma once

#include "reporter/history/trends.h"

/* "120 records of 118 commits, 2026-01-05 to 2026-03-02" */
void rs_history_word_span(rs_text *out, const rs_trends *trends);
/* From the first level to the last, or "no step". */
void rs_history_word_overall(rs_text *out, const rs_trend *trend);
/* "7.480 ms → 8.160 ms, 8.3% slower" */
void rs_history_word_step(rs_text *out, const rs_trend_step *change);
/* Adds nothing where the event's own commit is the only suspect. */
void rs_history_word_suspects(rs_text *out, const rs_trends *trends, const rs_event *event);
/* "driver: 570.86 → 580.65", from one item of an event's environment. */
void rs_history_word_environment(rs_text *out, const char *key, const json_t *pair);
