/* A set of case names that keeps their order, for asking a runner. */
#pragma once

#include "base/options.h"
#include "reporter/judge/judge.h"

/* Starts zeroed. */
typedef struct {
    rs_text_list list;
    json_t *owner; /* an object whose keys `list` points to */
} rs_names;

rs_status rs_names_add(rs_names *names, const char *name, rs_error *err);
/* Adds the cases of a result that --cases selects. Without --cases it adds none, and so asks for all. */
rs_status rs_names_add_selected(rs_names *names, const rs_result *result, const rs_rules *rules, rs_error *err);
/* Adds the cases of a judgement that `chosen` accepts. */
rs_status rs_names_add_judged(rs_names *names, const rs_judgement *judgement, bool (*chosen)(const rs_judged_case *),
                              rs_error *err);
/* Adds `name` as the side is asked for it: for any side but the head, also under the old name that the config gives.
 * With `known`, a result of that side, it adds only the names that are in there. */
rs_status rs_names_add_for_side(rs_names *names, const char *name, rs_role role, const rs_rules *rules,
                                const rs_result *known, rs_error *err);
/* A choice for rs_names_add_judged: the case failed, or leans to a loss, against the base or the anchor. */
bool rs_case_lost_speed(const rs_judged_case *c);
void rs_names_free(rs_names *names);
