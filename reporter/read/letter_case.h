/* A table's titles become part of its cases' names, and a saved table may have been given another letter case. */
#pragma once

#include "base/result.h"

/* Gives each case of `result` that `model` lacks the name that `model` spells in another letter case, if just one case
 * on either side has that name. */
rs_status rs_match_letter_case(rs_result *result, const rs_result *model, rs_error *err);
