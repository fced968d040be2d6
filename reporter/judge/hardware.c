#include "reporter/judge/hardware.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Libraries count a GPU's memory with or without what the driver reserves. */
static bool same_memory(const char *a, const char *b) {
    char *unit_a, *unit_b;
    double size_a = strtod(a, &unit_a), size_b = strtod(b, &unit_b);
    size_b *= rs_unit_factor(unit_b, unit_a);
    return fabs(size_a - size_b) <= 0.05 * size_a && size_a > 0;
}

const char *rs_gpu_used(const json_t *environment) {
    const char *device = rs_json_get_string(environment, "device");
    return device && strcmp(device, "cpu") == 0 ? NULL : rs_json_get_string(environment, "gpu");
}

static const char *gpu_model(const json_t *environment) {
    const char *gpu = rs_gpu_used(environment);
    return gpu ? gpu : rs_json_get_string(environment, RS_GPU_SEEN);
}

static const char *cpu_model(const json_t *environment) { return rs_json_get_string(environment, "cpu"); }

const char *rs_hardware_used(const json_t *environment) {
    const char *gpu = gpu_model(environment);
    return gpu ? gpu : cpu_model(environment);
}

static bool differ(const char *a, const char *b) { return a && b && strcmp(a, b) != 0; }

static bool is_gpu_against_cpu(const json_t *a, const json_t *b) {
    return rs_gpu_used(a) && !gpu_model(b) && cpu_model(b);
}

static bool is_on_other_device(const json_t *a, const json_t *b) {
    return is_gpu_against_cpu(a, b) || is_gpu_against_cpu(b, a) || differ(gpu_model(a), gpu_model(b));
}

static bool is_on_other_cpu(const json_t *a, const json_t *b) {
    bool matters =
        !gpu_model(a) || !gpu_model(b) || json_object_get(a, RS_GPU_UNUSED) || json_object_get(b, RS_GPU_UNUSED);
    return matters && differ(cpu_model(a), cpu_model(b));
}

const char *rs_other_hardware(const json_t *a, const json_t *b) {
    if (is_on_other_device(a, b)) return rs_hardware_used(a);
    return is_on_other_cpu(a, b) ? cpu_model(a) : NULL;
}

static const char *word_difference(rs_pool *pool, const char *key, const char *ours, const char *theirs, rs_role role) {
    return rs_pool_format(pool, "%s is %s on the head and %s on the %s", key, ours, theirs, rs_role_name(role));
}

/* How the hardware differs, or NULL if it is alike as far as both sides tell. */
static const char *hardware_mismatch(rs_pool *pool, const json_t *head, const json_t *other, rs_role role) {
    const char *ours = gpu_model(head), *theirs = gpu_model(other);
    if (differ(ours, theirs)) return word_difference(pool, "gpu", ours, theirs, role);
    if (is_on_other_device(head, other))
        return rs_pool_format(pool, "the head ran on %s and the %s on %s", ours ? ours : "the CPU", rs_role_name(role),
                              theirs ? theirs : "the CPU");
    for (const char *const *key = (const char *const[]){"gpu_count", "gpu_memory", NULL}; (ours || theirs) && *key;
         key++) {
        const char *a = rs_json_get_string(head, *key), *b = rs_json_get_string(other, *key);
        if (differ(a, b) && !(strcmp(*key, "gpu_memory") == 0 && same_memory(a, b)))
            return word_difference(pool, *key, a, b, role);
    }
    return is_on_other_cpu(head, other) ? word_difference(pool, "cpu", cpu_model(head), cpu_model(other), role) : NULL;
}

bool rs_check_hardware(rs_judgement *judgement) {
    const rs_comparison *comparison = judgement->comparison;
    rs_pool *pool = judgement->pool;
    bool unlike = false;
    for (rs_role role = 0; role < RS_N_ROLES; role++) {
        const char *mismatch = hardware_mismatch(pool, rs_comparison_environment(comparison, RS_HEAD),
                                                 rs_comparison_environment(comparison, role), role);
        if (!mismatch) continue;
        unlike = true;
        if (comparison->rules.allow_unlike_hardware)
            rs_judgement_warn(judgement, rs_pool_format(pool, "unlike hardware, so nothing is gated: %s", mismatch));
        else
            rs_judgement_problem(
                judgement,
                rs_pool_format(pool,
                               "unlike hardware: %s. Measure the %s afresh on the "
                               "head's hardware, or pass --allow-unlike-hardware to see the ratios without a gate",
                               mismatch, rs_role_name(role)));
    }
    return unlike;
}
