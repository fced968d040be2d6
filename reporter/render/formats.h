/* One writer for each format. */
#pragma once

#include "reporter/render/report.h"

void rs_write_table(rs_text *out, const rs_report *report);
void rs_write_markdown(rs_text *out, const rs_report *report);
void rs_write_speed_stats(rs_text *out, const rs_report *report);
void rs_write_json(rs_text *out, const rs_report *report);
void rs_write_csv(rs_text *out, const rs_report *report);
void rs_write_junit(rs_text *out, const rs_report *report);
void rs_write_html(rs_text *out, const rs_report *report);

/* The "Speed stats" block of the first `max_cases` cases, without a verdict. */
void rs_write_speed_stats_block(rs_text *out, const rs_report *report, size_t max_cases);
