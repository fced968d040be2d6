/* Packs 2x2 cells of three-channel pixels into 16 channels, for the stem's images and filters, and back. */
#include "model/cuda/kernels/common.cuh"

namespace {

enum { COLOURS = 3, PACKED = RN_PACKED_CHANNELS };

/* A thread a pack. */
template <typename T> __global__ void pack(Pack<T> *y, const T *x, rn_shape in, rn_shape out, int pad, unsigned packs) {
    pdl_wait_and_trigger();
    constexpr int size = Pack<T>::size;
    unsigned i = global_thread();
    if (i >= packs) return;
    unsigned cell = i / (PACKED / size), first = i % (PACKED / size) * size;
    int left = cell % out.w * 2 - pad, top = cell / out.w % out.h * 2 - pad, image = cell / out.w / out.h;
    float values[size];
    for (int j = 0; j < size; j++) {
        int row = top + (first + j) / 8, column = left + (first + j) / 4 % 2, colour = j % 4;
        bool inside = colour < COLOURS && row >= 0 && row < in.h && column >= 0 && column < in.w;
        values[j] = inside ? float(x[((image * in.h + row) * in.w + column) * COLOURS + colour]) : 0;
    }
    y[i] = Pack<T>::of(values);
}

/* A thread an element. */
template <typename T> __global__ void unpack(T *dx, const T *dy, rn_shape in, rn_shape out, int pad, unsigned count) {
    pdl_wait_and_trigger();
    unsigned i = global_thread();
    if (i >= count) return;
    unsigned pixel = i / COLOURS;
    int column = pixel % in.w + pad, row = pixel / in.w % in.h + pad, image = pixel / in.w / in.h;
    int cell = (image * out.h + row / 2) * out.w + column / 2;
    bool packed = row / 2 < out.h && column / 2 < out.w;
    dx[i] = packed ? dy[cell * PACKED + row % 2 * 8 + column % 2 * 4 + i % COLOURS] : T(0.0f);
}

rs_status launch(const rn_kernel *, const rn_task *task, const rn_queue *queue, rs_error *err) {
    const rn_node *node = task->node;
    bool forward = node->op == RN_SPACE_TO_DEPTH;
    rn_id plain = forward ? node->in.x : node->out.dx, packed = forward ? node->out.y : node->in.dy;
    rn_shape in = shape_of(task, plain), out = shape_of(task, packed);
    return with_type(dtype_of(task, plain), [&](auto type) {
        using T = decltype(type);
        if (forward)
            return launch_kernel(pack<T>, threads_for(count_packs<T>(out)), queue, err, packs_of<T>(task, packed),
                                 data_of<T>(task, plain), in, out, node->pad, count_packs<T>(out));
        return launch_kernel(unpack<T>, threads_for(rn_shape_count(in)), queue, err, data_of<T>(task, plain),
                             data_of<T>(task, packed), in, out, node->pad, unsigned(rn_shape_count(in)));
    });
}

} // namespace

RN_FAMILY(space_to_depth, (offer_for<RN_SPACE_TO_DEPTH, RN_SPACE_TO_DEPTH_GRAD>), nullptr, nullptr, launch);
