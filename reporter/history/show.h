/* The forms in which a history is shown. */
#pragma once

#include "reporter/history/trends.h"

/* A sparkline for each case, then the steps. */
void rs_history_write_table(rs_text *out, const rs_trends *trends);
/* One page that needs no network and runs no script. A commit's id is appended to `commit_url`, which may be NULL. */
void rs_history_write_page(rs_text *out, const rs_trends *trends, const char *commit_url);
rs_status rs_history_write_json(rs_text *out, const rs_trends *trends, rs_error *err);
