#include "model/host.h"

static rn_array array_of(const rn_graph *graph, rn_id id, char *arena) {
    if (!id) return (rn_array){0};
    const rn_tensor *tensor = &graph->tensors[id];
    return (rn_array){.data = arena ? arena + tensor->offset : NULL,
                      .dtype = tensor->dtype,
                      .shape = tensor->shape,
                      .count = rn_shape_count(tensor->shape)};
}

void rn_host_node_init(rn_host_node *host, const rn_graph *graph, const rn_node *node, void *arena) {
    host->graph = graph;
    host->node = node;
    for (int role = 0; role < RN_ROLE_COUNT; role++) {
        host->in.all[role] = array_of(graph, node->in.all[role], arena);
        host->out.all[role] = array_of(graph, node->out.all[role], arena);
    }
}
