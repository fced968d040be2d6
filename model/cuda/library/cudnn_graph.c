#include "model/cuda/library/cudnn_graph.h"

cudnnBackendDescriptor_t rn_descriptor_create(rn_descriptors *all, cudnnBackendDescriptorType_t type) {
    RS_ASSERT(all->count < (int)RS_COUNT(all->items));
    if (!all->status) all->status = cudnnBackendCreateDescriptor(type, &all->items[all->count]);
    return all->status ? NULL : all->items[all->count++];
}

void rn_descriptor_set(rn_descriptors *all, cudnnBackendDescriptor_t descriptor, cudnnBackendAttributeName_t name,
                       cudnnBackendAttributeType_t type, int64_t count, const void *values) {
    if (!all->status) all->status = cudnnBackendSetAttribute(descriptor, name, type, count, values);
}

void rn_descriptor_link(rn_descriptors *all, cudnnBackendDescriptor_t descriptor, cudnnBackendAttributeName_t name,
                        cudnnBackendDescriptor_t value) {
    rn_descriptor_set(all, descriptor, name, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &value);
}

int rn_descriptor_get(rn_descriptors *all, cudnnBackendDescriptor_t descriptor, cudnnBackendAttributeName_t name,
                      cudnnBackendAttributeType_t type, int64_t capacity, void *values) {
    int64_t count = 0;
    if (!all->status) all->status = cudnnBackendGetAttribute(descriptor, name, type, capacity, &count, values);
    return all->status ? 0 : (int)(count < capacity ? count : capacity);
}

cudnnBackendDescriptor_t rn_descriptor_finalize(rn_descriptors *all, cudnnBackendDescriptor_t descriptor) {
    if (!all->status) all->status = cudnnBackendFinalize(descriptor);
    return descriptor;
}

void rn_descriptors_destroy(rn_descriptors *all) {
    while (all->count > 0) cudnnBackendDestroyDescriptor(all->items[--all->count]);
}

/* A tensor's unique id is its place here; intermediates follow. A gradient stands in its tensor's place. */
enum { X, W, Y, Z, B, OPERAND_COUNT };

static void list_operands(rn_id ids[OPERAND_COUNT], const rn_node *node, bool fused) {
    ids[X] = node->op == RN_CONV_DGRAD ? node->out.dx : node->in.x;
    ids[W] = node->op == RN_CONV_WGRAD ? node->out.dw : node->in.w;
    ids[Y] = node->op == RN_CONV ? node->out.y : node->in.dy;
    ids[Z] = fused ? node->in.z : 0;
    ids[B] = fused ? node->in.b : 0;
}

static cudnnBackendDescriptor_t tensor(rn_descriptors *all, rn_shape shape, rn_dtype dtype, int64_t place) {
    /* cuDNN always lists dimensions as NCHW; only the strides say NHWC. */
    int64_t dimensions[] = {shape.n, shape.c, shape.h, shape.w};
    int64_t strides[] = {(int64_t)shape.h * shape.w * shape.c, 1, (int64_t)shape.w * shape.c, shape.c};
    cudnnDataType_t type = dtype == RN_F32 ? CUDNN_DATA_FLOAT : dtype == RN_F16 ? CUDNN_DATA_HALF : CUDNN_DATA_BFLOAT16;
    int64_t alignment = 32, id = place + 1;
    bool is_virtual = place >= OPERAND_COUNT;
    cudnnBackendDescriptor_t self = rn_descriptor_create(all, CUDNN_BACKEND_TENSOR_DESCRIPTOR);
    rn_descriptor_set(all, self, CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, 1, &type);
    rn_descriptor_set(all, self, CUDNN_ATTR_TENSOR_DIMENSIONS, CUDNN_TYPE_INT64, 4, dimensions);
    rn_descriptor_set(all, self, CUDNN_ATTR_TENSOR_STRIDES, CUDNN_TYPE_INT64, 4, strides);
    rn_descriptor_set(all, self, CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64, 1, &id);
    rn_descriptor_set(all, self, CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, CUDNN_TYPE_INT64, 1, &alignment);
    if (is_virtual) rn_descriptor_set(all, self, CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN, 1, &is_virtual);
    return rn_descriptor_finalize(all, self);
}

