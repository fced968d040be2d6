#include "model/cuda/kernel.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/random.h"

const rn_node *rn_site_node(const rn_site *site, int index) {
    const rn_graph *graph = site->graph;
    return index < graph->step.count ? &graph->step.nodes[index] : &graph->setup.nodes[index - graph->step.count];
}

rn_group rn_site_group_of(const rn_site *site, int index) { return rn_nodes_group_of(&site->graph->step, index); }

rn_task rn_task_for(const rn_site *site, int index, bool fused) {
    rn_task task = {.site = site, .graph = site->graph, .gpu = site->gpu, .node = rn_site_node(site, index)};
    if (!fused) return task;
    rn_group group = rn_site_group_of(site, index);
    task.group_size = group.count;
    task.group = rn_site_node(site, group.first);
    return task;
}

void *rn_task_data(const rn_task *task, rn_id id) {
    if (!id) return NULL;
    size_t offset = task->graph->tensors[id].offset, on_device = rn_graph_device_bytes(task->graph);
    return offset < on_device ? task->site->arena + offset : task->site->pinned + (offset - on_device);
}

bool rn_task_suits_libraries(const rn_task *task) {
    return rn_op_is_conv(task->node->op) && !rn_node_is_merged(task->node) && !task->group;
}

rn_operands rn_early_operands(const rn_node *node) {
    const rn_operands *in = &node->in;
    switch (node->op) {
    case RN_CONV:
    case RN_CONV_DGRAD:
    case RN_BN:
        return (rn_operands){.w = in->w, .b = in->b, .pw = in->pw, .pb = in->pb, .mean = in->mean, .var = in->var};
    case RN_BN_GRAD:
        return (rn_operands){.x = in->x, .w = in->w, .stats = in->stats, .mask = in->mask, .picked = in->picked};
    default: return (rn_operands){0};
    }
}

rn_candidate *rn_offer(rn_offers *offers, const char *format, ...) {
    rn_candidate candidate = {0};
    va_list args;
    va_start(args, format);
    vsnprintf(candidate.name, sizeof candidate.name, format, args);
    va_end(args);
    for (int i = 0; i < offers->count; i++)
        if (!strcmp(offers->items[i].name, candidate.name)) return NULL;
    if (offers->count == RN_MAX_OFFERS) return NULL;
    offers->items[offers->count] = candidate;
    return &offers->items[offers->count++];
}

rs_status rn_family_offer(rn_offers *offers, int family, const rn_task *task, const rn_candidate *before,
                          rs_error *err) {
    const rn_family *self = task->site->families[family];
    if (self->library_hash && !rn_task_suits_libraries(task)) return RS_OK;
    int first = offers->count;
    if (task->group && self->offer_fused) self->offer_fused(offers, task, before);
    if (!task->group && self->offer) RS_TRY(self->offer(offers, task, err));
    for (int i = first; i < offers->count; i++) {
        offers->items[i].family = family;
        offers->items[i].fused = task->group;
    }
    return RS_OK;
}

rs_status rn_candidate_footprint(rn_footprint *out, const rn_candidate *candidate, const rn_task *task, rs_error *err) {
    const rn_family *family = task->site->families[candidate->family];
    uint64_t library = family->library_hash ? family->library_hash() : 0;
    *out = (rn_footprint){.fingerprint = rs_hash_bytes(library, candidate->settings, sizeof candidate->settings)};
    if (family->library_hash) return RS_OK;
    return rn_kernel_launch(&(rn_kernel){.candidate = *candidate}, task, &(rn_queue){.dry_run = out}, err);
}

rs_status rn_kernel_build(rn_kernel *kernel, const rn_candidate *candidate, const rn_task *task, rs_error *err) {
    *kernel = (rn_kernel){.candidate = *candidate};
    const rn_family *family = task->site->families[candidate->family];
    rs_status status = family->build ? family->build(kernel, task, err) : RS_OK;
    if (status != RS_OK) rs_error_prefix(err, "%s (%s)", task->node->layer, candidate->name);
    return status;
}

rs_status rn_kernel_launch(const rn_kernel *kernel, const rn_task *task, const rn_queue *queue, rs_error *err) {
    rs_status status = task->site->families[kernel->candidate.family]->launch(kernel, task, queue, err);
    if (status != RS_OK)
        rs_error_prefix(err, "%s %s (%s)", task->node->layer, rn_op_name(task->node->op), kernel->candidate.name);
    return status;
}

void rn_kernel_release(rn_kernel *kernel, const rn_site *site) {
    if (kernel->state) site->families[kernel->candidate.family]->release(kernel->state);
    kernel->state = NULL;
}
