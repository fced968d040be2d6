/* Round 1: for each distinct problem of the graph, the few choices that could win. */
#pragma once

#include "model/cuda/problem.h"
#include "model/cuda/tune/ranking.h"

enum { RN_SHORTLISTED = 12 };

/* A choice has a candidate for each node of a group, fused or not; or for one node that is in no group. */
typedef struct {
    rn_problem_name problem;
    rn_group group; /* the first that has the problem */
    int uses;       /* groups that have it */
    int count;
    rn_ranked *kernels;                    /* [choice][node of the group] */
    uint64_t fingerprints[RN_SHORTLISTED]; /* of each choice's kernels together */
    double alone_us[RN_SHORTLISTED];       /* the cost of one use by round 1, ascending */
    double cost_us[RN_SHORTLISTED];        /* the same, until round 2 revises it */
    int offered_preset;                    /* its place, or -1 if there is none */
    int preset;                            /* the same, until round 2 has beaten it */
} rn_shortlist;

static inline rn_ranked *rn_shortlist_kernels(const rn_shortlist *list, int place) {
    return &list->kernels[place * list->group.count];
}

typedef struct {
    int count;
    rn_shortlist *items;
    int *by_node; /* the index of each node's shortlist; -1 for a collective */
} rn_shortlists;

/* Finds the site's problems, and leaves their shortlists empty. Free `lists` whether or not this succeeds. */
rs_status rn_shortlists_create(rn_shortlists *lists, const rn_site *site, rs_error *err);
void rn_shortlists_free(rn_shortlists *lists);

/* Leaves at least one choice, unless the tuner lacks times. */
rs_status rn_shortlist_fill(rn_shortlist *list, rn_tuner *tuner, rs_error *err);

int rn_place_of_least(const double *values, int count);
/* The preset, or else the cheapest choice. The second fills `picks` with that of each shortlist. */
int rn_shortlist_best(const rn_shortlist *list);
void rn_shortlists_best(int *picks, const rn_shortlists *lists);

/* Gives each node its candidate from the choice that `picks` names for its shortlist. */
void rn_shortlists_pick(rn_candidate *choices, const rn_shortlists *lists, const int *picks, const rn_site *site);
