/* The first descent has every open shortlist in play, and runs until its estimator is sure. The backward pass is so
 * noisy that this takes all the time there is. Elsewhere time is left, and a descent can end in a trap: two neighbours
 * that are both wrong, but fit each other. So further descents start afresh on a few neighbours at a time, and each
 * that ends elsewhere is timed against the best so far. What all that finds is timed against the presets. */
#include "model/cuda/tune/descent.h"

#include <stdlib.h>
#include <string.h>

#include "model/cuda/tune/estimator.h"

/* The effort for each choice in doubt. It is spent once the trials and the seconds of any row are. */
static const struct {
    double trials, seconds;
} efforts[] = {
    {4.5, 0.006}, /* the usual */
    {1, 0.014},   /* where trials are long */
};

/* What two searches find differs by up to this share of a pass. Presets give way only to a greater lead, or tunings
 * would differ as much. */
#define CLEAR_LEAD 0.02

/* With few problems in doubt each trial tells less, so they get the effort of this many choices. */
enum { FEWEST_CHOICES = 100 };
enum { NEIGHBOURS = 8 }; /* in play in a later descent */
enum { BURST = 16 };     /* trials, between which the GPU falls idle and can be looked at */

enum { CHAMPION, CHALLENGER };

typedef struct {
    rn_shortlists *lists;
    rn_tuner *tuner;
    const rn_pass_search *pass;
    rn_estimator estimator;
    rs_random random;
    int n_choices, n_trials;
    double start_s;
    bool *in_play;         /* by shortlist */
    int *picks[2];         /* by shortlist, for each of two trials under way */
    rn_candidate *choices; /* by node */
} descent;

static double effort_spent(const descent *d) {
    double trials = (double)d->n_trials / d->n_choices;
    double seconds = (rn_tuner_now_s(d->tuner) - d->start_s) / d->n_choices;
    double spent = 0;
    for (size_t i = 0; i < RS_COUNT(efforts); i++)
        spent = fmax(spent, fmin(trials / efforts[i].trials, seconds / efforts[i].seconds));
    return d->tuner->searching ? fmin(spent, 1) : 1;
}

static rs_status start_trial(descent *d, const int *picks, rs_error *err) {
    const rn_timer *timer = d->tuner->timer;
    rn_shortlists_pick(d->choices, d->lists, picks, d->tuner->site);
    d->n_trials++;
    return timer->start_trial(timer->context, d->choices, d->pass->first, d->pass->end, err);
}

/* Trials alternate between the two `picks`. The host prepares each while the GPU runs the one before. With `learn`,
 * each is the estimator's proposal; else the picks stay, and `total_us` gets the sum of each one's times. */
static rs_status run_burst(descent *d, bool learn, double total_us[2], rs_error *err) {
    const rn_timer *timer = d->tuner->timer;
    for (int i = 0; i <= BURST; i++) {
        int next = i % 2, running = 1 - next;
        if (i < BURST && learn) rn_estimator_propose(&d->estimator, d->picks[next], &d->random);
        if (i < BURST) RS_TRY(start_trial(d, d->picks[next], err));
        if (i == 0) continue;
        double us;
        RS_TRY(timer->finish_trial(&us, timer->context, err));
        if (learn) rn_estimator_observe(&d->estimator, d->picks[running], us);
        total_us[running] += us;
    }
    rn_tuner_report(d->tuner, d->pass->done + d->pass->share * effort_spent(d));
    return rn_tuner_look_if_due(d->tuner, err);
}

static rs_status descend(descent *d, rs_error *err) {
    rn_estimator_free(&d->estimator);
    RS_TRY(rn_estimator_init(&d->estimator, d->lists, d->in_play, d->tuner->site, err));
    do {
        RS_TRY(run_burst(d, true, (double[2]){0}, err));
    } while (!rn_estimator_is_sure(&d->estimator) && effort_spent(d) < 1);
    return RS_OK;
}

static void adopt_estimates(descent *d) {
    for (int i = 0; i < d->lists->count; i++)
        for (int place = 0; d->in_play[i] && place < d->lists->items[i].count; place++)
            d->lists->items[i].cost_us[place] = rn_estimator_cost_us(&d->estimator, i, place);
}

