#include "model/cuda/sm90/tensor_map.h"

#include "base/random.h"
#include "model/cuda/sm90/tiling.h"
#include "model/cuda/status.h"

#define SWIZZLE CU_TENSOR_MAP_SWIZZLE_128B
#define L2_PROMOTION CU_TENSOR_MAP_L2_PROMOTION_L2_128B

/* Through the runtime, so that rn50 starts, and can explain itself, where there is no driver to link against. */
static rs_status find_in_driver(void **function, const char *name, rs_error *err) {
#if CUDART_VERSION >= 12050
    RS_TRY(RN_CUDA(cudaGetDriverEntryPointByVersion(name, function, 12000, cudaEnableDefault, NULL)));
#else
    RS_TRY(RN_CUDA(cudaGetDriverEntryPoint(name, function, cudaEnableDefault, NULL)));
#endif
    return *function ? RS_OK : rs_fail(err, RS_UNSUPPORTED, "the driver has no %s", name);
}

static CUtensorMapDataType map_type(rn_dtype dtype) {
    if (dtype == RN_I32) return CU_TENSOR_MAP_DATA_TYPE_INT32;
    return dtype == RN_F32 ? CU_TENSOR_MAP_DATA_TYPE_TFLOAT32 : CU_TENSOR_MAP_DATA_TYPE_UINT16;
}

static rs_status encoded(CUresult result, rs_error *err) {
    return result == CUDA_SUCCESS ? RS_OK
                                  : rs_fail(err, RS_UNSUPPORTED, "the driver refused a tensor map (%d)", result);
}

/* The facts of a map that neither the problem nor the candidate's settings decide. */
static rs_status add_to_fingerprint(const rn_queue *queue, CUtensorMapDataType type, int row_elements, int box_rows) {
    const int facts[] = {type, SWIZZLE, row_elements, box_rows, L2_PROMOTION};
    queue->dry_run->fingerprint = rs_hash_bytes(queue->dry_run->fingerprint, facts, sizeof facts);
    return RS_OK;
}

rs_status rn_matrix_map(CUtensorMap *map, void *data, rn_dtype dtype, int rows, int taps, int channels, int box_rows,
                        const rn_queue *queue, rs_error *err) {
    size_t element = rn_dtype_bytes(dtype);
    cuuint32_t box[] = {RN_ROW_BYTES / element, 1, box_rows}, steps[] = {1, 1, 1};
    if (queue->dry_run) return add_to_fingerprint(queue, map_type(dtype), box[0], box_rows);
    static __typeof__(cuTensorMapEncodeTiled) *encode;
    if (!encode) RS_TRY(find_in_driver((void **)&encode, "cuTensorMapEncodeTiled", err));
    cuuint64_t sizes[] = {channels, taps, rows}, pitches[] = {element * channels, element * channels * taps};
    return encoded(encode(map, map_type(dtype), 3, data, sizes, pitches, box, steps, CU_TENSOR_MAP_INTERLEAVE_NONE,
                          SWIZZLE, L2_PROMOTION, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE),
                   err);
}

rs_status rn_filter_map(CUtensorMap *map, void *data, rn_shape filters, int box_filters, int box_channels,
                        rs_error *err) {
    static __typeof__(cuTensorMapEncodeTiled) *encode;
    if (!encode) RS_TRY(find_in_driver((void **)&encode, "cuTensorMapEncodeTiled", err));
    const cuuint32_t row = RN_ROW_BYTES / sizeof(uint16_t), taps = filters.h * filters.w;
    const cuuint64_t tap_bytes = filters.c * sizeof(uint16_t);
    cuuint32_t box[] = {row, box_filters, box_channels / row, taps}, steps[] = {1, 1, 1, 1};
    cuuint64_t sizes[] = {row, filters.n, filters.c / row, taps},
               pitches[] = {taps * tap_bytes, RN_ROW_BYTES, tap_bytes};
    return encoded(encode(map, CU_TENSOR_MAP_DATA_TYPE_UINT16, 4, data, sizes, pitches, box, steps,
                          CU_TENSOR_MAP_INTERLEAVE_NONE, SWIZZLE, L2_PROMOTION, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE),
                   err);
}

rs_status rn_pixel_map(CUtensorMap *map, void *data, rn_dtype dtype, const rn_sweep *sweep, int box_pixels,
                       const rn_queue *queue, rs_error *err) {
    size_t element = rn_dtype_bytes(dtype);
    int box_channels = RN_ROW_BYTES / element;
    if (queue->dry_run) return add_to_fingerprint(queue, map_type(dtype), box_channels, box_pixels);
    static __typeof__(cuTensorMapEncodeIm2col) *encode;
    if (!encode) RS_TRY(find_in_driver((void **)&encode, "cuTensorMapEncodeIm2col", err));
    rn_shape x = sweep->images;
    cuuint64_t sizes[] = {x.c, x.w, x.h, x.n};
    cuuint64_t pitches[] = {element * sweep->pixel_pitch, element * sweep->row_pitch, element * sweep->row_pitch * x.h};
    /* The first position counts from the first pixel, and the last from the last. */
    int first[] = {sweep->corner, sweep->corner};
    int last[] = {sweep->corner + (sweep->width - 1) * sweep->stride - (x.w - 1),
                  sweep->corner + (sweep->height - 1) * sweep->stride - (x.h - 1)};
    cuuint32_t steps[] = {1, sweep->stride, sweep->stride, 1};
    return encoded(encode(map, map_type(dtype), 4, data, sizes, pitches, first, last, box_channels, box_pixels, steps,
                          CU_TENSOR_MAP_INTERLEAVE_NONE, SWIZZLE, L2_PROMOTION, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE),
                   err);
}

rn_sweep rn_forward_sweep(rn_shape *filter, const rn_graph *graph, const rn_node *node) {
    rn_conv_shapes shapes = rn_node_conv_shapes(graph, node);
    rn_shape x = shapes.x;
    rn_sweep sweep = {x, x.c, x.w * x.c, shapes.y.w, shapes.y.h, -node->pad, node->stride};
    *filter = shapes.w;
    if (node->pad == 0 && node->stride == 1 &&
        x.c * rn_dtype_bytes(rn_precision_dtype(graph->precision)) < RN_ROW_BYTES) {
        sweep.images.w = shapes.y.w;
        filter->c *= filter->w;
        sweep.images.c = filter->c;
        filter->w = 1;
    }
    return sweep;
}

rn_sweep rn_projection_sweep(const rn_graph *graph, const rn_node *node) {
    rn_shape dz = graph->tensors[node->in.dz].shape;
    if (node->in.dz) return (rn_sweep){dz, dz.c, dz.w * dz.c, dz.w, dz.h, 0, 1};
    rn_shape x = graph->tensors[node->in.px].shape, y = graph->tensors[node->out.y].shape;
    return (rn_sweep){x, x.c, x.w * x.c, y.w, y.h, 0, node->projection_stride};
}
