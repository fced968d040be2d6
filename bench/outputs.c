#include "bench/outputs.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum { EDGE_LOGITS = 16, MAX_VALUES = 2 * EDGE_LOGITS + 1 + RN_WATCHED };

static const double tolerances[] = {
    [RN_PRECISION_FP32] = 0.002, [RN_PRECISION_TF32] = 0.02, [RN_PRECISION_BF16] = 0.05, [RN_PRECISION_FP16] = 0.02};

typedef struct {
    float *values;
    size_t count;
} host_tensor;

/* Replaces `host`, whose values the caller frees. */
static rs_status read_finite(host_tensor *host, rn_plan *plan, rn_id id, rs_error *err) {
    const rn_tensor *tensor = &plan->graph->tensors[id];
    free(host->values);
    host->count = rn_shape_count(tensor->shape);
    host->values = malloc(host->count * sizeof *host->values);
    if (!host->values) return rs_fail_memory(err);
    RS_TRY(rn_plan_read(host->values, plan, id, err));
    for (size_t i = 0; i < host->count; i++)
        if (!isfinite(host->values[i]))
            return rs_fail(err, RS_INVALID, "the step's results are not finite: element %zu of %s is %g", i,
                           id == plan->graph->logits ? "the logits" : tensor->name, fabsf(host->values[i]));
    return RS_OK;
}

static double distance(const host_tensor *after, const float *before) {
    double sum = 0;
    for (size_t i = 0; i < after->count; i++) {
        double change = after->values[i] - before[i];
        sum += change * change;
    }
    return sqrt(sum);
}

/* All values are brought to the order of 1, as one tolerance covers them. */
static rs_status gather(double *values, size_t *count, host_tensor *host, rn_plan *plan, const rn_model_config *config,
                        const rn_state *initial, rs_error *err) {
    RS_TRY(read_finite(host, plan, plan->graph->logits, err));
    for (size_t i = 0; i < EDGE_LOGITS; i++) values[(*count)++] = host->values[i];
    for (size_t i = EDGE_LOGITS; i > 0; i--) values[(*count)++] = host->values[host->count - i];
    if (!config->train) return RS_OK;
    RS_TRY(read_finite(host, plan, plan->graph->loss, err));
    values[(*count)++] = host->values[0] - log(initial->classes);
    rn_watched watched = rn_net_watched(initial->net);
    for (size_t i = 0; i < RN_WATCHED; i++) {
        RS_TRY(read_finite(host, plan, rn_graph_find(plan->graph, watched.names[i]), err));
        double change = distance(host, rn_state_find(initial, watched.names[i])->values);
        if (change == 0)
            return rs_fail(err, RS_DEVICE, "a training step left %s unchanged; run rn50 check", watched.names[i]);
        values[(*count)++] = log10(change / config->lr);
    }
    return RS_OK;
}

rs_status rn_outputs_record(rs_case *result, const rn_session *session, const rn_case *c, rs_error *err) {
    double values[MAX_VALUES];
    size_t count = 0;
    host_tensor host = {0};
    rs_status status = gather(values, &count, &host, session->plan, &c->config, c->state, err);
    free(host.values);
    if (status != RS_OK) return status;
    char name[RN_NAME_BYTES];
    snprintf(name, sizeof name, "%s-v1-seed%" PRIu64, c->state->net->name, session->options.seed);
    return rs_case_set_check(result, name, values, count, tolerances[c->config.precision], err);
}

rs_status rn_outputs_require_finite(rn_plan *plan, const rn_net *net, rs_error *err) {
    rs_status status;
    host_tensor host = {0};
    RS_CHECK(read_finite(&host, plan, plan->graph->logits, err));
    if (!plan->graph->loss) goto done;
    RS_CHECK(read_finite(&host, plan, plan->graph->loss, err));
    rn_watched watched = rn_net_watched(net);
    for (size_t i = 0; i < RN_WATCHED; i++)
        RS_CHECK(read_finite(&host, plan, rn_graph_find(plan->graph, watched.names[i]), err));
done:
    free(host.values);
    return status;
}
