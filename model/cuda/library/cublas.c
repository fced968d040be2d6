/* cuBLASLt for 1x1 convolutions of stride 1, which in NHWC are plain matrix products, and for their gradients. */
#include <cublasLt.h>
#include <stdlib.h>

#include "base/random.h"
#include "model/cuda/kernel.h"

/* A candidate's one setting is its place among the heuristic's results, which are the same for the same library. */
enum { RESULTS = 5, WORKSPACE_LIMIT = 8 << 20 };

typedef struct {
    cublasLtMatmulDesc_t product;
    cublasLtMatrixLayout_t a, b, d;
    cublasLtMatmulHeuristicResult_t results[RESULTS];
    int count;
} matmul;

/* d = a * b + c in cuBLAS's column-major terms, where a pixel, or a filter, is a column. */
typedef struct {
    rn_id a, b, c, d;
    cublasOperation_t op_a, op_b;
} operands;

static operands operands_of(const rn_node *node) {
    if (node->op == RN_CONV)
        return (operands){node->in.w, node->in.x, node->in.z, node->out.y, CUBLAS_OP_T, CUBLAS_OP_N};
    if (node->op == RN_CONV_DGRAD)
        return (operands){node->in.w, node->in.dy, node->in.dx, node->out.dx, CUBLAS_OP_N, CUBLAS_OP_N};
    return (operands){node->in.x, node->in.dy, 0, node->out.dw, CUBLAS_OP_N, CUBLAS_OP_T};
}

static rs_status cublas_status(cublasStatus_t code, rs_error *err) {
    if (code == CUBLAS_STATUS_SUCCESS) return RS_OK;
    return rs_fail(err, code == CUBLAS_STATUS_ALLOC_FAILED ? RS_NO_MEMORY : RS_UNSUPPORTED, "cuBLASLt: %s",
                   cublasLtGetStatusString(code));
}
#define CUBLAS(call) cublas_status(call, err)
#define SET(product, name, value) CUBLAS(cublasLtMatmulDescSetAttribute(product, name, &(value), sizeof(value)))

static rs_status create_layout(cublasLtMatrixLayout_t *out, const rn_tensor *tensor, rs_error *err) {
    cudaDataType type = tensor->dtype == RN_F32 ? CUDA_R_32F : tensor->dtype == RN_F16 ? CUDA_R_16F : CUDA_R_16BF;
    int rows = tensor->shape.c;
    return CUBLAS(cublasLtMatrixLayoutCreate(out, type, rows, rn_shape_count(tensor->shape) / rows, rows));
}

static rs_status set_bias(const matmul *self, const rn_task *task, rs_error *err) {
    const void *bias = rn_task_data(task, task->node->in.b);
    return bias ? SET(self->product, CUBLASLT_MATMUL_DESC_BIAS_POINTER, bias) : RS_OK;
}

static rs_status describe(matmul *self, const rn_task *task, rs_error *err) {
    const rn_node *node = task->node;
    operands ids = operands_of(node);
    bool tf32 = task->graph->precision == RN_PRECISION_TF32;
    cublasLtEpilogue_t epilogue = node->in.b ? (node->relu ? CUBLASLT_EPILOGUE_RELU_BIAS : CUBLASLT_EPILOGUE_BIAS)
                                             : (node->relu ? CUBLASLT_EPILOGUE_RELU : CUBLASLT_EPILOGUE_DEFAULT);
    RS_TRY(CUBLAS(cublasLtMatmulDescCreate(&self->product, tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F,
                                           CUDA_R_32F)));
    RS_TRY(SET(self->product, CUBLASLT_MATMUL_DESC_TRANSA, ids.op_a));
    RS_TRY(SET(self->product, CUBLASLT_MATMUL_DESC_TRANSB, ids.op_b));
    RS_TRY(SET(self->product, CUBLASLT_MATMUL_DESC_EPILOGUE, epilogue));
    RS_TRY(set_bias(self, task, err));
    RS_TRY(create_layout(&self->a, rn_task_tensor(task, ids.a), err));
    RS_TRY(create_layout(&self->b, rn_task_tensor(task, ids.b), err));
    return create_layout(&self->d, rn_task_tensor(task, ids.d), err);
}

