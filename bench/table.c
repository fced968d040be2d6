#include "bench/table.h"

#include <math.h>
#include <string.h>

void rn_write_hardware(rs_text *out, const json_t *environment) {
    const char *gpu = rs_json_get_string(environment, "gpu"), *cpu = rs_json_get_string(environment, "cpu");
    rs_text_add(out, gpu ? gpu : cpu ? cpu : "CPU");
    static const char *const software[][2] = {
        {"driver", "driver"}, {"cuda", "CUDA"}, {"cudnn", "cuDNN"}, {"nccl", "NCCL"}};
    for (size_t i = 0; i < RS_COUNT(software); i++) {
        const char *version = rs_json_get_string(environment, software[i][0]);
        if (version) rs_text_addf(out, ", %s %s", software[i][1], version);
    }
    rs_text_add(out, "\n\n");
}

static void write_figures(rs_text *out, const rs_case *c) {
    double least = INFINITY, most = 0;
    for (size_t i = 0; i < c->n_samples; i++) least = fmin(least, c->samples[i]), most = fmax(most, c->samples[i]);
    rs_text_addf(out, " %10.3f %9.3f %9.3f %6zu %9.1f %8.2f %11.0f", rs_case_value(c), least, most, c->n_samples,
                 rs_json_get_number(c->metrics, "images_per_s"), rs_json_get_number(c->metrics, "tflops"),
                 c->memory_bytes / (1 << 20));
    double exposed_ms = rs_json_get_number(c->metrics, "exposed_communication_ms");
    if (!isnan(exposed_ms)) rs_text_addf(out, "  %.3f ms of exposed communication", exposed_ms);
    const char *throttle = rs_json_get_string(c->health, "throttled");
    if (throttle) rs_text_addf(out, "  throttled: %s", throttle);
    if (json_is_true(json_object_get(c->settings, "shared_gpu"))) {
        rs_text_add(out, "  shared GPU");
    } else if (rs_json_get_number(c->health, "other_processes") > 0) {
        rs_text_add(out, "  another process is on the GPU");
    }
}

void rn_write_table(rs_text *out, const rs_result *result) {
    int width = (int)strlen("case");
    for (size_t i = 0; i < result->n_cases; i++) width = (int)fmax(width, (double)strlen(result->cases[i].name));
    rn_write_hardware(out, result->environment);
    rs_text_addf(out, "%-*s %10s %9s %9s %6s %9s %8s %11s\n", width, "case", "median ms", "min", "max", "steps",
                 "images/s", "TFLOP/s", "memory MiB");
    for (size_t i = 0; i < result->n_cases; i++) {
        const rs_case *c = &result->cases[i];
        rs_text_addf(out, "%-*s", width, c->name);
        if (c->error) {
            rs_text_addf(out, "  failed: %s", c->error);
        } else {
            write_figures(out, c);
        }
        rs_text_add_char(out, '\n');
    }
}
