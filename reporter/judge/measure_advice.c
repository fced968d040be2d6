#include "reporter/judge/measure_advice.h"

#include <math.h>

#include "reporter/judge/measures.h"
#include "reporter/judge/stats.h"

static double figure_of(const rs_run *run, const char *name, rs_measure measure) {
    const rs_case *c = rs_result_find(&run->result, name);
    return c ? rs_case_figure(c, measure) : NAN;
}

static double noise_of(const rs_comparison *comparison, const char *name, rs_measure measure) {
    const rs_side *base = &comparison->sides[RS_BASE], *head = &comparison->sides[RS_HEAD];
    rs_moments logs = {0};
    for (size_t i = 0; i < base->n_runs && i < head->n_runs; i++) {
        double ratio = figure_of(&base->runs[i], name, measure) / figure_of(&head->runs[i], name, measure);
        if (isnormal(ratio) && rs_run_counts(comparison, &head->runs[i])) rs_moments_add(&logs, log(ratio));
    }
    return sqrt(rs_moments_variance(&logs));
}

rs_measure_advice rs_measure_advise(const rs_judgement *judgement, const rs_judged_case *judged) {
    rs_measure_advice best = {.measure = RS_N_MEASURES};
    bool uses_gpu = rs_case_trace_problem(judged->example[RS_HEAD]) != NULL;
    for (rs_measure measure = 0; measure < RS_N_MEASURES; measure++) {
        bool is_judged = measure == judged->measure;
        double noise =
            is_judged ? judged->tests[RS_VS_BASE].noise : noise_of(judgement->comparison, judged->name, measure);
        best.noises[measure] = noise;
        if (!is_judged && (isnan(noise) || (measure == RS_MEASURE_CPU && uses_gpu))) continue;
        uses_gpu |= measure == RS_MEASURE_GPU;
        rs_noise_advice advice = rs_noise_advise(noise, judgement->n_cases, judgement->comparison->max_pairs);
        if (best.measure != RS_N_MEASURES && advice.min_speed <= best.advice.min_speed) continue;
        best.measure = measure;
        best.advice = advice;
    }
    return best;
}
