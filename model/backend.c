#include "model/backend.h"

#include <stdlib.h>

void rn_plan_destroy(rn_plan *plan) {
    if (plan) plan->backend->destroy(plan);
}

static bool is_narrow(const rn_tensor *tensor) { return tensor->dtype == RN_BF16 || tensor->dtype == RN_F16; }

rs_status rn_plan_write(rn_plan *plan, rn_id id, const void *host, rs_error *err) {
    const rn_tensor *tensor = &plan->graph->tensors[id];
    size_t bytes = rn_tensor_bytes(tensor);
    if (!is_narrow(tensor)) return plan->backend->write(plan, tensor->offset, host, bytes, err);
    void *narrow = malloc(bytes);
    if (!narrow) return rs_fail_memory(err);
    rn_from_float(narrow, tensor->dtype, host, rn_shape_count(tensor->shape));
    rs_status status = plan->backend->write(plan, tensor->offset, narrow, bytes, err);
    free(narrow);
    return status;
}

rs_status rn_plan_read(void *host, rn_plan *plan, rn_id id, rs_error *err) {
    const rn_tensor *tensor = &plan->graph->tensors[id];
    size_t bytes = rn_tensor_bytes(tensor);
    if (!is_narrow(tensor)) return plan->backend->read(host, plan, tensor->offset, bytes, err);
    void *narrow = malloc(bytes);
    if (!narrow) return rs_fail_memory(err);
    rs_status status = plan->backend->read(narrow, plan, tensor->offset, bytes, err);
    if (status == RS_OK) rn_to_float(host, narrow, tensor->dtype, rn_shape_count(tensor->shape));
    free(narrow);
    return status;
}
