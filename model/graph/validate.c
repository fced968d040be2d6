#include "model/graph/validate.h"

#include <stdlib.h>

#include "model/graph/node.h"

static rs_status check_roles(const rn_graph *graph, const rn_operands *given, const rn_operands *rules,
                             const char *side, rs_error *err) {
    for (int role = 0; role < RN_ROLE_COUNT; role++) {
        rn_id id = given->all[role];
        if (id < 0 || id >= graph->n_tensors)
            return rs_fail(err, RS_INVALID, "its %s %s is no tensor", side, rn_role_name(role));
        if (id ? !rules->all[role] : rules->all[role] == RN_REQUIRED)
            return rs_fail(err, RS_INVALID, "it %s have the %s %s", id ? "cannot" : "must", side, rn_role_name(role));
    }
    return RS_OK;
}

static rs_status check_conv(const rn_graph *graph, const rn_node *node, rs_error *err) {
    rn_conv_shapes s = rn_node_conv_shapes(graph, node);
    bool fits = node->stride > 0 && s.x.n == s.y.n && s.x.c == s.w.c && s.w.n == s.y.c &&
                s.y.h == (s.x.h + 2 * node->pad - s.w.h) / node->stride + 1 &&
                s.y.w == (s.x.w + 2 * node->pad - s.w.w) / node->stride + 1;
    return fits ? RS_OK : rs_fail(err, RS_INVALID, "its input, filter and output do not fit together");
}

/* Writing a view counts as writing its parent. */
static rs_status follow_writes(bool *written, const rn_graph *graph, const rn_node *node, rs_error *err) {
    for (int role = 0; role < RN_ROLE_COUNT; role++) {
        rn_id id = node->in.all[role];
        const rn_tensor *tensor = &graph->tensors[id];
        bool lasts = tensor->storage != RN_SCRATCH && tensor->storage != RN_RESULT;
        if (id && !lasts && !written[id]) return rs_fail(err, RS_INVALID, "nothing has written %s", tensor->name);
    }
    for (int role = 0; role < RN_ROLE_COUNT; role++) {
        rn_id id = node->out.all[role];
        written[id] = written[graph->tensors[id].parent] = true;
    }
    return RS_OK;
}

static rs_status check_node(bool *written, const rn_graph *graph, const rn_nodes *list, int index, rs_error *err) {
    const rn_node *node = &list->nodes[index];
    RS_TRY(check_roles(graph, &node->in, &rn_ops[node->op].in, "input", err));
    RS_TRY(check_roles(graph, &node->out, &rn_ops[node->op].out, "output", err));
    if (rn_op_is_conv(node->op)) RS_TRY(check_conv(graph, node, err));
    rn_group group = rn_nodes_group_of(list, index);
    if (group.count > 1 && (rn_op_is_collective(node->op) || node->stream != list->nodes[group.first].stream))
        return rs_fail(err, RS_INVALID, "it cannot be in one group with %s", list->nodes[group.first].layer);
    return follow_writes(written, graph, node, err);
}

static rs_status check_list(const rn_graph *graph, const rn_nodes *list, rs_error *err) {
    bool *written = calloc(graph->n_tensors, sizeof *written);
    if (!written) return rs_fail_memory(err);
    rs_status status = RS_OK;
    for (int i = 0; i < list->count && status == RS_OK; i++) {
        status = check_node(written, graph, list, i, err);
        if (status != RS_OK) rs_error_prefix(err, "%s %s", list->nodes[i].layer, rn_op_name(list->nodes[i].op));
    }
    free(written);
    return status;
}

rs_status rn_graph_validate(const rn_graph *graph, rs_error *err) {
    RS_TRY(check_list(graph, &graph->setup, err));
    return check_list(graph, &graph->step, err);
}
