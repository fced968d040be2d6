#include "reporter/judge/interval.h"

#include <math.h>

enum { FIRST_LOOK = 6, USUAL_LAST_LOOK = 48, MOST_PAIRS_FORETOLD = 10000 };

/* Lets 97 ms over 100 ms meet a limit of 0.97, whatever log and exp have rounded. */
static const double rounding = 1e-12;

/* The chance that the head is thought to stall more than the base when it does not. At the last look that costs a
 * pass, and before it only further pairs. */
static const double head_stalls_risk = 0.005, early_head_stalls_risk = 0.05;

/* The chance that noise makes some case of an unchanged build lean to a loss, or seem to gain. Measuring that ended
 * before the usual last look has less to go on, and takes the larger risk so that a large loss is not waved through. */
static const double lean_risk = 0.0005, early_lean_risk = 0.005;

/* A few runs or sittings give so vague a spread that Student's t, far out in its tail, would explain any loss. */
static const double least_risk_by_run = 0.01, most_errors_by_day = 6;

/* The robust estimate is shown only where its interval is this much narrower, which chance alone seldom makes it. */
static const double robust_narrowing = 0.7;

static const double least_gain = 1.03;

/* Student's t explains nearly any loss in two or three pairs, but noise does not make every pair this slow. */
static const double gross_loss = 1 / 1.5;

int rs_next_look(int pairs, int max_pairs) {
    if (pairs >= max_pairs) return 0;
    long look = FIRST_LOOK;
    while (look <= pairs) look *= 2;
    return look < max_pairs ? (int)look : max_pairs;
}

rs_risks rs_gate_risks(size_t n_tests, int max_pairs) {
    int looks = 0;
    for (int pairs = 0; (pairs = rs_next_look(pairs, max_pairs));) looks++;
    double risk = RS_GATE_RISK / (looks ? looks : 1);
    if (!n_tests) n_tests = 1;
    return (rs_risks){.low = risk, .high = risk / (double)n_tests, .n_tests = n_tests};
}

typedef enum { BELOW = -1, ABOVE = 1 } direction;

/* Without an error, the end is the estimate itself. */
static double students_end(rs_estimate estimate, direction side, double risk) {
    return estimate.mean + (isfinite(estimate.error) ? side * rs_t_quantile(risk, estimate.df) * estimate.error : 0);
}

static double robust_centre(const rs_log_speed *speed) {
    if (speed->sorted) return (speed->sorted[(speed->count - 1) / 2] + speed->sorted[speed->count / 2]) / 2;
    return speed->trimmed.df > 0 ? speed->trimmed.mean : speed->mean.mean;
}

/* Infinite where the values are too few. */
static double robust_end(const rs_log_speed *speed, direction side, double risk) {
    if (speed->trimmed.df > 0) return students_end(speed->trimmed, side, risk);
    int rank = speed->sorted ? rs_sign_test_rank(speed->count, risk) : -1;
    if (rank < 0) return side * INFINITY;
    return speed->sorted[side == BELOW ? (size_t)rank : speed->count - 1 - (size_t)rank];
}

/* One end of both intervals, which share the risk. */
typedef struct {
    double students, robust;
} ends;

static ends find_ends(const rs_log_speed *speed, direction side, double risk) {
    double robust = robust_end(speed, side, (1 - RS_STUDENTS_SHARE) * risk);
    return (ends){students_end(speed->mean, side, isinf(robust) ? risk : RS_STUDENTS_SHARE * risk), robust};
}

/* The end of the range that both intervals hold. */
static double nearer_end(const rs_log_speed *speed, direction side, double risk) {
    ends both = find_ends(speed, side, risk);
    return (side == BELOW ? fmax : fmin)(both.students, both.robust);
}

/* Stalls on both sides leave the mean near the median. Those that the head brings pull it down, and are a loss. */
static bool head_brings_stalls(const rs_log_speed *speed, double log_limit) {
    double risk = speed->count < USUAL_LAST_LOOK ? early_head_stalls_risk : head_stalls_risk;
    return speed->mean.mean < log_limit && students_end(speed->mean, ABOVE, risk) < robust_centre(speed);
}

/* The further samples that bring the interval's end within `distance` of its centre, if centre and noise stay as they
 * are. The last term is Guenther's correction from the normal curve to Student's. */
