/* Stands in for the CUDA back end in a build without it. */
#include "model/cuda/plan.h"

static rs_status refuse(rs_error *err) {
    return rs_fail(err, RS_UNSUPPORTED,
                   "this rn50 was built without CUDA; install CUDA 12 or 13 with cuDNN 9, and build it again");
}

static rs_status describe(rn_device_info *info, json_t *environment, int device, rs_error *err) {
    (void)environment, (void)device;
    *info = (rn_device_info){0};
    return refuse(err);
}

rs_status rn_cuda_plan_create(rn_plan **out, const rn_graph *graph, const rn_plan_options *options, rn_chooser *choose,
                              void *context, bool may_persist, rs_error *err) {
    (void)out, (void)graph, (void)options, (void)choose, (void)context, (void)may_persist;
    return refuse(err);
}

static rs_status prepare(rn_plan **out, const rn_graph *graph, const rn_plan_options *options, rs_error *err) {
    return rn_cuda_plan_create(out, graph, options, NULL, NULL, false, err);
}

const rn_backend rn_cuda_backend = {.name = "cuda", .describe = describe, .prepare = prepare};
