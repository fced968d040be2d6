/* Takes the secrets of reporter/secrets/text.h out of results and comparisons. That is done as they come in, before any
 * text is cut or escaped, and for every side alike, so that cases still find each other by name. */
#pragma once

#include "reporter/judge/comparison.h"

rs_status rs_hide_secrets_in_result(rs_result *result, rs_error *err);

/* All but its runs: commands, labels, rules, failures and notes. */
rs_status rs_hide_secrets_in_comparison(rs_comparison *comparison, rs_error *err);
/* For runs that were read from files. */
rs_status rs_hide_secrets_in_runs(rs_comparison *comparison, rs_error *err);
