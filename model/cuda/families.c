#include "model/cuda/kernel.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

extern const rn_family rn_batch_norm_family, rn_cublas_family, rn_cudnn_family, rn_elementwise_family, rn_fold_family,
    rn_hopper_conv_family, rn_hopper_junction_family, rn_hopper_stem_family, rn_hopper_stem_wgrad_family,
    rn_hopper_wgrad_family, rn_loss_family, rn_pool_family, rn_sgd_family, rn_space_to_depth_family;

const rn_family *const rn_families[] = {
    &rn_batch_norm_family,
    &rn_elementwise_family,
    &rn_fold_family,
    &rn_loss_family,
    &rn_pool_family,
    &rn_sgd_family,
    &rn_space_to_depth_family,
    &rn_hopper_stem_family,
    &rn_hopper_conv_family,
    &rn_hopper_junction_family,
    &rn_hopper_stem_wgrad_family,
    &rn_hopper_wgrad_family,
    &rn_cublas_family,
    &rn_cudnn_family,
};
const int rn_family_count = RS_COUNT(rn_families);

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

rs_status rn_kernel_build(rn_kernel *kernel, const rn_candidate *candidate, const rn_task *task, rs_error *err) {
    *kernel = (rn_kernel){.candidate = *candidate};
    const rn_family *family = rn_families[candidate->family];
    rs_status status = family->build ? family->build(kernel, task, err) : RS_OK;
    if (status != RS_OK) rs_error_prefix(err, "%s (%s)", task->node->layer, candidate->name);
    return status;
}

rs_status rn_kernel_launch(const rn_kernel *kernel, const rn_task *task, const rn_queue *queue, rs_error *err) {
    if (kernel->candidate.joined) return RS_OK;
    rs_status status = rn_families[kernel->candidate.family]->launch(kernel, task, queue, err);
    if (status != RS_OK)
        rs_error_prefix(err, "%s %s (%s)", task->node->layer, rn_op_name(task->node->op), kernel->candidate.name);
    return status;
}

void rn_kernel_release(rn_kernel *kernel) {
    if (kernel->state) rn_families[kernel->candidate.family]->release(kernel->state);
    kernel->state = NULL;
}

void rn_handles_close(rn_handles *handles) {
    for (int i = 0; i < rn_family_count; i++)
        if (rn_families[i]->close) rn_families[i]->close(handles);
}
