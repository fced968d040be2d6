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

static void write_throttle(rs_text *out, const json_t *health) {
    const char *throttle = rs_json_get_string(health, "throttled");
    if (throttle) rs_text_addf(out, "  throttled: %s", throttle);
}

static void write_figures(rs_text *out, const rs_case *c) {
    static const char *const times[] = {"p50_ms", "p90_ms", "p99_ms", "min_ms", "max_ms"};
    for (size_t i = 0; i < RS_COUNT(times); i++) rs_text_addf(out, " %9.3f", rs_json_get_number(c->metrics, times[i]));
    rs_text_addf(out, " %7.0f %9.1f %8.2f %11.0f", rs_json_get_number(c->metrics, "steps"),
                 rs_json_get_number(c->metrics, "images_per_s"), rs_json_get_number(c->metrics, "tflops"),
                 c->memory_bytes / (1 << 20));
    double exposed_ms = rs_json_get_number(c->metrics, "exposed_communication_ms");
    if (!isnan(exposed_ms)) rs_text_addf(out, "  %.3f ms of exposed communication", exposed_ms);
    write_throttle(out, c->health);
    if (json_is_true(json_object_get(c->settings, "shared_gpu"))) {
        rs_text_add(out, "  shared GPU");
    } else if (rs_json_get_number(c->health, "other_processes") > 0) {
        rs_text_add(out, "  another process is on the GPU");
    }
}

static void write_timeline(rs_text *out, const rs_case *c) {
    const json_t *timeline = json_object_get(c->health, "timeline");
    if (!timeline || c->error) return;
    bool on_gpu = json_object_get(c->health, "sm_mhz");
    rs_text_addf(out, "\n%s over time\n%9s %8s %9s %8s%s\n", c->name, "until s", "steps", "p50 ms", "change",
                 on_gpu ? "  SM MHz  temp C  power W" : "");
    double first_ms = rs_json_get_number(json_array_get(timeline, 0), "p50_ms");
    for (size_t i = 0; i < json_array_size(timeline); i++) {
        const json_t *row = json_array_get(timeline, i);
        double ms = rs_json_get_number(row, "p50_ms");
        rs_text_addf(out, "%9.1f %8.0f %9.3f %+7.1f%%", rs_json_get_number(row, "end_s"),
                     rs_json_get_number(row, "steps"), ms, 100 * (ms / first_ms - 1));
        if (on_gpu)
            rs_text_addf(out, " %7.0f %7.0f %8.0f", rs_json_get_number(row, "sm_mhz"),
                         rs_json_get_number(row, "temperature_c"), rs_json_get_number(row, "power_w"));
        write_throttle(out, row);
        rs_text_add_char(out, '\n');
    }
}

void rn_write_table(rs_text *out, const rs_result *result) {
    int width = (int)strlen("case");
    for (size_t i = 0; i < result->n_cases; i++) width = (int)fmax(width, (double)strlen(result->cases[i].name));
    rn_write_hardware(out, result->environment);
    rs_text_addf(out, "%-*s %9s %9s %9s %9s %9s %7s %9s %8s %11s\n", width, "case", "p50 ms", "p90", "p99", "min",
                 "max", "steps", "images/s", "TFLOP/s", "memory MiB");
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
    for (size_t i = 0; i < result->n_cases; i++) write_timeline(out, &result->cases[i]);
}
