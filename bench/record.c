#include "bench/record.h"

#include "bench/parts.h"

static rs_status record_sharing(rs_case *result, const rn_session *session, rs_error *err) {
    const rn_sharing *sharing = &session->sharing;
    json_t *method = json_pack("{sI ss sb ss}", "bucket_bytes", (json_int_t)sharing->bucket_bytes, "gradients",
                               sharing->bf16_gradients ? "bf16" : "fp32", "broadcast_buffers", !sharing->local_buffers,
                               "disable_async_collectives", rn_call_set_describe(session->synchronous).text);
    if (json_object_update_new(result->method, method)) return rs_fail_memory(err);
    return session->job->shared_gpu ? rs_json_put(&result->settings, "shared_gpu", json_true(), err) : RS_OK;
}

rs_status rn_record_settings(rs_case *result, const rn_session *session, const rn_model_config *config, rs_error *err) {
    const rn_session_options *options = &session->options;
    result->settings =
        json_pack("{ss ss s[iiii] ss si}", "model", rn_model_net(config)->name, "workload", rn_model_workload(config),
                  "input_shape", config->batch, 3, config->height, config->width, "precision",
                  rn_precision_name(config->precision), "world", config->sharing.world);
    result->method = json_pack("{ss sb sb}", "kernels", options->kernels == RN_KERNELS_LIBRARY ? "library" : "best",
                               "fusion", !options->no_fusion, "deterministic", options->deterministic);
    if (!result->settings || !result->method) return rs_fail_memory(err);
    return session->job ? record_sharing(result, session, err) : RS_OK;
}

rs_status rn_record_plan(rs_case *result, const rn_plan *plan, const rn_model_config *config, rs_error *err) {
    result->memory_bytes = (double)plan->memory_bytes;
    double flops = 0, step_s = rs_json_get_number(result->metrics, "mean_ms") / 1e3;
    for (int i = 0; i < plan->graph->step.count; i++) {
        const rn_node *node = &plan->graph->step.nodes[i];
        flops += rn_node_flops(plan->graph, node);
        rn_part part = rn_part_of(node);
        char key[2 * sizeof part.name];
        snprintf(key, sizeof key, "%s %s", part.name, part.phase);
        const char *kernel = plan->backend->kernel_name(plan, i);
        RS_TRY(rs_json_put(&result->kernels, config->train ? key : part.name, rs_json_string(kernel), err));
    }
    RS_TRY(rs_json_put(&result->metrics, "images_per_s", rs_json_number(config->batch * config->sharing.world / step_s),
                       err));
    return rs_json_put(&result->metrics, "tflops", rs_json_number(flops / step_s / 1e12), err);
}
