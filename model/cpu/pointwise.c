/* Ops on one element at a time. */
#include "model/cpu/ops.h"

/* Values of another type pass through a buffer of this many floats. */
enum { BLOCK = 1024 };

void rn_cpu_add(const rn_host_node *host, const rn_cpu_workspace *workspace) {
    const float *x = host->in.x.values, *z = host->in.z.values;
    float *y = host->out.y.values;
#pragma omp parallel for simd num_threads(workspace->threads)
    for (size_t i = 0; i < host->out.y.count; i++) y[i] = x[i] + z[i];
}

void rn_cpu_relu(const rn_host_node *host, const rn_cpu_workspace *workspace) {
    const float *x = host->in.x.values;
    float *y = host->out.y.values;
#pragma omp parallel for simd num_threads(workspace->threads)
    for (size_t i = 0; i < host->out.y.count; i++) y[i] = rn_relu(x[i]);
}

void rn_cpu_relu_grad(const rn_host_node *host, const rn_cpu_workspace *workspace) {
    const float *dy = host->in.dy.values, *y = host->in.y.values;
    float *dx = host->out.dx.values;
#pragma omp parallel for simd num_threads(workspace->threads)
    for (size_t i = 0; i < host->out.dx.count; i++) {
        float value = dy[i];
        dx[i] = y[i] > 0 ? value : 0;
    }
}

static void load(float *block, const rn_array *in, rn_range some) {
    rn_to_float(block, in->bytes + some.first * rn_dtype_bytes(in->dtype), in->dtype, some.count);
}

static void store(const rn_array *out, const float *block, rn_range some) {
    rn_from_float(out->bytes + some.first * rn_dtype_bytes(out->dtype), out->dtype, block, some.count);
}

void rn_cpu_convert(const rn_host_node *host, const rn_cpu_workspace *workspace) {
#pragma omp parallel for num_threads(workspace->threads)
    for (size_t first = 0; first < host->in.x.count; first += BLOCK) {
        rn_range some = rn_chunk(first, BLOCK, host->in.x.count);
        float block[BLOCK];
        load(block, &host->in.x, some);
        store(&host->out.y, block, some);
    }
}

void rn_cpu_sgd(const rn_host_node *host, const rn_cpu_workspace *workspace) {
    float scale = host->node->scale, lr = host->node->lr, momentum = host->node->momentum;
#pragma omp parallel for num_threads(workspace->threads) firstprivate(scale, lr, momentum)
    for (size_t first = 0; first < host->out.w.count; first += BLOCK) {
        rn_range some = rn_chunk(first, BLOCK, host->out.w.count);
        float dw[BLOCK], *w = host->out.w.values + first, *velocity = host->out.velocity.values + first;
        load(dw, &host->in.dw, some);
        for (size_t i = 0; i < some.count; i++) {
            velocity[i] = momentum * velocity[i] + scale * dw[i];
            w[i] -= lr * velocity[i];
        }
        if (host->out.y.data) store(&host->out.y, w, some);
    }
}
