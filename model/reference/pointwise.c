/* Ops on one element at a time. */
#include "model/reference/ops.h"

void rn_reference_add(const rn_host_node *host) {
#pragma omp parallel for
    for (size_t i = 0; i < host->out.y.count; i++)
        rn_put(&host->out.y, i, (double)host->in.x.values[i] + host->in.z.values[i], 0);
}

void rn_reference_relu(const rn_host_node *host) {
#pragma omp parallel for
    for (size_t i = 0; i < host->out.y.count; i++) rn_put(&host->out.y, i, rn_relu(host->in.x.values[i]), 0);
}

void rn_reference_relu_grad(const rn_host_node *host) {
#pragma omp parallel for
    for (size_t i = 0; i < host->out.dx.count; i++)
        rn_put(&host->out.dx, i, host->in.y.values[i] > 0 ? host->in.dy.values[i] : 0, 0);
}

static void copy(const rn_array *out, const rn_array *in) {
#pragma omp parallel for
    for (size_t i = 0; i < out->count; i++) rn_put(out, i, in->values[i], 0);
}

void rn_reference_convert(const rn_host_node *host) { copy(&host->out.y, &host->in.x); }

void rn_reference_collective(const rn_host_node *host) {
    copy(&host->out.x, &host->in.x);
    copy(&host->out.z, &host->in.z);
}

/* A weight's slack is that of its change alone, or it would pass a step that changed nothing. */
void rn_reference_sgd(const rn_host_node *host) {
    const rn_node *node = host->node;
#pragma omp parallel for
    for (size_t i = 0; i < host->out.w.count; i++) {
        double old = (double)node->momentum * host->in.velocity.values[i];
        double fresh = (double)node->scale * host->in.dw.values[i];
        double terms = fabs(old) + fabs(fresh), w = host->in.w.values[i] - node->lr * (old + fresh);
        rn_put(&host->out.velocity, i, old + fresh, terms);
        rn_put(&host->out.w, i, w, node->lr * terms);
        if (host->out.y.values) rn_put(&host->out.y, i, w, node->lr * terms);
    }
}
