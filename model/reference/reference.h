/* Every op, written as its definition and computed in double. Never tuned: all other kernels are held against it. */
#pragma once

#include "model/host.h"

/* Floating-point operands are float, whatever their tensors' types, and no output shares memory with an input.
 * Where an output has `slack`, that gets the error to allow a kernel which works in float32 and in any order.
 * Collectives are those of a single rank. A merged convolution is two layers, which the caller runs in turn. */
void rn_reference_run(const rn_host_node *host);

/* For a caller with a faster way to the sums of a convolution, or of either of its gradients. The output holds each sum
 * of products, and its slack the sum of their squares. Takes a scattered `share` (0 to 1) of them again, then does the
 * rest of the op. */
void rn_reference_complete_conv(const rn_host_node *host, double share);

/* Writes the gradient that a merged RN_CONV_DGRAD with these inputs works out for its batch norm's x. */
void rn_reference_merged_bn_grad(const rn_array *dx, const rn_arrays *in);