static rs_status adopt_if_faster(descent *d, rs_error *err) {
    rn_shortlists_best(d->picks[CHAMPION], d->lists);
    rn_estimator_best(&d->estimator, d->picks[CHALLENGER]);
    if (!memcmp(d->picks[CHAMPION], d->picks[CHALLENGER], d->lists->count * sizeof(int))) return RS_OK;
    double total_us[2] = {0};
    RS_TRY(run_burst(d, false, total_us, err));
    if (total_us[CHALLENGER] < total_us[CHAMPION]) adopt_estimates(d);
    return RS_OK;
}

/* Puts a run of open shortlists in play, from the first at or after `from`. Returns where the next run starts: in the
 * middle of this one, so that every pair of neighbours is in play together sooner or later. */
static int play_neighbours(descent *d, int from) {
    int count = d->lists->count, taken = 0, next = from;
    memset(d->in_play, 0, count * sizeof *d->in_play);
    for (int i = from; i < from + count && taken < NEIGHBOURS; i++) {
        d->in_play[i % count] = d->pass->open[i % count];
        if (d->in_play[i % count] && taken++ == NEIGHBOURS / 2 + 1) next = i % count;
    }
    return next;
}

static rs_status search(descent *d, rs_error *err) {
    memcpy(d->in_play, d->pass->open, d->lists->count * sizeof *d->in_play);
    RS_TRY(descend(d, err));
    adopt_estimates(d);
    for (int from = 0; effort_spent(d) < 1;) {
        from = play_neighbours(d, from);
        RS_TRY(descend(d, err));
        RS_TRY(adopt_if_faster(d, err));
    }
    return RS_OK;
}

/* One stall can spoil a burst, so the lead must show in two. */
static rs_status is_clearly_beaten(bool *beaten, descent *d, rs_error *err) {
    *beaten = memcmp(d->picks[CHAMPION], d->picks[CHALLENGER], d->lists->count * sizeof(int)) != 0;
    for (int burst = 0; burst < 2 && *beaten && d->tuner->searching; burst++) {
        double total_us[2] = {0};
        RS_TRY(run_burst(d, false, total_us, err));
        *beaten = total_us[CHALLENGER] < (1 - CLEAR_LEAD) * total_us[CHAMPION];
    }
    *beaten &= d->tuner->searching;
    return RS_OK;
}

static void use_presets(descent *d, bool used) {
    for (int i = 0; i < d->lists->count; i++)
        if (d->pass->open[i]) d->lists->items[i].preset = used ? d->lists->items[i].offered_preset : -1;
}

static rs_status challenge_presets(descent *d, rs_error *err) {
    use_presets(d, false);
    RS_TRY(search(d, err));
    rn_shortlists_best(d->picks[CHALLENGER], d->lists);
    use_presets(d, true);
    rn_shortlists_best(d->picks[CHAMPION], d->lists);
    bool beaten;
    RS_TRY(is_clearly_beaten(&beaten, d, err));
    use_presets(d, !beaten);
    return RS_OK;
}

rs_status rn_descend(rn_shortlists *lists, rn_tuner *tuner, const rn_pass_search *pass, rs_error *err) {
    descent d = {.lists = lists, .tuner = tuner, .pass = pass, .start_s = rn_tuner_now_s(tuner)};
    /* Against a preset only a clear lead matters, and half the effort finds that. */
    for (int i = 0; i < lists->count; i++)
        if (pass->open[i]) d.n_choices += lists->items[i].count / (lists->items[i].preset >= 0 ? 2 : 1);
    if (d.n_choices < FEWEST_CHOICES) d.n_choices = FEWEST_CHOICES;
    d.in_play = calloc(lists->count, sizeof *d.in_play);
    d.picks[0] = calloc(lists->count, sizeof(int));
    d.picks[1] = calloc(lists->count, sizeof(int));
    d.choices = calloc(rn_site_node_count(tuner->site), sizeof *d.choices);
    bool allocated = d.in_play && d.picks[0] && d.picks[1] && d.choices;
    rs_status status = allocated ? challenge_presets(&d, err) : rs_fail_memory(err);
    rn_estimator_free(&d.estimator);
    free(d.in_play);
    free(d.picks[0]);
    free(d.picks[1]);
    free(d.choices);
    return status;
}
