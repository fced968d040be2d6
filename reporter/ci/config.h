/* The config of `ci`, and of a `post` in the same checkout, comes from the base commit, so that a change cannot loosen
 * its own gate. */
#pragma once

#include "base/options.h"
#include "base/text.h"
#include "reporter/flags.h"

/* Applies the checkout's config and checks its thresholds. `*config` is NULL if there is none; the caller owns it. */
rs_status rs_config_use_head(json_t **config, rs_args *args, const rs_suite_flags *suite, const rs_gate_flags *gate,
                             rs_error *err);

/* Replaces `head` by the same file as it is in the commit `base`, if that has a valid one. What a reader of the report
 * should know of this goes to `remark`. */
rs_status rs_config_use_base(rs_text *remark, rs_args *args, const rs_suite_flags *suite, const rs_gate_flags *gate,
                             json_t *head, const char *base, rs_error *err);
