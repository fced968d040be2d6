#include "bench/latency.h"

#include "base/array.h"

/* By nearest rank, so that it is the time of a real step. */
static double percentile(const double *sorted_ms, size_t count, int percent) {
    return sorted_ms[(count * percent + 99) / 100 - 1];
}

rs_status rn_latency_record(rs_case *result, double *ms, size_t count, size_t max_samples, rs_error *err) {
    size_t kept = count < max_samples ? count : max_samples;
    for (size_t i = 0; i < kept; i++) RS_TRY(rs_case_add_sample(result, ms[i * count / kept], err));
    double total_ms = 0;
    for (size_t i = 0; i < count; i++) total_ms += ms[i];
    rs_sort(ms, count);
    const struct {
        const char *name;
        double value;
    } metrics[] = {
        {"p50_ms", (ms[(count - 1) / 2] + ms[count / 2]) / 2}, /* the median, as relspeed takes it */
        {"p90_ms", percentile(ms, count, 90)},
        {"p99_ms", percentile(ms, count, 99)},
        {"min_ms", ms[0]},
        {"max_ms", ms[count - 1]},
        {"mean_ms", total_ms / (double)count},
        {"steps", (double)count},
    };
    for (size_t i = 0; i < RS_COUNT(metrics); i++)
        RS_TRY(rs_json_put(&result->metrics, metrics[i].name, rs_json_number(metrics[i].value), err));
    return RS_OK;
}
