/* The losses of a comparison, in a form small enough to keep in a comment: a JSON object from a hash of what was lost
 * to the lowest figure that still counts as the same loss. Figures are scaled so that 1 is the limit and more is
 * better. */
#pragma once

#include "reporter/judge/judge.h"

/* Lists what keeps the commit `sha` from passing, in about `max_bytes`. The mildest losses may share one entry. */
rs_status rs_losses_list(json_t **losses, const rs_judgement *judgement, const char *sha, size_t max_bytes,
                         rs_error *err);

/* Whether everything that blocks is among `losses`, and no larger. If a case is not, `*beyond` names it. */
bool rs_losses_cover(const char **beyond, const json_t *losses, const rs_judgement *judgement, const char *sha);
