/* What the CPU kernels' files share. */
#pragma once

#include "model/cpu/kernels.h"

typedef struct {
    size_t first, count;
} rn_range;

/* One of `parts` nearly equal parts of `total`. */
static inline rn_range rn_part(size_t total, size_t parts, size_t index) {
    size_t first = total * index / parts;
    return (rn_range){first, total * (index + 1) / parts - first};
}

/* At most `most` items from `first` on, ending by `end`. */
static inline rn_range rn_chunk(size_t first, size_t most, size_t end) {
    return (rn_range){first, end - first < most ? end - first : most};
}

typedef void rn_cpu_op(const rn_host_node *host, const rn_cpu_workspace *workspace);

rn_cpu_op rn_cpu_conv, rn_cpu_conv_dgrad, rn_cpu_conv_wgrad;
rn_cpu_op rn_cpu_bn, rn_cpu_bn_grad, rn_cpu_bn_frozen;
rn_cpu_op rn_cpu_max_pool, rn_cpu_max_pool_grad;
rn_cpu_op rn_cpu_add, rn_cpu_relu, rn_cpu_relu_grad, rn_cpu_sgd, rn_cpu_convert;

/* The workspace that a convolution or a batch norm needs, forward or backward. */
size_t rn_cpu_conv_bytes(const rn_graph *graph, const rn_node *node, int threads);
size_t rn_cpu_bn_bytes(int channels, int threads);
