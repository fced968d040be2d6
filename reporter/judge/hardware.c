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

const char *rs_hardware_used(const json_t *environment) {
    const char *gpu = rs_gpu_used(environment);
    return gpu ? gpu : rs_json_get_string(environment, "cpu");
}

static bool differ(const char *a, const char *b) { return a && b && strcmp(a, b) != 0; }

static bool cpu_matters(const json_t *a, const json_t *b) {
    return (!rs_gpu_used(a) && !rs_gpu_used(b)) || json_object_get(a, RS_GPU_UNUSED) ||
           json_object_get(b, RS_GPU_UNUSED);
}

const char *rs_other_hardware(const json_t *a, const json_t *b) {
    if (differ(rs_hardware_used(a), rs_hardware_used(b))) return rs_hardware_used(a);
    const char *cpu = rs_json_get_string(a, "cpu");
    return cpu_matters(a, b) && differ(cpu, rs_json_get_string(b, "cpu")) ? cpu : NULL;
}

/* How the hardware differs, or NULL if it is alike as far as both sides tell. */
static const char *hardware_mismatch(rs_pool *pool, const json_t *head, const json_t *other, rs_role role) {
    static const char *const keys[] = {"gpu", "gpu_count", "gpu_memory", "cpu", NULL};
    const char *ours = rs_gpu_used(head), *theirs = rs_gpu_used(other);
    if (!ours != !theirs && rs_json_get_string(ours ? other : head, "cpu"))
        return rs_pool_format(pool, "the head ran on %s and the %s on %s", ours ? ours : "the CPU", rs_role_name(role),
                              theirs ? theirs : "the CPU");
    for (const char *const *key = keys; *key; key++) {
        bool matters = strcmp(*key, "cpu") == 0 ? cpu_matters(head, other) : ours || theirs;
        const char *a = rs_json_get_string(head, *key), *b = rs_json_get_string(other, *key);
        if (!matters || !differ(a, b) || (strcmp(*key, "gpu_memory") == 0 && same_memory(a, b))) continue;
        return rs_pool_format(pool, "%s is %s on the head and %s on the %s", *key, a, b, rs_role_name(role));
    }
    return NULL;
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
