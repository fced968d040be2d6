#include "model/model.h"

rs_status rn_model_compile(rn_graph **out, const rn_model_config *config, rs_error *err) {
    RS_ASSERT(!(config->train && config->host_to_host));
    if (config->batch < 1 || config->batch > RN_MAX_BATCH)
        return rs_fail(err, RS_INVALID, "the batch is %d; use 1 to %d", config->batch, RN_MAX_BATCH);
    rn_net_config network = {.net = rn_model_net(config),
                             .classes = rn_model_classes(config),
                             .batch = config->batch,
                             .height = config->height,
                             .width = config->width,
                             .precision = config->precision,
                             .train = config->train,
                             .host_to_host = config->host_to_host};
    rn_compile_options options = {.target = config->target,
                                  .no_fusion = config->no_fusion,
                                  .train = config->train,
                                  .lr = config->lr,
                                  .momentum = config->momentum,
                                  .sharing = config->sharing};
    rn_graph *graph;
    RS_TRY(rn_net_build(&graph, &network, err));
    rs_status status = rn_compile(graph, &options, err);
    if (status != RS_OK) {
        rn_graph_destroy(graph);
        return status;
    }
    *out = graph;
    return RS_OK;
}
