#include "model/reference/ops.h"

void rn_reference_run(const rn_host_node *host) {
    static rn_reference_op *const ops[RN_OP_COUNT] = {
        [RN_CONV] = rn_reference_conv,
        [RN_CONV_DGRAD] = rn_reference_conv,
        [RN_CONV_WGRAD] = rn_reference_conv,
        [RN_BIAS_GRAD] = rn_reference_bias_grad,
        [RN_BN] = rn_reference_bn,
        [RN_BN_GRAD] = rn_reference_bn_grad,
        [RN_BN_FROZEN] = rn_reference_bn_frozen,
        [RN_FOLD] = rn_reference_fold,
        [RN_ADD] = rn_reference_add,
        [RN_RELU] = rn_reference_relu,
        [RN_RELU_GRAD] = rn_reference_relu_grad,
        [RN_MAX_POOL] = rn_reference_max_pool,
        [RN_MAX_POOL_GRAD] = rn_reference_max_pool_grad,
        [RN_AVG_POOL] = rn_reference_avg_pool,
        [RN_AVG_POOL_GRAD] = rn_reference_avg_pool_grad,
        [RN_SPACE_TO_DEPTH] = rn_reference_space_to_depth,
        [RN_SPACE_TO_DEPTH_GRAD] = rn_reference_space_to_depth_grad,
        [RN_LOSS] = rn_reference_loss,
        [RN_SGD] = rn_reference_sgd,
        [RN_CONVERT] = rn_reference_convert,
        [RN_NORMALISE] = rn_reference_normalise,
        [RN_ARGMAX] = rn_reference_argmax,
        [RN_ALL_REDUCE] = rn_reference_collective,
        [RN_BROADCAST] = rn_reference_collective,
    };
    ops[host->node->op](host);
}
