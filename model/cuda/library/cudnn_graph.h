/* A convolution node as an operation graph of cuDNN's backend API. */
#pragma once

#include <cudnn.h>

#include "model/cuda/kernel.h"

/* Descriptors that are destroyed together. The first failure sticks and makes later calls do nothing, so that a
 * long build is checked once, at its end. Starts zeroed. */
typedef struct {
    cudnnStatus_t status;
    int count;
    cudnnBackendDescriptor_t items[128];
} rn_descriptors;

cudnnBackendDescriptor_t rn_descriptor_create(rn_descriptors *all, cudnnBackendDescriptorType_t type);
void rn_descriptor_set(rn_descriptors *all, cudnnBackendDescriptor_t descriptor, cudnnBackendAttributeName_t name,
                       cudnnBackendAttributeType_t type, int64_t count, const void *values);
/* Sets an attribute that is one descriptor. */
void rn_descriptor_link(rn_descriptors *all, cudnnBackendDescriptor_t descriptor, cudnnBackendAttributeName_t name,
                        cudnnBackendDescriptor_t value);
/* Returns how many values there were, up to `capacity`; 0 after a failure. */
int rn_descriptor_get(rn_descriptors *all, cudnnBackendDescriptor_t descriptor, cudnnBackendAttributeName_t name,
                      cudnnBackendAttributeType_t type, int64_t capacity, void *values);
cudnnBackendDescriptor_t rn_descriptor_finalize(rn_descriptors *all, cudnnBackendDescriptor_t descriptor);
void rn_descriptors_destroy(rn_descriptors *all);

/* With `fused`, the node's residual, bias and ReLU are part of the graph. */
cudnnBackendDescriptor_t rn_cudnn_operation_graph(rn_descriptors *all, const rn_task *task, bool fused);

/* The addresses of that graph's tensors. */
cudnnBackendDescriptor_t rn_cudnn_variant_pack(rn_descriptors *all, const rn_task *task, bool fused, void *workspace);
