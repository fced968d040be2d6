/* Plays the gate many times on made-up pairs, through the real judge and the real schedule of looks. */
#pragma once

#include "base/random.h"
#include "reporter/judge/judge.h"

/* How often a gate ended in each verdict. */
typedef struct {
    int trials;
    int verdicts[RS_VERDICT_INVALID + 1];
    int leaned; /* of the inconclusive ones, which thus blocked */
    int first_case_passed;
    double mean_pairs; /* for one case */
} rs_rates;

typedef struct {
    rs_rules rules;       /* borrowed */
    const rs_case *cases; /* their names, units and directions */
    size_t n_cases;
    int max_pairs;
    uint64_t seed;
    /* Gives each case's median and mean on both sides. `pair` starts again from 0 in each trial. */
    void (*draw)(rs_figures *base, rs_figures *head, int pair, rs_random *random, void *context);
    void *context;
} rs_simulation;

rs_status rs_simulate(rs_rates *rates, const rs_simulation *simulation, int trials, rs_error *err);
