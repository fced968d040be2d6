/* Three convolutions in one kernel, for inference in 16-bit types: a residual block's 3x3, its last 1x1, and the first
 * 1x1 of the next block. The 3x3's result never leaves the registers, and the wide tensor is written, as the next
 * residual, but not read back. bottleneck/ has the kernel; this file chooses its tiles and launches it. */
#include "model/cuda/sm90/bottleneck/kernel.cuh"

#include <string.h>

namespace {

using namespace bottleneck;

template <typename T> using Kernel = void (*)(Cut, Layers<T>);

template <typename T, int inner, int last, int split = 1, bool projected = false> Kernel<T> kernel_for(int rows) {
    using Shape = Widths<T, inner, last, split, projected>;
    if constexpr (inner == CHUNK) /* else the sums would not fit in the registers */
        if (rows == 192) return run_tiles<Shape, 192>;
    return rows == 128 ? run_tiles<Shape, 128> : rows == 64 ? run_tiles<Shape, 64> : nullptr;
}

/* NULL if there is none for these channels. */
template <typename T> Kernel<T> kernel_for(const rn_task *task, const Cut &cut) {
    const rn_node &wide = task->group[1];
    int inner = shape_of(task, wide.in.x).c, last = shape_of(task, task->group[2].out.y).c, rows = cut.rows;
    if (wide.in.px) {
        bool fits = shape_of(task, wide.in.px).c == 64 && wide.projection_stride == 1 && cut.split == 1;
        return fits && inner == 64 && last == 64 ? kernel_for<T, 64, 64, 1, true>(rows) : nullptr;
    }
    if (inner == 64 && last == 64 && cut.split == 1) return kernel_for<T, 64, 64>(rows);
    if (inner == 64 && last == 128 && cut.split == 1) return kernel_for<T, 64, 128>(rows);
    if (inner == 128 && last == 128)
        return cut.split == 1 ? kernel_for<T, 128, 128>(rows) : kernel_for<T, 128, 128, 2>(rows);
    if (inner == 128 && last == 256)
        return cut.split == 1 ? kernel_for<T, 128, 256>(rows) : kernel_for<T, 128, 256, 2>(rows);
    return nullptr;
}

/* Gives the filters what the rest leaves of `budget`. Returns whether that is enough for them to flow. */
bool lay_out(Cut &cut, const rn_task *task, int budget) {
    int inner = shape_of(task, task->group[0].out.y).c, columns = shape_of(task, task->group[2].out.y).c;
    int stage_bytes = inner * RN_ROW_BYTES, biases = (inner + cut.split * cut.chunks * CHUNK + columns) * sizeof(float);
    cut.halo_boxes = ceil_div<int>(cut.rows + 2 * cut.width + 2, CHUNK);
    cut.chunks_offset = RN_TILE_HEADER_BYTES + inner / CHUNK * cut.halo_boxes * SQUARE_BYTES;
    cut.filters_offset = cut.chunks_offset + cut.chunk_stages * cut.rows * RN_ROW_BYTES;
    int steps = TAPS * inner / CHUNK / cut.split + cut.chunks * (1 + !!task->group[1].in.px + columns / inner);
    int sent = cut.split > 1 ? cut.rows / 16 * sent_bytes(columns) : 0;
    int room = budget - cut.filters_offset - sent - RN_ROW_BYTES - biases;
    cut.filter_stages = min(min(room / stage_bytes, steps), RN_MAX_STAGES);
    cut.keeps_filters = cut.filter_stages == steps;
    cut.sent_offset = cut.filters_offset + cut.filter_stages * stage_bytes;
    cut.zeros_offset = cut.sent_offset + sent;
    cut.shared_bytes = cut.zeros_offset + RN_ROW_BYTES + biases;
    return cut.filter_stages >= 4;
}

/* Only the smallest blocks have few enough registers for two to share an SM. */
void offer_depths(rn_offers *offers, Cut cut, const rn_task *task) {
    for (int resident = cut.rows == 64 ? 2 : 1; resident >= 1; resident--) {
        cut.blocks = min(cut.tiles, resident * task->gpu->sms / cut.split);
        if (cut.split > 1 && cut.blocks < cut.tiles) continue;
        for (int stages : {2, 3, 4, 6}) {
            cut.chunk_stages = stages;
            if (!lay_out(cut, task, rn_shared_bytes_each(resident))) continue;
            rn_candidate *candidate = rn_offer(offers, "rn50:bottleneck%s %d rows split %d stages %d+%d %dK",
                                               cut.blocks < cut.tiles ? " persistent" : "", cut.rows, cut.split,
                                               cut.chunk_stages, cut.filter_stages, cut.shared_bytes >> 10);
            if (candidate) memcpy(candidate->settings, &cut, sizeof cut);
        }
    }
}

void offer_fused(rn_offers *offers, const rn_task *task, const rn_candidate *) {
    if (task->group_size != 3 || task->node != task->group) return;
    if (!rn_gpu_runs_wgmma(task->gpu, task->graph->precision) || row_elements(task) != CHUNK) return;
    rn_shape x = shape_of(task, task->node->in.x), wide = shape_of(task, task->group[1].out.y);
    if (x.c != shape_of(task, task->node->out.y).c) return;
    Cut cut = {};
    cut.width = x.w;
    cut.height = x.h;
    cut.pixels = x.n * x.h * x.w;
    for (cut.split = 1; cut.split <= 2 && wide.c % (cut.split * CHUNK) == 0; cut.split++) {
        cut.chunks = wide.c / CHUNK / cut.split;
        for (cut.rows = 64; kernel_for<bf16>(task, cut) && cut.rows - 64 < cut.pixels; cut.rows += 64) {
            cut.tiles = ceil_div(cut.pixels, cut.rows);
            offer_depths(offers, cut, task);
        }
    }
}

template <typename T> rs_status run(const Cut &cut, const rn_task *task, const rn_queue *queue, rs_error *err) {
    const rn_node &first = task->group[0], &wide = task->group[1], &last = task->group[2];
    int inner = shape_of(task, first.out.y).c;
    Layers<T> layers = {};
    RS_TRY(map_rows(layers.x, task, first.in.x, CHUNK, queue, err));
    RS_TRY(map_rows(layers.skip, task, wide.in.px ? wide.in.px : wide.in.z, cut.rows, queue, err));
    RS_TRY(map_rows(layers.wide_y, task, wide.out.y, 16, queue, err));
    RS_TRY(map_rows(layers.last_y, task, last.out.y, 16, queue, err));
    RS_TRY(rn_matrix_map(&layers.first_w, rn_task_data(task, first.in.w), dtype_of(task, first.in.w), inner, TAPS,
                         inner, CHUNK, queue, err));
    RS_TRY(map_rows(layers.wide_w, task, wide.in.w, CHUNK, queue, err));
    RS_TRY(map_rows(layers.projection_w, task, wide.in.pw, CHUNK, queue, err));
    RS_TRY(map_rows(layers.last_w, task, last.in.w, CHUNK, queue, err));
    for (int i = 0; i < 3; i++) layers.biases[i] = packs_of<T>(task, task->group[i].in.b);
    layers.projection_bias = packs_of<T>(task, wide.in.pb);
    layers.first_y = queue->reveals ? data_of<uint32_t>(task, first.out.y) : nullptr;
    layers.lookahead = Lookahead::of(task, task->group_size);
    Geometry geometry = {dim3(cut.split, cut.blocks), 2u * cut.rows + 128, size_t(cut.shared_bytes),
                         unsigned(cut.split)};
    return launch_kernel(kernel_for<T>(task, cut), geometry, queue, err, cut, layers);
}

rs_status launch(const rn_kernel *kernel, const rn_task *task, const rn_queue *queue, rs_error *err) {
    Cut cut;
    memcpy(&cut, kernel->candidate.settings, sizeof cut);
    return (dtype_of(task, task->node->in.x) == RN_BF16 ? run<bf16> : run<half>)(cut, task, queue, err);
}

} // namespace

RN_FAMILY(sm90_bottleneck, nullptr, offer_fused, nullptr, launch);
