#include <cblas.h>
#include <omp.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "model/cpu/ops.h"
#include "model/reference/reference.h"

/* OpenBLAS keeps a buffer for each caller, and distributions build it for this many. */
enum { MAX_THREADS = 64 };
/* The address space that a thread takes in its first step: that buffer, a stack, and an arena of malloc. */
enum { THREAD_MIB = 128 + 8 + 64 };

/* Ops that are absent here take too little of a step to be worth a second version: they run the reference. */
static const struct {
    rn_cpu_op *run;
    const char *name;
} kernels[RN_OP_COUNT] = {
    [RN_CONV] = {rn_cpu_conv, "openblas:conv"},
    [RN_CONV_DGRAD] = {rn_cpu_conv_dgrad, "openblas:dgrad"},
    [RN_CONV_WGRAD] = {rn_cpu_conv_wgrad, "openblas:wgrad"},
    [RN_BN] = {rn_cpu_bn, "rn50:bn"},
    [RN_BN_GRAD] = {rn_cpu_bn_grad, "rn50:bn_grad"},
    [RN_BN_FROZEN] = {rn_cpu_bn_frozen, "rn50:bn_frozen"},
    [RN_ADD] = {rn_cpu_add, "rn50:add"},
    [RN_RELU] = {rn_cpu_relu, "rn50:relu"},
    [RN_RELU_GRAD] = {rn_cpu_relu_grad, "rn50:relu_grad"},
    [RN_MAX_POOL] = {rn_cpu_max_pool, "rn50:max_pool"},
    [RN_MAX_POOL_GRAD] = {rn_cpu_max_pool_grad, "rn50:max_pool_grad"},
    [RN_SGD] = {rn_cpu_sgd, "rn50:sgd"},
    [RN_CONVERT] = {rn_cpu_convert, "rn50:convert"},
};

void rn_cpu_run(const rn_host_node *host, const rn_cpu_workspace *workspace) {
    rn_cpu_op *run = kernels[host->node->op].run;
    if (run) {
        run(host, workspace);
    } else {
        rn_reference_run(host);
    }
}

const char *rn_cpu_kernel_name(rn_op op) {
    return kernels[op].name ? kernels[op].name : rn_op_is_collective(op) ? "peers" : "rn50:reference";
}

int rn_cpu_threads(void) { return omp_get_max_threads() < MAX_THREADS ? omp_get_max_threads() : MAX_THREADS; }

static size_t node_bytes(const rn_graph *graph, const rn_node *node, int threads) {
    if (rn_op_is_conv(node->op)) return rn_cpu_conv_bytes(graph, node, threads);
    if (node->op == RN_BN || node->op == RN_BN_GRAD)
        return rn_cpu_bn_bytes(graph->tensors[node->in.x].shape.c, threads);
    return 0;
}

/* OpenBLAS tries for ever to map a buffer that does not fit. */
static rs_status check_address_space(int threads, rs_error *err) {
    size_t bytes = (size_t)threads * THREAD_MIB << 20;
    void *room = mmap(NULL, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (room == MAP_FAILED)
        return rs_fail(err, RS_NO_MEMORY,
                       "out of host memory: OpenBLAS needs %d MiB more; raise `ulimit -v`, or lower OMP_NUM_THREADS",
                       threads * THREAD_MIB);
    munmap(room, bytes);
    return RS_OK;
}

rs_status rn_cpu_workspace_init(rn_cpu_workspace *workspace, const rn_graph *graph, rs_error *err) {
    /* Built on OpenMP, OpenBLAS stays on one thread inside our loops by itself, and this call would take ours away. */
    if (openblas_get_parallel() != OPENBLAS_OPENMP) openblas_set_num_threads(1);
    *workspace = (rn_cpu_workspace){.threads = rn_cpu_threads(), .bytes = RN_ALIGNMENT};
    const rn_nodes *lists[] = {&graph->setup, &graph->step};
    for (size_t list = 0; list < RS_COUNT(lists); list++) {
        for (int i = 0; i < lists[list]->count; i++) {
            size_t bytes = node_bytes(graph, &lists[list]->nodes[i], workspace->threads);
            if (bytes > workspace->bytes) workspace->bytes = bytes;
        }
    }
    if (posix_memalign(&workspace->data, RN_ALIGNMENT, workspace->bytes)) return rs_fail_memory(err);
    rs_status status = check_address_space(workspace->threads, err);
    if (status != RS_OK) rn_cpu_workspace_free(workspace);
    return status;
}

void rn_cpu_workspace_free(rn_cpu_workspace *workspace) {
    free(workspace->data);
    *workspace = (rn_cpu_workspace){0};
}