static rs_status ask(matmul *self, const rn_task *task, rs_error *err) {
    if (!task->site->handles->cublas && CUBLAS(cublasLtCreate(&task->site->handles->cublas)) != RS_OK) return RS_DEVICE;
    RS_TRY(describe(self, task, err));
    cublasLtMatmulPreference_t preference;
    RS_TRY(CUBLAS(cublasLtMatmulPreferenceCreate(&preference)));
    uint64_t workspace = WORKSPACE_LIMIT;
    uint32_t schemes = CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE; /* partial sums stay float32 */
    cublasLtMatmulPreferenceSetAttribute(preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, &workspace,
                                         sizeof workspace);
    cublasLtMatmulPreferenceSetAttribute(preference, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, &schemes,
                                         sizeof schemes);
    cublasStatus_t code =
        cublasLtMatmulAlgoGetHeuristic(task->site->handles->cublas, self->product, self->a, self->b, self->d, self->d,
                                       preference, RESULTS, self->results, &self->count);
    cublasLtMatmulPreferenceDestroy(preference);
    return CUBLAS(code);
}

static void release(void *state) {
    matmul *self = state;
    if (self->product) cublasLtMatmulDescDestroy(self->product);
    if (self->a) cublasLtMatrixLayoutDestroy(self->a);
    if (self->b) cublasLtMatrixLayoutDestroy(self->b);
    if (self->d) cublasLtMatrixLayoutDestroy(self->d);
    free(self);
}

static int attribute(const cublasLtMatmulAlgo_t *algorithm, cublasLtMatmulAlgoConfigAttributes_t name) {
    int32_t value = 0;
    size_t written;
    cublasLtMatmulAlgoConfigGetAttribute(algorithm, name, &value, sizeof value, &written);
    return value;
}

static rs_status offer(rn_offers *offers, const rn_task *task, rs_error *err) {
    rn_shape filter = rn_node_conv_shapes(task->graph, task->node).w;
    if (filter.h != 1 || filter.w != 1 || task->node->stride != 1 || task->node->pad) return RS_OK;
    matmul *self = calloc(1, sizeof *self);
    if (!self) return rs_fail_memory(err);
    rs_status status = ask(self, task, err);
    for (int i = 0; status == RS_OK && i < self->count; i++) {
        const cublasLtMatmulAlgo_t *algorithm = &self->results[i].algo;
        rn_candidate *candidate = rn_offer(
            offers, "cublas:choice %d algorithm %d tile %d split %d", i, attribute(algorithm, CUBLASLT_ALGO_CONFIG_ID),
            attribute(algorithm, CUBLASLT_ALGO_CONFIG_TILE_ID), attribute(algorithm, CUBLASLT_ALGO_CONFIG_SPLITK_NUM));
        if (candidate) candidate->settings[0] = i;
    }
    release(self);
    return status == RS_UNSUPPORTED ? RS_OK : status;
}

static rs_status build(rn_kernel *kernel, const rn_task *task, rs_error *err) {
    matmul *self = kernel->state = calloc(1, sizeof *self);
    if (!self) return rs_fail_memory(err);
    RS_TRY(ask(self, task, err));
    int choice = kernel->candidate.settings[0];
    if (choice < 0 || choice >= self->count) return rs_fail(err, RS_UNSUPPORTED, "cuBLASLt has no choice %d", choice);
    kernel->workspace_bytes = self->results[choice].workspaceSize;
    return RS_OK;
}

static rs_status launch(const rn_kernel *kernel, const rn_task *task, const rn_queue *queue, rs_error *err) {
    const matmul *self = kernel->state;
    operands ids = operands_of(task->node);
    float alpha = 1, beta = ids.c ? 1 : 0;
    RS_TRY(set_bias(self, task, err));
    return CUBLAS(cublasLtMatmul(task->site->handles->cublas, self->product, &alpha, rn_task_data(task, ids.a), self->a,
                                 rn_task_data(task, ids.b), self->b, &beta, rn_task_data(task, ids.c ? ids.c : ids.d),
                                 self->d, rn_task_data(task, ids.d), self->d,
                                 &self->results[kernel->candidate.settings[0]].algo, queue->workspace,
                                 kernel->workspace_bytes, queue->stream));
}

static void close_handle(rn_handles *handles) {
    if (handles->cublas) cublasLtDestroy(handles->cublas);
}

static uint64_t library_hash(void) {
    const uint64_t facts[] = {cublasLtGetVersion(), RESULTS, WORKSPACE_LIMIT};
    return rs_hash_bytes(rs_hash_text("cublas"), facts, sizeof facts);
}

const rn_family rn_cublas_family = {.name = "cublas",
                                    .offer = offer,
                                    .build = build,
                                    .launch = launch,
                                    .library_hash = library_hash,
                                    .release = release,
                                    .close = close_handle};
