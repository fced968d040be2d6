#include "model/cuda/problem.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/random.h"

__attribute__((format(printf, 2, 3))) static void append(rn_problem_name *name, const char *format, ...) {
    size_t used = strlen(name->text), room = sizeof name->text - used;
    va_list args;
    va_start(args, format);
    int length = vsnprintf(name->text + used, room, format, args);
    va_end(args);
    RS_ASSERT((size_t)length < room);
}

static void append_shape(rn_problem_name *name, rn_shape shape) {
    if (shape.n) append(name, "_%dx%dx%dx%d", shape.n, shape.h, shape.w, shape.c);
}

static unsigned roles_of(const rn_operands *operands) {
    unsigned roles = 0;
    for (int role = 0; role < RN_ROLE_COUNT; role++) roles |= (operands->all[role] != 0) << role;
    return roles;
}

/* Whether an output overwrites an input of another role. */
static bool works_in_place(const rn_node *node) {
    for (int role = 0; role < RN_ROLE_COUNT; role++)
        if (node->out.all[role] != node->in.all[role] && rn_operands_have(&node->in, node->out.all[role])) return true;
    return false;
}

static void append_node(rn_problem_name *name, const rn_graph *graph, const rn_node *node) {
    unsigned inputs = roles_of(&node->in);
    append(name, "%s_%s", rn_op_name(node->op), rn_precision_name(graph->precision));
    if (rn_op_is_conv(node->op)) {
        rn_conv_shapes conv = rn_node_conv_shapes(graph, node);
        append_shape(name, conv.x);
        append_shape(name, conv.w);
    } else {
        append_shape(name, graph->tensors[node->in.all[__builtin_ctz(inputs)]].shape);
    }
    append_shape(name, graph->tensors[node->in.px].shape);
    append_shape(name, graph->tensors[node->in.dz].shape);
    append(name, "_s%dp%d_%x-%x%s%s%s", node->stride, node->pad, inputs, roles_of(&node->out),
           node->relu ? "_relu" : "", node->pool ? "_pool" : "", works_in_place(node) ? "_inplace" : "");
}

/* A group of more than two has its first and last node by name, and all of them in a hash. */
rn_problem_name rn_problem_of(const rn_task *task) {
    rn_problem_name name = {""};
    append_node(&name, task->graph, task->group ? task->group : task->node);
    if (!task->group) return name;
    append(&name, "+");
    append_node(&name, task->graph, &task->group[task->group_size - 1]);
    if (task->group_size == 2) return name;
    uint64_t hash = 0;
    for (int i = 0; i < task->group_size; i++) {
        rn_problem_name own = {""};
        append_node(&own, task->graph, &task->group[i]);
        hash = rs_hash_bytes(hash, own.text, strlen(own.text));
    }
    append(&name, "_%016" PRIx64, hash);
    return name;
}
