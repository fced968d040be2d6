#include "model/compile/compile.h"

#include "model/compile/passes.h"
#include "model/graph/validate.h"

/* No pass adds more tensors or nodes than this for each node of the step. */
enum { GROWTH = 8 };

static rs_status lower(rn_graph *graph, const rn_compile_options *options, rs_error *err) {
    (void)err;
    if (options->target) options->target->lower(graph);
    return RS_OK;
}

static const struct {
    const char *name;
    rn_pass *run;
} passes[] = {
    {"fusion", rn_fuse},
    {"casting", rn_cast_filters},
    {"the backward pass", rn_add_backward},
    {"lowering", lower},
    {"packing", rn_pack_images},
    {"the update", rn_add_update},
    {"planning memory", rn_plan_memory},
    {"ordering streams", rn_order_streams},
};

static rs_status validate(const rn_graph *graph, const char *after, rs_error *err) {
    rs_status status = rn_graph_validate(graph, err);
    if (status == RS_INVALID) rs_error_prefix(err, "the graph of %s is wrong after %s", graph->name, after);
    return status;
}

rs_status rn_compile(rn_graph *graph, const rn_compile_options *options, rs_error *err) {
    rn_compile_options own = *options;
    if (own.no_fusion) own.target = NULL;
    RS_TRY(validate(graph, "building it", err));
    for (size_t i = 0; i < RS_COUNT(passes); i++) {
        RS_TRY(rn_graph_reserve(graph, GROWTH * (graph->step.count + 1), err));
        RS_TRY(passes[i].run(graph, &own, err));
        RS_TRY(validate(graph, passes[i].name, err));
    }
    return RS_OK;
}
