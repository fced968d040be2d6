/* The constants were fitted, by their likelihood, to 12,000 timed steps of ResNet50 on an H100. They decide only how
 * soon the search gets there, not where it ends. */
#include "model/cuda/tune/prior.h"

#include <math.h>

/* In a side stream, this much of a kernel's lead over its rivals shows in the step. */
#define SIDE_STREAM_SLOPE 0.4

/* Standard deviations of the causes that move a cost. As a share of the cost: */
#define CHOICE_SPREAD 0.04 /* the choice as a whole */
#define KERNEL_SPREAD 0.08 /* each of its kernels, in every choice that has it */
#define TRAIT_SPREAD 0.135 /* each trait, in all kernels of one op */
/* Each trait again, for every launch whatever its length. */
#define TRAIT_SPREAD_US 0.5
/* How much of a lead in the times alone shows in the step, in all problems of one op. */
#define SLOPE_SPREAD 0.45

static double square(double x) { return x * x; }

static double lead_us(rn_choice choice) {
    return choice.list->uses * (choice.list->alone_us[choice.place] - choice.list->alone_us[0]);
}

static const rn_node *node_of(rn_choice choice, int member, const rn_site *site) {
    return rn_site_node(site, choice.list->group.first + member);
}

double rn_prior_mean_us(rn_choice choice, const rn_site *site) {
    double slope = node_of(choice, 0, site)->stream > RN_STREAM_BRANCH ? SIDE_STREAM_SLOPE : 1;
    return choice.list->uses * choice.list->alone_us[0] + slope * lead_us(choice);
}

/* What of a launch bears on the kernels beside and after it. Each lies between 0 and 1. */
enum { IS_LIBRARY, SMS, WAVES, MEMORY, THREADS, ALL_MEMORY, ALL_THREADS, CLUSTERED, CLUSTER, MORE_LAUNCHES, TRAITS };

static void find_traits(double traits[TRAITS], const rn_footprint *launch, const rn_gpu *gpu) {
    traits[IS_LIBRARY] = !launch->launches;
    if (!launch->launches) return;
    double waves = (double)launch->blocks / gpu->sms;
    traits[SMS] = fmin(waves, 1);
    traits[WAVES] = fmin(waves / 4, 1);
    traits[MEMORY] = fmin(ceil(waves) * launch->shared_bytes / (228 << 10), 1); /* of one SM, like the next */
    traits[THREADS] = fmin(ceil(waves) * launch->threads / 1024, 1);
    traits[ALL_MEMORY] = traits[SMS] * traits[MEMORY];
    traits[ALL_THREADS] = traits[SMS] * traits[THREADS];
    traits[CLUSTERED] = launch->cluster > 1;
    traits[CLUSTER] = fmin(__builtin_ctz(launch->cluster) / 3.0, 1);
    traits[MORE_LAUNCHES] = fmin(launch->launches - 1, 1);
}

static double likeness(const rn_footprint *a, const rn_footprint *b, const rn_gpu *gpu) {
    double first[TRAITS] = {0}, second[TRAITS] = {0}, sum = 0;
    find_traits(first, a, gpu);
    find_traits(second, b, gpu);
    for (int i = 0; i < TRAITS; i++) sum += first[i] * second[i];
    return sum;
}

/* A node's even share of its problem's cost. */
static double share_us(const rn_shortlist *list) { return list->uses * list->alone_us[0] / list->group.count; }

double rn_prior_covariance(rn_choice a, rn_choice b, const rn_site *site) {
    double sum = 0, shares = share_us(a.list) * share_us(b.list);
    if (a.list == b.list && a.place == b.place) sum += square(CHOICE_SPREAD * rn_prior_mean_us(a, site));
    if (node_of(a, 0, site)->op == node_of(b, 0, site)->op) sum += square(SLOPE_SPREAD) * lead_us(a) * lead_us(b);
    double of_traits = square(TRAIT_SPREAD) * shares + square(TRAIT_SPREAD_US) * a.list->uses * b.list->uses;
    for (int i = 0; i < a.list->group.count; i++) {
        const rn_footprint *first = &rn_shortlist_kernels(a.list, a.place)[i].footprint;
        for (int j = 0; j < b.list->group.count; j++) {
            if (node_of(a, i, site)->op != node_of(b, j, site)->op) continue;
            const rn_footprint *second = &rn_shortlist_kernels(b.list, b.place)[j].footprint;
            sum += of_traits * likeness(first, second, site->gpu);
            if (a.list == b.list && i == j && first->fingerprint == second->fingerprint)
                sum += square(KERNEL_SPREAD) * shares;
        }
    }
    return sum;
}
