#include "reporter/judge/interval.h"

#include <math.h>

enum { FIRST_LOOK = 6, MOST_PAIRS_FORETOLD = 10000 };

/* Lets 97 ms over 100 ms meet a limit of 0.97, whatever log and exp have rounded. */
static const double rounding = 1e-12;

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
    return (rs_risks){.low = risk, .high = risk / (double)(n_tests ? n_tests : 1)};
}

/* The further samples that bring the interval's end within `distance` of its centre, if centre and noise stay as they
 * are. The last term is Guenther's correction from the normal curve to Student's. */
static int more_samples(int n, double error, double distance, double risk) {
    double z = rs_t_quantile(risk, INFINITY);
    double needed = n * pow(z * error / distance, 2) + z * z / 2;
    return (int)fmax(1, fmin(ceil(needed) - n, MOST_PAIRS_FORETOLD));
}

static void foretell(rs_test *test, rs_estimate log_speed, rs_risks risks) {
    double floor = test->limit - test->slack;
    if (test->value >= test->limit)
        test->more_pairs = more_samples(test->n, log_speed.error, log_speed.mean - log(test->limit), risks.low);
    else if (test->value < floor)
        test->more_pairs = more_samples(test->n, log_speed.error, log(floor) - log_speed.mean, risks.high);
    /* An interval that lies wholly within the slack stays there, however narrow it gets. */
    test->wants_more = test->method != RS_SITTINGS && (test->low < floor || test->high >= test->limit);
}

void rs_test_decide(rs_test *test, rs_estimate log_speed, rs_risks risks) {
    if (!test->gated) risks = (rs_risks){.low = 0.025, .high = 0.025};
    bool has_interval = isfinite(log_speed.error);
    double low = test->value = exp(log_speed.mean), high = low;
    test->measured = true;
    if (has_interval) {
        test->low = low = exp(log_speed.mean - rs_t_quantile(risks.low, log_speed.df) * log_speed.error);
        test->high = high = exp(log_speed.mean + rs_t_quantile(risks.high, log_speed.df) * log_speed.error);
    }
    if (!test->gated || low >= test->limit - rounding) {
        test->verdict = RS_VERDICT_PASS;
    } else if (high < test->limit - test->slack - rounding) {
        test->verdict = RS_VERDICT_FAIL;
    } else {
        test->verdict = RS_VERDICT_INCONCLUSIVE;
        if (has_interval) foretell(test, log_speed, risks);
    }
}