static cudnnBackendDescriptor_t window(rn_descriptors *all, const rn_node *node) {
    int64_t rank = 2, pads[] = {node->pad, node->pad}, strides[] = {node->stride, node->stride}, dilations[] = {1, 1};
    cudnnDataType_t sums = CUDNN_DATA_FLOAT;
    cudnnConvolutionMode_t mode = CUDNN_CROSS_CORRELATION;
    cudnnBackendDescriptor_t self = rn_descriptor_create(all, CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR);
    rn_descriptor_set(all, self, CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, 1, &sums);
    rn_descriptor_set(all, self, CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE, 1, &mode);
    rn_descriptor_set(all, self, CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, CUDNN_TYPE_INT64, 1, &rank);
    rn_descriptor_set(all, self, CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, CUDNN_TYPE_INT64, rank, pads);
    rn_descriptor_set(all, self, CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, CUDNN_TYPE_INT64, rank, pads);
    rn_descriptor_set(all, self, CUDNN_ATTR_CONVOLUTION_DILATIONS, CUDNN_TYPE_INT64, rank, dilations);
    rn_descriptor_set(all, self, CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, CUDNN_TYPE_INT64, rank, strides);
    return rn_descriptor_finalize(all, self);
}

#define CONVOLUTION_NAMES(type, prefix, x, w, y)                                                                       \
    {                                                                                                                  \
        CUDNN_BACKEND_OPERATION_CONVOLUTION_##type##_DESCRIPTOR, CUDNN_ATTR_OPERATION_CONVOLUTION_##prefix##_ALPHA,    \
            CUDNN_ATTR_OPERATION_CONVOLUTION_##prefix##_BETA, CUDNN_ATTR_OPERATION_CONVOLUTION_##prefix##_CONV_DESC, { \
            CUDNN_ATTR_OPERATION_CONVOLUTION_##prefix##_##x, CUDNN_ATTR_OPERATION_CONVOLUTION_##prefix##_##w,          \
                CUDNN_ATTR_OPERATION_CONVOLUTION_##prefix##_##y                                                        \
        }                                                                                                              \
    }

static cudnnBackendDescriptor_t convolution(rn_descriptors *all, const rn_node *node,
                                            const cudnnBackendDescriptor_t operands[3]) {
    static const struct {
        cudnnBackendDescriptorType_t type;
        cudnnBackendAttributeName_t alpha, beta, window, operands[3];
    } names[] = {
        [RN_CONV] = CONVOLUTION_NAMES(FORWARD, FORWARD, X, W, Y),
        [RN_CONV_DGRAD] = CONVOLUTION_NAMES(BACKWARD_DATA, BWD_DATA, DX, W, DY),
        [RN_CONV_WGRAD] = CONVOLUTION_NAMES(BACKWARD_FILTER, BWD_FILTER, X, DW, DY),
    };
    float alpha = 1, beta = node->in.dx ? 1 : 0;
    cudnnBackendDescriptor_t shape = window(all, node), self = rn_descriptor_create(all, names[node->op].type);
    for (int i = 0; i < 3; i++) rn_descriptor_link(all, self, names[node->op].operands[i], operands[i]);
    rn_descriptor_link(all, self, names[node->op].window, shape);
    rn_descriptor_set(all, self, names[node->op].alpha, CUDNN_TYPE_FLOAT, 1, &alpha);
    rn_descriptor_set(all, self, names[node->op].beta, CUDNN_TYPE_FLOAT, 1, &beta);
    return rn_descriptor_finalize(all, self);
}

