/* Batch norm's kernels. A block owns a few packs of channels and a slice of the rows. Slices meet in one of three ways,
 * and the tuner picks: there is only one; they form a cluster and write to each other's shared memory; or their sums go
 * to the workspace, and two more launches gather and apply them. Where the kernel before has taken the sums, only those
 * two are left, or one launch in which each block gathers for itself. All add in a fixed order. */
#include "model/cuda/kernels/batch_norm_apply.cuh"
#include "model/cuda/kernels/cluster.cuh"
#include "model/cuda/kernels/partial_sums.cuh"

namespace {

/* A candidate's settings. A block's width is in packs. */
enum { WIDTH = PARTIAL_SUMS + 1, SLICES, THREADS, CLUSTERED, APPLIED_ROWS };
enum { MAX_THREADS = 512, MAX_CHANNELS = 64, MAX_CLUSTER = 16, IN_FLIGHT = 4 };
enum Passes { BOTH, FIRST, SECOND };

struct Layout {
    int rows, packs; /* the tensor, as a matrix */
    int width_bits;  /* 2^width_bits neighbouring threads cover the block's packs of one row */
    int slice_rows;
    Rows all; /* of x, which a pooled gradient's first pass does not go over */
    int n_partials;
    float2 *partials; /* [partial sum][channel] between two launches */
};

/* Adds over the warp's rows, and leaves one float2 a channel in `out`. The first two rounds trade halves rather than
 * whole sets, which takes a third of the shuffles. */
template <int size> __device__ void add_across_warp(float2 *out, float2 (&sums)[size], int width) {
    int lane = threadIdx.x % 32, first = lane / 8 * (size / 4);
    trade_halves(sums, size / 2, 16);
    trade_halves(sums, size / 4, 8);
    for (int j = 0; j < size / 4; j++) {
        for (int distance = 4; distance >= width; distance /= 2) {
            sums[j].x += __shfl_xor_sync(~0u, sums[j].x, distance);
            sums[j].y += __shfl_xor_sync(~0u, sums[j].y, distance);
        }
        if (lane % 8 < width) out[lane % 8 * size + first + j] = sums[j];
    }
}

/* Adds the partial sums of the block's 2^bits channels, and gives each of its first threads one total. In double
 * precision, as another kernel's sums are not centred: the variance cancels out of them. */
template <int threads>
__device__ double2 add_partials(const Layout &layout, int channels, int first_channel, int bits) {
    __shared__ double2 table[threads];
    int count = 1 << bits, pitch = max(count, 32);
    const float2 *own = layout.partials + first_channel + (threadIdx.x & (count - 1));
    double2 total = {};
#pragma unroll 8
    for (int i = threadIdx.x >> bits; i < layout.n_partials; i += blockDim.x >> bits) {
        float2 sums = own[i * channels];
        total = {total.x + sums.x, total.y + sums.y};
    }
    for (int distance = count; distance < 32; distance *= 2)
        total = {total.x + __shfl_xor_sync(~0u, total.x, distance), total.y + __shfl_xor_sync(~0u, total.y, distance)};
    table[threadIdx.x] = total;
    __syncthreads(); /* every warp has written its totals */
#pragma unroll 8
    for (int i = threadIdx.x + pitch; threadIdx.x < count && i < blockDim.x; i += pitch)
        total = {total.x + table[i].x, total.y + table[i].y};
    return total;
}

/* The grid is (slices of rows, strips of channels). */
template <typename Op, Passes passes> __global__ void __launch_bounds__(MAX_THREADS) normalise(Op op, Layout layout) {
    constexpr int size = Op::size;
    __shared__ float2 by_warp[MAX_THREADS / 32][MAX_CHANNELS];
    __shared__ typename Op::Factors coefficients[MAX_CHANNELS];
    int width = 1 << layout.width_bits, column = threadIdx.x & (width - 1), pack = blockIdx.y * width + column;
    int channels = layout.packs * size, channel = blockIdx.y * width * size + threadIdx.x;
    bool has_channel = threadIdx.x < width * size;
    int begin = blockIdx.x * layout.slice_rows, end = min(begin + layout.slice_rows, layout.rows);
    int step = blockDim.x >> layout.width_bits, own_row = threadIdx.x >> layout.width_bits,
        batch_rows = IN_FLIGHT * step;
    /* Visits this thread's rows in the batch that starts at `start`. */
    auto for_rows = [&](int start, auto visit) {
#pragma unroll
        for (int k = 0; k < IN_FLIGHT; k++) {
            int row = start + k * step + own_row;
            if (start + k * step < end) visit(k, row * layout.packs + pack, row < end);
        }
    };
#if __CUDA_ARCH__ >= 900
    __shared__ float2 by_slice[MAX_CLUSTER][MAX_CHANNELS];
    __shared__ uint64_t arrivals;
    Barrier gathered = {shared_address(&arrivals)};
    bool clustered = passes == BOTH && gridDim.x > 1;
    if (clustered) {
        if (threadIdx.x == 0) {
            gathered.init(1);
            gathered.arrive_expecting(gridDim.x * width * size * sizeof(float2));
            fence_barrier_init();
        }
        /* No block may send its sums before every block's barrier is set up. */
        __syncthreads();
        cluster_arrive();
        cluster_wait();
    }
#endif

    /* The first batch of rows stays in registers for the second pass; at small batches it is the only one. */
    alignas(16) typename Op::Origin origin;
    typename Op::Channel own = {};
    typename Op::Row held[IN_FLIGHT] = {};
    op.load_early(origin, pack);
    if (passes != FIRST && has_channel) op.load_early(own, channel, channels);
    for_rows(begin, [&](int k, int i, bool inside) {
        if (inside) op.load_early(held[k], i);
    });
    pdl_wait_and_trigger();
    op.load_late(origin, pack);
    if (passes == BOTH && has_channel) op.load_late(own, channel);
    for_rows(begin, [&](int k, int i, bool inside) {
        if (inside) op.load_late(held[k], i, passes != FIRST);
    });

    float2 total = {};
    if (passes == SECOND) {
        double2 sums = add_partials<MAX_THREADS>(layout, channels, blockIdx.y * width * size,
                                                 layout.width_bits + (size == 8 ? 3 : 2));
        if (has_channel) total = op.centre(sums, own, layout.all);
    } else {
        float2 sums[size] = {};
        auto add_rows = [&](int start, typename Op::Row(&rows)[IN_FLIGHT]) {
            for_rows(start, [&](int k, int, bool inside) {
                if (!inside) return;
                for (int j = 0; j < size; j++) op.add(sums[j], rows[k], origin, j);
            });
        };
        /* Registers hold too few loads to keep memory busy, so each batch asks the L2 cache for the next. */
        for (int start = begin + batch_rows; start < end; start += batch_rows) {
            typename Op::Row rows[IN_FLIGHT] = {};
            for_rows(start, [&](int k, int i, bool inside) {
                if (!inside) return;
                op.load_early(rows[k], i);
                op.load_late(rows[k], i, false);
            });
            for_rows(start + batch_rows, [&](int, int i, bool inside) {
                if (inside) op.prefetch(i, false);
            });
            add_rows(start, rows);
        }
        add_rows(begin, held);
        add_across_warp(by_warp[threadIdx.x / 32], sums, width);
        __syncthreads(); /* every warp's row of by_warp is written */
        if (has_channel) total = add_column(by_warp[0], MAX_CHANNELS, blockDim.x / 32);
    }
    if (passes == FIRST) {
        if (has_channel) layout.partials[blockIdx.x * channels + channel] = total;
        return;
    }
#if __CUDA_ARCH__ >= 900
    if (clustered && has_channel) {
        uint32_t slot = shared_address(&by_slice[blockIdx.x][threadIdx.x]);
        for (int rank = 0; rank < gridDim.x; rank++)
            send_pair(in_block(slot, rank), in_block(gathered.address, rank), total.x, total.y);
        gathered.wait(0);
        total = add_column(by_slice[0], MAX_CHANNELS, gridDim.x);
    }
#endif
    if (has_channel)
        coefficients[threadIdx.x] = op.coefficients(total, own, channel, channels, layout.all, blockIdx.x == 0);
    __syncthreads(); /* one thread wrote each coefficient, and many read it */

    typename Op::Factors factors[size];
    for (int j = 0; j < size; j++) factors[j] = coefficients[column * size + j];
    for_rows(begin, [&](int k, int i, bool inside) { op.write(held[k], factors, inside ? i : -1); });
    /* Backwards, as the rows read last are the likeliest to be in a cache still. */
    for (int start = begin + (end - begin - 1) / batch_rows * batch_rows; start > begin; start -= batch_rows) {
        for_rows(start, [&](int k, int i, bool inside) {
            if (!inside) return;
            op.load_early(held[k], i);
            op.load_late(held[k], i, true);
        });
        if (start - batch_rows > begin) for_rows(start - batch_rows, [&](int, int i, bool) { op.prefetch(i, true); });
        for_rows(start, [&](int k, int i, bool inside) { op.write(held[k], factors, inside ? i : -1); });
    }
}

enum { GATHERED_BITS = 2, GATHERED_CHANNELS = 1 << GATHERED_BITS, GATHERING_WARPS = 8 };

/* Sums are `centred` if they are of our own first pass. */
template <typename Op> __global__ void gather(Op op, Layout layout, bool centred, typename Op::Factors *coefficients) {
    int channels = layout.packs * Op::size, channel = blockIdx.x * GATHERED_CHANNELS + threadIdx.x % GATHERED_CHANNELS;
    typename Op::Channel own;
    op.load_early(own, channel, channels);
    pdl_wait_and_trigger();
    if (centred) op.load_late(own, channel);
    double2 total = add_partials<32 * GATHERING_WARPS>(layout, channels, blockIdx.x * GATHERED_CHANNELS, GATHERED_BITS);
    if (threadIdx.x >= GATHERED_CHANNELS) return;
    float2 sums = centred ? float2{float(total.x), float(total.y)} : op.centre(total, own, layout.all);
    coefficients[channel] = op.coefficients(sums, own, channel, channels, layout.all, true);
}

Layout matrix_of(const rn_task *task, rn_id id) {
    rn_shape x = shape_of(task, id);
    return {x.n * x.h * x.w, int(x.c * rn_dtype_bytes(dtype_of(task, id)) / 16)};
}

void offer_one(rn_offers *offers, const Layout &matrix, int width, int slices, bool clustered, int most_threads) {
    int items = ceil_div(matrix.rows, slices) * width;
    int threads =
        min(max(ceil_div(items, 32 * (items <= most_threads ? 1 : IN_FLIGHT)) * 32, int(MAX_CHANNELS)), most_threads);
    const char *kind = slices == 1 ? "block" : clustered ? "cluster" : "two-pass";
    rn_candidate *candidate = rn_offer(offers, "rn50:bn %s %d wide %d slices %d threads", kind, width, slices, threads);
    if (!candidate) return;
    candidate->settings[WIDTH] = width;
    candidate->settings[SLICES] = slices;
    candidate->settings[THREADS] = threads;
    candidate->settings[CLUSTERED] = clustered;
    candidate->settings[APPLIED_ROWS] = IN_FLIGHT;
}

/* In one launch every block adds the partial sums of its own channels, which pays while they are few. */
void offer_fused(rn_offers *offers, const rn_task *task, const rn_candidate *before) {
    if (!before || (task->node->op != RN_BN && task->node->op != RN_BN_GRAD)) return;
    int partial_sums = before->settings[PARTIAL_SUMS];
    for (int rows : {4, 2}) {
        rn_candidate *candidate = rn_offer(offers, "rn50:bn from %d sums %d rows", partial_sums, rows);
        pass_sums(candidate, partial_sums);
        candidate->settings[APPLIED_ROWS] = rows;
    }
    if (rn_node_is_merged(task->node)) return;
    Layout matrix = matrix_of(task, task->node->in.x);
    int size = shape_of(task, task->node->in.x).c / matrix.packs;
    for (int width = 8; width >= 2; width /= 2) {
        for (int threads = MAX_THREADS; threads >= MAX_THREADS / 4 && matrix.packs % width == 0; threads /= 2) {
            int at_once = task->gpu->sms * (MAX_THREADS / threads) / (matrix.packs / width);
            int slices = min(ceil_div(matrix.rows * width, threads), at_once);
            if (!slices || partial_sums * width * size > 16 * threads) continue;
            rn_candidate *candidate = rn_offer(offers, "rn50:bn from %d sums %d wide %d slices %d threads",
                                               partial_sums, width, slices, threads);
            pass_sums(candidate, partial_sums);
            candidate->settings[WIDTH] = width;
            candidate->settings[SLICES] = slices;
            candidate->settings[THREADS] = threads;
        }
    }
}

rs_status offer(rn_offers *offers, const rn_task *task, rs_error *) {
    const rn_node *node = task->node;
    if (node->op != RN_BN && node->op != RN_BN_GRAD) return RS_OK;
    Layout matrix = matrix_of(task, rn_node_summed(node));
    bool merged = rn_node_is_merged(node); /* which takes two passes */
    int sms = task->gpu->sms;
    for (int width = 8; width >= (dtype_of(task, task->node->in.x) == RN_F32 ? 2 : 1); width /= 2) {
        if (matrix.packs % width) continue;
        int strips = matrix.packs / width, items = matrix.rows * width;
        for (int threads = MAX_THREADS; threads >= MAX_THREADS / 2; threads /= 2) {
            for (int slices = 1; slices <= (task->gpu->capability >= 90 ? MAX_CLUSTER : 1); slices *= 2) {
                bool too_few = 4 * strips * slices < sms && items > slices * IN_FLIGHT * threads;
                bool too_many = slices > 1 && (strips * slices > 2 * sms || items < 64 * slices);
                if (!merged && !too_few && !too_many) offer_one(offers, matrix, width, slices, slices > 1, threads);
            }
            int slices = min(sms * (MAX_THREADS / threads) / strips, items / threads);
            if (merged || slices > 1) offer_one(offers, matrix, width, max(slices, 2), false, threads);
        }
    }
    return RS_OK;
}

/* How many partial sums pass through the workspace. The coefficients follow them there. */
int count_partials(const rn_candidate &candidate) {
    const int *settings = candidate.settings;
    return !candidate.fused && settings[SLICES] > 1 && !settings[CLUSTERED] ? settings[SLICES] : settings[PARTIAL_SUMS];
}

rs_status build(rn_kernel *kernel, const rn_task *task, rs_error *) {
    if (int partials = count_partials(kernel->candidate))
        kernel->workspace_bytes = (partials * sizeof(float2) + sizeof(float4)) * shape_of(task, task->node->in.x).c;
    return RS_OK;
}

/* `first_pass` is `op` as the first pass sees it. They differ only in a merged node. */
template <typename FirstPass, typename Op>
rs_status run(const FirstPass &first_pass, const Op &op, const rn_candidate &candidate, const rn_task *task,
              const rn_queue *queue, rs_error *err) {
    const int *settings = candidate.settings;
    int partials = count_partials(candidate);
    rn_queue next = *queue; /* for the launches after the first */
    next.dependent = task->gpu->capability >= 90;
    Layout layout = matrix_of(task, rn_node_summed(task->node));
    layout.partials = static_cast<float2 *>(queue->workspace);
    layout.n_partials = partials;
    layout.all = Rows::of(matrix_of(task, task->node->in.x).rows);
    if (settings[SLICES]) {
        layout.width_bits = __builtin_ctz(settings[WIDTH]);
        layout.slice_rows = ceil_div(layout.rows, settings[SLICES]);
        Geometry geometry = {dim3(settings[SLICES], layout.packs / settings[WIDTH]), unsigned(settings[THREADS])};
        geometry.cluster.x = partials ? 1 : settings[SLICES];
        auto kernel = candidate.fused ? normalise<FirstPass, SECOND>
                      : partials      ? normalise<FirstPass, FIRST>
                                      : normalise<FirstPass, BOTH>;
        RS_TRY(launch_kernel(kernel, geometry, queue, err, first_pass, layout));
        if (candidate.fused || !partials) return RS_OK;
        queue = &next;
    }
    int channels = layout.packs * Op::size;
    auto *coefficients = reinterpret_cast<typename Op::Factors *>(layout.partials + partials * channels);
    Geometry geometry = {unsigned(channels / GATHERED_CHANNELS),
                         32u * min(ceil_div(partials, 32), int(GATHERING_WARPS))};
    RS_TRY(launch_kernel(gather<Op>, geometry, queue, err, op, layout, !candidate.fused, coefficients));
    return launch_second_pass(op, reinterpret_cast<float4 *>(coefficients), settings[APPLIED_ROWS], task, &next, err);
}

rs_status launch(const rn_kernel *kernel, const rn_task *task, const rn_queue *queue, rs_error *err) {
    const rn_node *node = task->node;
    const rn_operands &in = node->in;
    return with_type(dtype_of(task, in.x), [&](auto type) {
        using T = decltype(type);
        auto run_with = [&](auto first_pass, auto op) {
            return run(first_pass, op, kernel->candidate, task, queue, err);
        };
        if (node->op == RN_BN_GRAD) {
            Backward<T> op = Backward<T>::of(task, node), first_pass = op;
            first_pass.x = packs_of<T>(task, rn_node_summed(node));
            return run_with(first_pass, op);
        }
        Forward<T> op = Forward<T>::of(task, node);
        return in.px ? run_with(op, Projected<T>::of(task, node)) : run_with(op, op);
    });
}

} // namespace

RN_FAMILY(batch_norm, offer, offer_fused, build, launch);
