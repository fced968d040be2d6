#include "model/graph/graph.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

rs_status rn_graph_create(rn_graph **out, const char *name, rn_precision precision, rs_error *err) {
    rn_graph *graph = malloc(sizeof *graph);
    rn_tensor *none = calloc(1, sizeof *none);
    if (!graph || !none) {
        free(graph);
        free(none);
        return rs_fail_memory(err);
    }
    *graph = (rn_graph){.name = name, .precision = precision, .tensors = none, .n_tensors = 1, .tensor_capacity = 1};
    *out = graph;
    return RS_OK;
}

static void free_nodes(rn_nodes *list) {
    free(list->nodes);
    free(list->groups);
}

void rn_graph_destroy(rn_graph *graph) {
    if (!graph) return;
    free_nodes(&graph->setup);
    free_nodes(&graph->step);
    free(graph->tensors);
    free(graph);
}

static bool reserve_nodes(rn_nodes *list, int more) {
    int wanted = list->count + more;
    if (wanted <= list->capacity) return true;
    rn_node *nodes = reallocarray(list->nodes, wanted, sizeof *nodes);
    if (!nodes) return false;
    list->nodes = nodes;
    rn_group *groups = reallocarray(list->groups, wanted, sizeof *groups);
    if (!groups) return false;
    list->groups = groups;
    list->capacity = wanted;
    return true;
}

static bool reserve_tensors(rn_graph *graph, int more) {
    int wanted = graph->n_tensors + more;
    if (wanted <= graph->tensor_capacity) return true;
    rn_tensor *tensors = reallocarray(graph->tensors, wanted, sizeof *tensors);
    if (!tensors) return false;
    graph->tensors = tensors;
    graph->tensor_capacity = wanted;
    return true;
}

rs_status rn_graph_reserve(rn_graph *graph, int more, rs_error *err) {
    bool reserved =
        reserve_tensors(graph, more) && reserve_nodes(&graph->setup, more) && reserve_nodes(&graph->step, more);
    return reserved ? RS_OK : rs_fail_memory(err);
}

rn_id rn_graph_add_tensor(rn_graph *graph, rn_storage storage, rn_dtype dtype, rn_shape shape, const char *format,
                          ...) {
    RS_ASSERT(graph->n_tensors < graph->tensor_capacity);
    rn_tensor tensor = {.storage = storage, .dtype = dtype, .shape = shape};
    va_list args;
    va_start(args, format);
    int length = vsnprintf(tensor.name, sizeof tensor.name, format, args);
    va_end(args);
    RS_ASSERT(length < RN_NAME_BYTES);
    graph->tensors[graph->n_tensors] = tensor;
    return graph->n_tensors++;
}

rn_id rn_graph_find(const rn_graph *graph, const char *name) {
    for (rn_id id = 1; id < graph->n_tensors; id++)
        if (!strcmp(graph->tensors[id].name, name)) return id;
    return 0;
}

static void shift_groups(rn_nodes *list, int position, int distance) {
    for (int i = 0; i < list->n_groups; i++)
        if (list->groups[i].first >= position) list->groups[i].first += distance;
}

rn_node *rn_nodes_insert(rn_nodes *list, int position, const char *layer, rn_node node) {
    RS_ASSERT(list->count < list->capacity);
    RS_ASSERT(rn_nodes_group_of(list, position).first == position);
    int length = snprintf(node.layer, sizeof node.layer, "%s", layer);
    RS_ASSERT(length < RN_NAME_BYTES);
    shift_groups(list, position, 1);
    rn_node *slot = &list->nodes[position];
    memmove(slot + 1, slot, (size_t)(list->count++ - position) * sizeof *slot);
    *slot = node;
    return slot;
}

rn_node *rn_nodes_append(rn_nodes *list, const char *layer, rn_node node) {
    return rn_nodes_insert(list, list->count, layer, node);
}

void rn_nodes_remove(rn_nodes *list, int position) {
    RS_ASSERT(rn_nodes_group_of(list, position).count == 1);
    shift_groups(list, position, -1);
    rn_node *slot = &list->nodes[position];
    memmove(slot, slot + 1, (size_t)(--list->count - position) * sizeof *slot);
}

void rn_nodes_add_group(rn_nodes *list, rn_group group) {
    const rn_group *last = list->n_groups ? &list->groups[list->n_groups - 1] : &(rn_group){0};
    RS_ASSERT(group.count > 1 && group.first >= last->first + last->count && group.first + group.count <= list->count);
    list->groups[list->n_groups++] = group;
}

rn_group rn_nodes_group_of(const rn_nodes *list, int index) {
    for (int i = 0; i < list->n_groups && list->groups[i].first <= index; i++)
        if (index < list->groups[i].first + list->groups[i].count) return list->groups[i];
    return (rn_group){.first = index, .count = 1};
}