/* y = x + addend, or relu(x) without one. */
static cudnnBackendDescriptor_t pointwise(rn_descriptors *all, cudnnBackendDescriptor_t x,
                                          cudnnBackendDescriptor_t addend, cudnnBackendDescriptor_t y) {
    cudnnPointwiseMode_t mode = addend ? CUDNN_POINTWISE_ADD : CUDNN_POINTWISE_RELU_FWD;
    cudnnDataType_t precision = CUDNN_DATA_FLOAT;
    cudnnBackendDescriptor_t kind = rn_descriptor_create(all, CUDNN_BACKEND_POINTWISE_DESCRIPTOR);
    rn_descriptor_set(all, kind, CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE, 1, &mode);
    rn_descriptor_set(all, kind, CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_TYPE_DATA_TYPE, 1, &precision);
    rn_descriptor_finalize(all, kind);
    cudnnBackendDescriptor_t self = rn_descriptor_create(all, CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR);
    rn_descriptor_link(all, self, CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, kind);
    rn_descriptor_link(all, self, CUDNN_ATTR_OPERATION_POINTWISE_XDESC, x);
    if (addend) rn_descriptor_link(all, self, CUDNN_ATTR_OPERATION_POINTWISE_BDESC, addend);
    rn_descriptor_link(all, self, CUDNN_ATTR_OPERATION_POINTWISE_YDESC, y);
    return rn_descriptor_finalize(all, self);
}

cudnnBackendDescriptor_t rn_cudnn_operation_graph(rn_descriptors *all, const rn_task *task, bool fused) {
    rn_id ids[OPERAND_COUNT];
    list_operands(ids, task->node, fused);
    cudnnBackendDescriptor_t operands[OPERAND_COUNT] = {0};
    for (int i = 0; i < OPERAND_COUNT; i++)
        if (ids[i])
            operands[i] = tensor(all, rn_task_tensor(task, ids[i])->shape, rn_task_tensor(task, ids[i])->dtype, i);
    /* Residual, bias, ReLU: the order that the precompiled engines know. */
    cudnnBackendDescriptor_t addends[3] = {0}, results[4], operations[4];
    int extras = 0;
    for (int i = Z; i <= B; i++)
        if (ids[i]) addends[extras++] = operands[i];
    extras += fused && task->node->relu;
    for (int i = 0; i < extras; i++)
        results[i] = tensor(all, rn_task_tensor(task, ids[Y])->shape, RN_F32, OPERAND_COUNT + i);
    results[extras] = operands[Y];
    operands[Y] = results[0];
    operations[0] = convolution(all, task->node, operands);
    for (int i = 0; i < extras; i++) operations[i + 1] = pointwise(all, results[i], addends[i], results[i + 1]);

    cudnnBackendDescriptor_t self = rn_descriptor_create(all, CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
    rn_descriptor_set(all, self, CUDNN_ATTR_OPERATIONGRAPH_OPS, CUDNN_TYPE_BACKEND_DESCRIPTOR, extras + 1, operations);
    rn_descriptor_set(all, self, CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, 1, &task->site->handles->cudnn);
    return rn_descriptor_finalize(all, self);
}

cudnnBackendDescriptor_t rn_cudnn_variant_pack(rn_descriptors *all, const rn_task *task, bool fused, void *workspace) {
    rn_id ids[OPERAND_COUNT];
    list_operands(ids, task->node, fused);
    int64_t unique_ids[OPERAND_COUNT], count = 0;
    void *addresses[OPERAND_COUNT];
    for (int i = 0; i < OPERAND_COUNT; i++) {
        if (!ids[i]) continue;
        unique_ids[count] = i + 1;
        addresses[count++] = rn_task_data(task, ids[i]);
    }
    cudnnBackendDescriptor_t self = rn_descriptor_create(all, CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
    rn_descriptor_set(all, self, CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, CUDNN_TYPE_INT64, count, unique_ids);
    rn_descriptor_set(all, self, CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, count, addresses);
    rn_descriptor_set(all, self, CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, 1, &workspace);
    return rn_descriptor_finalize(all, self);
}
