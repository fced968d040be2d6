/* The CPU's fp32 kernels. All threads are OpenMP's: each calls a single-threaded OpenBLAS on a tile of its own.
 * Work is split by shape and thread count alone, so every run gives the same bits. */
#pragma once

#include "base/error.h"
#include "model/host.h"

typedef struct {
    int threads;
    void *data;
    size_t bytes;
} rn_cpu_workspace;

/* As many as OpenMP offers: OMP_NUM_THREADS, or the cores that this process may use. */
int rn_cpu_threads(void);

/* Room for any node of `graph`. Free it even after a failure. */
rs_status rn_cpu_workspace_init(rn_cpu_workspace *workspace, const rn_graph *graph, rs_error *err);
void rn_cpu_workspace_free(rn_cpu_workspace *workspace);

/* Runs any node but a collective or a merged convolution, without allocating. Operands are float32, but for those of
 * RN_CONVERT and the dw and y of RN_SGD, which have their tensors' types. An operand that is both input and output must
 * be in one place. */
void rn_cpu_run(const rn_host_node *host, const rn_cpu_workspace *workspace);

const char *rn_cpu_kernel_name(rn_op op);
