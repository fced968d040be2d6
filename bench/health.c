#include "bench/health.h"

#include "base/host.h"
#include "base/json.h"

json_t *rn_health_read(const rn_session *session) {
    if (!session->gpu.handle) return NULL;
    rs_gpu_status status;
    rs_gpu_read(&status, &session->gpu);
    bool others_are_ranks = session->job && session->job->shared_gpu;
    return rs_host_health(&session->gpu, &status, others_are_ranks ? 0 : rs_gpu_count_strangers(&status));
}

rs_status rn_health_merge(json_t **health, json_t *reading, rs_error *err) {
    bool keeps_figures = json_object_get(*health, "throttled") && !json_object_get(reading, "throttled");
    const char *key;
    json_t *value;
    json_object_foreach(reading, key, value) {
        if (!keeps_figures || !json_object_get(*health, key)) RS_TRY(rs_json_put(health, key, json_incref(value), err));
    }
    return RS_OK;
}
