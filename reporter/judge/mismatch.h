/* Faster but wrong is not faster: two sides must do the same work and get the same answer. */
#pragma once

#include "reporter/judge/comparison.h"
#include "reporter/judge/pool.h"

/* Two results of one case. Each function says why they cannot be compared, or gives NULL. */
typedef struct {
    rs_pool *pool;
    const rs_case *head, *other;
    rs_role role; /* of `other`, which may be a later run of the head */
    bool live;    /* both come from runners, so they are in one format and should say the same things */
    bool renamed; /* the config has matched two names, which allows another precision */
} rs_match;

/* The settings that define the work differ. */
const char *rs_match_other_work(const rs_match *match);
/* The head lacks the other's check. */
const char *rs_match_dropped_check(const rs_match *match);
/* The values of a check disagree. */
const char *rs_match_wrong_output(const rs_match *match);
/* A value of the check of `other` is not finite. Each of the head's own runs is an `other` too. */
const char *rs_match_not_finite(const rs_match *match);

bool rs_case_shares_gpu(const rs_case *c);

/* A setting as people write it: a string bare, anything else as JSON. NULL for NULL. */
const char *rs_setting_text(rs_pool *pool, const json_t *value);
