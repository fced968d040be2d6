#include "model/check/probe.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Threads share out blocks of this many elements. */
enum { BLOCK = 4096 };

static size_t host_bytes(const rn_array *array) {
    size_t bytes = array->count * (array->dtype == RN_U8 ? 1 : sizeof(float));
    return rn_aligned(bytes);
}

static void *take(char **next, size_t bytes) {
    *next += bytes;
    return bytes ? *next - bytes : NULL;
}

rs_status rn_probe_aim(rn_probe *probe, const rn_graph *graph, const rn_node *node, rs_error *err) {
    rn_host_node *host = &probe->host;
    rn_host_node_init(host, graph, node, NULL);
    rn_array *between = &probe->between;
    *between = (rn_array){0};
    if (rn_op_is_conv(node->op) && (node->pool || node->in.pw)) {
        rn_shape shape = node->in.dz ? host->out.dx.shape : rn_node_conv_shapes(graph, node).y;
        *between =
            (rn_array){.dtype = rn_precision_dtype(graph->precision), .shape = shape, .count = rn_shape_count(shape)};
    }
    size_t total = 2 * host_bytes(between), largest = 0;
    for (int role = 0; role < RN_ROLE_COUNT; role++) {
        size_t in = host_bytes(&host->in.all[role]), out = host_bytes(&host->out.all[role]);
        total += in + 2 * out;
        if (in > largest) largest = in;
        if (out > largest) largest = out;
    }
    total += RS_COUNT(probe->spare) * largest;
    if (total > probe->bytes) {
        free(probe->memory);
        probe->memory = malloc(total);
        probe->bytes = probe->memory ? total : 0;
        if (!probe->memory) return rs_fail_memory(err);
    }
    char *next = probe->memory;
    for (int role = 0; role < RN_ROLE_COUNT; role++) {
        rn_array *in = &host->in.all[role], *out = &host->out.all[role];
        in->data = take(&next, host_bytes(in));
        out->data = take(&next, host_bytes(out));
        out->slack = take(&next, host_bytes(out));
    }
    between->data = take(&next, host_bytes(between));
    between->slack = take(&next, host_bytes(between));
    for (size_t i = 0; i < RS_COUNT(probe->spare); i++) probe->spare[i] = take(&next, largest);
    return RS_OK;
}

void rn_probe_free(rn_probe *probe) {
    free(probe->memory);
    *probe = (rn_probe){0};
}

static size_t block_size(size_t first, size_t count) { return count - first < BLOCK ? count - first : BLOCK; }

/* As rn_plan_read, but on all threads and in memory that is already paged in: a check reads gigabytes. */
static rs_status read_tensor(void *out, rn_probe *probe, rn_plan *plan, rn_id id, rs_error *err) {
    const rn_tensor *tensor = &plan->graph->tensors[id];
    bool narrow = rn_dtype_bytes(tensor->dtype) == sizeof(uint16_t);
    void *raw = narrow ? probe->spare[1] : out;
    RS_TRY(plan->backend->read(raw, plan, tensor->offset, rn_tensor_bytes(tensor), err));
    size_t count = narrow ? rn_shape_count(tensor->shape) : 0;
#pragma omp parallel for if (narrow)
    for (size_t first = 0; first < count; first += BLOCK)
        rn_to_float((float *)out + first, (uint16_t *)raw + first, tensor->dtype, block_size(first, count));
    return RS_OK;
}

static rs_status read_inputs_among(rn_probe *probe, rn_plan *plan, const rn_operands *among, rs_error *err) {
    for (int role = 0; role < RN_ROLE_COUNT; role++) {
        rn_id id = probe->host.node->in.all[role];
        if (rn_operands_have(among, id)) RS_TRY(read_tensor(probe->host.in.all[role].data, probe, plan, id, err));
    }
    return RS_OK;
}

rs_status rn_probe_read_inputs(rn_probe *probe, rn_plan *plan, rs_error *err) {
    return read_inputs_among(probe, plan, &probe->host.node->in, err);
}

rs_status rn_probe_read_results_of(rn_probe *probe, rn_plan *plan, const rn_node *earlier, rs_error *err) {
    return read_inputs_among(probe, plan, &earlier->out, err);
}

static rn_deviation compare_masks(const uint8_t *got, const rn_array *want) {
    rn_deviation worst = {0};
    for (size_t i = 0; i < want->count; i++) {
        if (!((got[i] ^ want->bytes[i]) & ~want->ties[i])) continue;
        if (!worst.wrong++) worst.index = i, worst.got = got[i], worst.want = want->bytes[i];
    }
    worst.error = (double)worst.wrong;
    return worst;
}

static rn_deviation compare_integers(const int32_t *got, const rn_array *want) {
    rn_deviation worst = {0};
    for (size_t i = 0; i < want->count; i++)
        if (got[i] != want->labels[i] && !worst.wrong++) worst = (rn_deviation){1, i, got[i], want->labels[i], 0, 0};
    worst.error = (double)worst.wrong;
    return worst;
}

/* The slack, and one unit in the last place of the stored type: two for float32, as the reference is rounded too. */
static float allowance(const rn_array *want, size_t i) {
    const rn_dtype_traits *type = &rn_dtypes[want->dtype];
    float rounding = want->dtype == RN_F32 ? 2 * type->epsilon : type->epsilon;
    return want->slack[i] + rounding * fabsf(want->values[i]) + type->least;
}

/* How many times its allowance an element is off. */
static float excess(const float *got, const rn_array *want, size_t i) {
    float ratio = fabsf(got[i] - want->values[i]) / allowance(want, i);
    return isnan(ratio) ? INFINITY : ratio;
}

static rn_deviation compare_values(const float *got, const rn_array *want) {
    size_t wrong = 0;
    uint64_t highest = 0; /* the excess's bits, which sort as it does, above the index's complement */
    double squares = 0;
#pragma omp parallel for reduction(+ : wrong, squares) reduction(max : highest)
    for (size_t i = 0; i < want->count; i++) {
        float ratio = excess(got, want, i);
        uint32_t bits;
        memcpy(&bits, &ratio, sizeof bits);
        uint64_t key = (uint64_t)bits << 32 | ~(uint32_t)i;
        if (key > highest) highest = key;
        wrong += ratio > 1;
        squares += (double)want->values[i] * want->values[i];
    }
    size_t worst = ~(uint32_t)highest;
    double size = squares > 0 && isfinite(squares) ? sqrt(squares / (double)want->count) : 1;
    double allowed = isfinite(allowance(want, worst)) ? allowance(want, worst) / size : 0;
    double error = fabsf(got[worst] - want->values[worst]) / size;
    return (rn_deviation){wrong, worst, got[worst], want->values[worst], isnan(error) ? INFINITY : error, allowed};
}

rs_status rn_probe_compare(rn_deviation *out, rn_probe *probe, rn_plan *plan, int role, rs_error *err) {
    const rn_array *want = &probe->host.out.all[role];
    void *got = probe->spare[0];
    RS_TRY(read_tensor(got, probe, plan, probe->host.node->out.all[role], err));
    *out = want->dtype == RN_U8    ? compare_masks(got, want)
           : want->dtype == RN_I32 ? compare_integers(got, want)
                                   : compare_values(got, want);
    return RS_OK;
}
