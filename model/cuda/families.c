#include "model/cuda/families.h"

extern const rn_family rn_batch_norm_family, rn_cublas_family, rn_cudnn_family, rn_elementwise_family, rn_fold_family,
    rn_host_io_family, rn_loss_family, rn_pool_family, rn_sgd_family, rn_sm90_bottleneck_family, rn_sm90_conv_family,
    rn_sm90_conv_norm_family, rn_sm90_linear_family, rn_sm90_stem_family, rn_sm90_stem_backward_family,
    rn_sm90_wgrad_family, rn_sm90_widening_backward_family, rn_space_to_depth_family;

const rn_family *const rn_families[] = {
    &rn_batch_norm_family,
    &rn_elementwise_family,
    &rn_fold_family,
    &rn_host_io_family,
    &rn_loss_family,
    &rn_pool_family,
    &rn_sgd_family,
    &rn_space_to_depth_family,
#ifdef RN_HAVE_SM90
    &rn_sm90_stem_family,
    &rn_sm90_conv_family,
    &rn_sm90_conv_norm_family,
    &rn_sm90_linear_family,
    &rn_sm90_bottleneck_family,
    &rn_sm90_stem_backward_family,
    &rn_sm90_wgrad_family,
    &rn_sm90_widening_backward_family,
#endif
    &rn_cublas_family,
    &rn_cudnn_family,
    NULL,
};

void rn_handles_close(rn_handles *handles) {
    for (const rn_family *const *family = rn_families; *family; family++)
        if ((*family)->close) (*family)->close(handles);
}
