/* All the flags of one comparison. */
#pragma once

#include "reporter/history/history.h"
#include "reporter/measure/flags.h"

typedef struct {
    rs_side_flags side;
    rs_build_flags build;
    rs_runner_flags runner;
    rs_pair_flags pair;
    rs_gate_flags gate;
    rs_history_place history;
    rs_suite_flags suite;
    /* These have no flags: */
    const char *commits[RS_N_ROLES]; /* what a side that is a command was built from; or NULL */
    rs_text_list only_cases;         /* the exact names to ask for; none: all */
    bool against_itself;             /* the base, too, is --build and --run in the current folder */
} rs_compare_flags;

/* Rows of an rs_command's groups, for an rs_compare_flags at offset `at` of its settings: the four that say how to
 * measure and judge, and all seven. */
// clang-format off
#define RS_MEASURE_GROUPS(at)                                        \
    {&rs_runner_options, (at) + offsetof(rs_compare_flags, runner)}, \
    {&rs_pair_options, (at) + offsetof(rs_compare_flags, pair)},     \
    {&rs_gate_options, (at) + offsetof(rs_compare_flags, gate)},     \
    {&rs_suite_options, (at) + offsetof(rs_compare_flags, suite)}
#define RS_COMPARE_GROUPS(at)                                        \
    {&rs_side_options, (at) + offsetof(rs_compare_flags, side)},     \
    {&rs_build_options, (at) + offsetof(rs_compare_flags, build)},   \
    RS_MEASURE_GROUPS(at),                                           \
    {&rs_history_place_options, (at) + offsetof(rs_compare_flags, history)}
// clang-format on