static int more_samples(int n, double error, double distance, double risk) {
    double z = rs_t_quantile(risk, INFINITY);
    double needed = n * pow(z * error / distance, 2) + z * z / 2;
    return (int)fmax(1, fmin(ceil(needed) - n, MOST_PAIRS_FORETOLD));
}

static void foretell(rs_test *test, double error, rs_risks risks) {
    double floor = test->limit - test->slack;
    if (test->value >= test->limit)
        test->more_pairs = more_samples(test->n, error, log(test->value / test->limit), RS_STUDENTS_SHARE * risks.low);
    else if (test->value < floor)
        test->more_pairs = more_samples(test->n, error, log(floor / test->value), RS_STUDENTS_SHARE * risks.high);
    /* An interval that lies wholly within the slack stays there, however narrow it gets. */
    test->wants_more = test->method != RS_SITTINGS && (test->low < floor || test->high >= test->limit);
}

/* Sets the value and the interval, and returns the standard error that goes with them. */
static double find_interval(rs_test *test, const rs_log_speed *speed, rs_risks risks) {
    ends low = find_ends(speed, BELOW, risks.low), high = find_ends(speed, ABOVE, risks.high);
    double narrowing = (high.robust - low.robust) / (high.students - low.students), centre = robust_centre(speed);
    double least = fmax(low.students, low.robust), most = fmin(high.students, high.robust);
    test->robust = narrowing < robust_narrowing;
    /* Neither estimate may pass a case in which the other sees a loss. */
    if (test->gated && head_brings_stalls(speed, log(test->limit))) {
        test->robust = false;
        least = low.students;
    } else if (test->gated && centre < log(test->limit) && speed->mean.mean >= log(test->limit)) {
        test->robust = true;
        least = fmin(low.students, isinf(low.robust) ? centre : low.robust);
    }
    if (least > most) least = fmin(low.students, low.robust);
    test->value = exp(fmin(fmax(test->robust ? centre : speed->mean.mean, least), most));
    test->low = exp(least);
    test->high = exp(most);
    return speed->mean.error * (test->robust ? fmin(narrowing, 1) : 1);
}

void rs_test_decide(rs_test *test, const rs_log_speed *speed, rs_risks risks) {
    if (!test->gated) risks.low = risks.high = 0.025;
    bool has_interval = isfinite(speed->mean.error);
    test->measured = true;
    test->value = exp(speed->mean.mean);
    double error = has_interval ? find_interval(test, speed, risks) : NAN;
    if (test->method == RS_PAIRED) test->noise = error * sqrt(test->n);
    if (!test->gated || (has_interval ? test->low : test->value) >= test->limit - rounding) {
        test->verdict = RS_VERDICT_PASS;
    } else if ((has_interval ? test->high : test->value) < test->limit - test->slack - rounding) {
        test->verdict = RS_VERDICT_FAIL;
    } else {
        test->verdict = RS_VERDICT_INCONCLUSIVE;
        if (has_interval) foretell(test, error, risks);
    }
}

/* Whether the spread of the runs, or else that of the sittings, explains the distance from 1. */
static bool apart_noise_explains(const rs_log_speed *speed, size_t n_tests) {
    const rs_estimate *day = &speed->by_day;
    double risk = RS_GATE_RISK / (double)n_tests;
    if (nearer_end(speed, ABOVE, fmax(risk, least_risk_by_run)) >= 0) return true;
    if (!(day->df > 0)) return false;
    return -day->mean <= fmin(rs_t_quantile(risk, day->df), most_errors_by_day) * day->error;
}

void rs_test_weigh(rs_test *test, const rs_log_speed *speed, rs_risks risks, bool own_slack) {
    double risk = (test->n < USUAL_LAST_LOOK ? early_lean_risk : lean_risk) / (double)risks.n_tests;
    test->gains =
        test->value >= least_gain && isfinite(speed->mean.error) && nearer_end(speed, BELOW, risk) > log1p(test->slack);
    if (test->verdict != RS_VERDICT_INCONCLUSIVE || test->value >= test->limit - (own_slack ? test->slack : 0)) return;
    if (test->method == RS_PAIRED)
        test->leans = nearer_end(speed, ABOVE, risk) < 0 ||
                      (speed->sorted && exp(speed->sorted[speed->count - 1]) < fmin(gross_loss, test->limit));
    else
        test->leans = !apart_noise_explains(speed, risks.n_tests);
}
