/* Batch norm's kernels. A block owns a few packs of channels and a slice of the rows. Slices meet in one of three ways,
 * and the tuner picks: there is only one; they form a cluster and write to each other's shared memory; or their sums go
 * to the workspace, and two more launches gather and apply them. Those two are all that is left where the kernel
 * before has taken the sums. All add in a fixed order. */
#include "model/cuda/kernels/batch_norm.cuh"
#include "model/cuda/kernels/cluster.cuh"

namespace {

enum { LANES, SLICES, THREADS, CLUSTERED, APPLIED_ROWS }; /* a candidate's settings */
enum { MAX_THREADS = 512, MAX_CHANNELS = 64, MAX_CLUSTER = 16, IN_FLIGHT = 4 };
enum Passes { BOTH, FIRST };

struct Layout {
    int rows, packs; /* the tensor, as a matrix */
    int lane_bits;   /* 2^lane_bits neighbouring threads cover the block's packs of one row */
    int slice_rows;
    float2 *partials; /* [slice][channel] between two launches */
};

/* Adds over the warp's rows, and leaves one float2 a channel in `out`. The first two rounds trade halves rather than
 * whole sets, which takes a third of the shuffles. */
template <int size> __device__ void add_across_warp(float2 *out, float2 (&sums)[size], int lanes) {
    int lane = threadIdx.x % 32, first = lane / 8 * (size / 4);
    trade_halves(sums, size / 2, 16);
    trade_halves(sums, size / 4, 8);
    for (int j = 0; j < size / 4; j++) {
        for (int distance = 4; distance >= lanes; distance /= 2) {
            sums[j].x += __shfl_xor_sync(~0u, sums[j].x, distance);
            sums[j].y += __shfl_xor_sync(~0u, sums[j].y, distance);
        }
        if (lane % 8 < lanes) out[lane % 8 * size + first + j] = sums[j];
    }
}

__device__ float2 add_column(const float2 (*table)[MAX_CHANNELS], int rows) {
    float2 total = {};
#pragma unroll 4
    for (int row = 0; row < rows; row++)
        total = {total.x + table[row][threadIdx.x].x, total.y + table[row][threadIdx.x].y};
    return total;
}

/* The grid is (slices, groups of channels). */
template <typename Op, Passes passes> __global__ void __launch_bounds__(MAX_THREADS) normalise(Op op, Layout layout) {
    constexpr int size = Op::size;
    __shared__ float2 by_warp[MAX_THREADS / 32][MAX_CHANNELS];
    __shared__ float3 coefficients[MAX_CHANNELS];
    int lanes = 1 << layout.lane_bits, lane = threadIdx.x & (lanes - 1), pack = blockIdx.y * lanes + lane;
    int channels = layout.packs * size, channel = blockIdx.y * lanes * size + threadIdx.x;
    bool has_channel = threadIdx.x < lanes * size;
    int begin = blockIdx.x * layout.slice_rows, end = min(begin + layout.slice_rows, layout.rows);
    int step = blockDim.x >> layout.lane_bits, own_row = threadIdx.x >> layout.lane_bits, batch_rows = IN_FLIGHT * step;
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
            gathered.arrive_expecting(gridDim.x * lanes * size * sizeof(float2));
            publish_barriers();
        }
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
    take_turn();
    op.load_late(origin, pack);
    if (passes != FIRST && has_channel) op.load_late(own, channel);

    float2 sums[size] = {};
    auto add_rows = [&](int start, typename Op::Row(&rows)[IN_FLIGHT]) {
        for_rows(start, [&](int k, int, bool inside) {
            if (!inside) return;
            for (int j = 0; j < size; j++) op.add(sums[j], rows[k], origin, j);
        });
    };
    for_rows(begin, [&](int k, int i, bool inside) {
        if (inside) op.load_late(held[k], i, passes == BOTH);
    });
    /* Registers hold too few loads to keep memory busy, so each batch asks the L2 cache for the next. */
    for (int start = begin + batch_rows; start < end; start += batch_rows) {
        typename Op::Row rows[IN_FLIGHT] = {};
        for_rows(start, [&](int k, int i, bool inside) {
            if (inside) op.load_early(rows[k], i), op.load_late(rows[k], i, false);
        });
        for_rows(start + batch_rows, [&](int, int i, bool inside) {
            if (inside) op.prefetch(i, false);
        });
        add_rows(start, rows);
    }
    add_rows(begin, held);
    add_across_warp(by_warp[threadIdx.x / 32], sums, lanes);
    __syncthreads();
    float2 total = has_channel ? add_column(by_warp, blockDim.x / 32) : float2{};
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
        total = add_column(by_slice, gridDim.x);
    }
#endif
    if (has_channel)
        coefficients[threadIdx.x] = op.coefficients(total, own, channel, channels, layout.rows, blockIdx.x == 0);
    __syncthreads();

    float3 factors[size];
    for (int j = 0; j < size; j++) factors[j] = coefficients[lane * size + j];
    for_rows(begin, [&](int k, int i, bool inside) { op.write(held[k], origin, factors, i, inside); });
    /* Backwards, as the rows read last are the likeliest to be in a cache still. */
    for (int start = begin + (end - begin - 1) / batch_rows * batch_rows; start > begin; start -= batch_rows) {
        for_rows(start, [&](int k, int i, bool inside) {
            if (inside) op.load_early(held[k], i), op.load_late(held[k], i, true);
        });
        if (start - batch_rows > begin) for_rows(start - batch_rows, [&](int, int i, bool) { op.prefetch(i, true); });
        for_rows(start, [&](int k, int i, bool inside) { op.write(held[k], origin, factors, i, inside); });
    }
}

enum { GATHERED_CHANNELS = 4, GATHERING_WARPS = 8, APPLYING_THREADS = 256 };

/* In double precision, as another kernel's sums are not `centred`: the variance cancels out of them. */
template <typename Op> __global__ void gather(Op op, Layout layout, int parts, bool centred, float3 *coefficients) {
    __shared__ double2 by_warp[GATHERING_WARPS][GATHERED_CHANNELS];
    int channels = layout.packs * Op::size, channel = blockIdx.x * GATHERED_CHANNELS + threadIdx.x % GATHERED_CHANNELS;
    typename Op::Channel own;
    op.load_early(own, channel, channels);
    take_turn();
    if (centred) op.load_late(own, channel);
    double2 total = {};
#pragma unroll 4
    for (int part = threadIdx.x / GATHERED_CHANNELS; part < parts; part += blockDim.x / GATHERED_CHANNELS) {
        float2 sums = layout.partials[part * channels + channel];
        total = {total.x + sums.x, total.y + sums.y};
    }
    for (int distance = GATHERED_CHANNELS; distance < 32; distance *= 2)
        total = {total.x + __shfl_xor_sync(~0u, total.x, distance), total.y + __shfl_xor_sync(~0u, total.y, distance)};
    if (threadIdx.x % 32 < GATHERED_CHANNELS) by_warp[threadIdx.x / 32][threadIdx.x % 32] = total;
    __syncthreads();
    if (threadIdx.x >= GATHERED_CHANNELS) return;
    for (int warp = 1; warp < blockDim.x / 32; warp++)
        total = {total.x + by_warp[warp][threadIdx.x].x, total.y + by_warp[warp][threadIdx.x].y};
    float2 sums = centred ? float2{float(total.x), float(total.y)} : op.centre(total, own, layout.rows);
    coefficients[channel] = op.coefficients(sums, own, channel, channels, layout.rows, true);
}

/* Many short blocks, which fit in beside the other lanes' kernels. They start from the last rows, which are the
 * likeliest to be in the cache still, and load them while `gather` runs: that has waited for all else. */
template <typename Op, int in_flight>
__global__ void __launch_bounds__(APPLYING_THREADS) apply(Op op, Layout layout, const float4 *coefficients) {
    constexpr int size = Op::size;
    unsigned groups = layout.packs >> layout.lane_bits, block = gridDim.x - 1 - blockIdx.x;
    int pack = (block % groups << layout.lane_bits) + threadIdx.x % (1u << layout.lane_bits);
    int step = APPLYING_THREADS >> layout.lane_bits;
    int first = block / groups * in_flight * step + (threadIdx.x >> layout.lane_bits);
    alignas(16) typename Op::Origin origin;
    typename Op::Row rows[in_flight] = {};
    op.load_early(origin, pack);
#pragma unroll
    for (int k = 0, row = first; k < in_flight; k++, row += step)
        if (row < layout.rows) op.load_last(rows[k], row * layout.packs + pack);
    take_turn();
    alignas(16) float3 factors[size];
    for (int j = 0; j < 3 * size / 4; j++)
        reinterpret_cast<float4 *>(factors)[j] = coefficients[pack * (3 * size / 4) + j];
#pragma unroll
    for (int k = 0, row = first; k < in_flight; k++, row += step)
        op.write(rows[k], origin, factors, row * layout.packs + pack, row < layout.rows);
}

Layout matrix_of(const rn_task *task) {
    rn_shape x = shape_of(task, task->node->in.x);
    return {x.n * x.h * x.w, int(x.c * rn_dtype_bytes(dtype_of(task, task->node->in.x)) / 16)};
}

void offer_one(rn_offers *offers, const Layout &matrix, int lanes, int slices, bool clustered, int most_threads) {
    int items = ceil_div(matrix.rows, slices) * lanes;
    int threads =
        min(max(ceil_div(items, 32 * (items <= most_threads ? 1 : IN_FLIGHT)) * 32, int(MAX_CHANNELS)), most_threads);
    const char *kind = slices == 1 ? "block" : clustered ? "cluster" : "two-pass";
    rn_candidate *candidate =
        rn_offer(offers, "rn50:bn %s %d lanes %d slices %d threads", kind, lanes, slices, threads);
    if (!candidate) return;
    candidate->settings[LANES] = lanes;
    candidate->settings[SLICES] = slices;
    candidate->settings[THREADS] = threads;
    candidate->settings[CLUSTERED] = clustered;
    candidate->settings[APPLIED_ROWS] = IN_FLIGHT;
}

rs_status offer(rn_offers *offers, const rn_task *task, rs_error *) {
    if (task->node->op != RN_BN && task->node->op != RN_BN_GRAD) return RS_OK;
    if (task->parts) {
        for (int rows : {4, 2}) {
            rn_candidate *candidate = rn_offer(offers, "rn50:bn from sums %d rows", rows);
            candidate->parts = task->parts;
            candidate->settings[APPLIED_ROWS] = rows;
        }
        return RS_OK;
    }
    Layout matrix = matrix_of(task);
    int processors = task->gpu->processors;
    for (int lanes = 8; lanes >= (dtype_of(task, task->node->in.x) == RN_F32 ? 2 : 1); lanes /= 2) {
        if (matrix.packs % lanes) continue;
        int groups = matrix.packs / lanes, items = matrix.rows * lanes;
        for (int threads = MAX_THREADS; threads >= MAX_THREADS / 2; threads /= 2) {
            for (int slices = 1; slices <= (task->gpu->capability >= 90 ? MAX_CLUSTER : 1); slices *= 2) {
                bool too_few = 4 * groups * slices < processors && items > slices * IN_FLIGHT * threads;
                bool too_many = slices > 1 && (groups * slices > 2 * processors || items < 64 * slices);
                if (!too_few && !too_many) offer_one(offers, matrix, lanes, slices, slices > 1, threads);
            }
            int slices = min(processors * (MAX_THREADS / threads) / groups, items / threads);
            if (slices > 1) offer_one(offers, matrix, lanes, slices, false, threads);
        }
    }
    return RS_OK;
}

/* How many parts of the sums pass through the workspace. The coefficients follow them there. */
int parts_of(const rn_candidate &candidate) {
    const int *settings = candidate.settings;
    return settings[SLICES] > 1 && !settings[CLUSTERED] ? settings[SLICES] : candidate.parts;
}

rs_status build(rn_kernel *kernel, const rn_task *task, rs_error *) {
    if (int parts = parts_of(kernel->candidate))
        kernel->workspace_bytes = (parts * sizeof(float2) + sizeof(float3)) * shape_of(task, task->node->in.x).c;
    return RS_OK;
}

template <typename Op>
rs_status gather_and_apply(const Op &op, Layout layout, const rn_candidate &candidate, const rn_queue *queue,
                           const rn_queue *next, rs_error *err) {
    int parts = parts_of(candidate), channels = layout.packs * Op::size, rows = candidate.settings[APPLIED_ROWS];
    void *coefficients = layout.partials + parts * channels;
    Geometry geometry = {unsigned(channels / GATHERED_CHANNELS), 32u * min(ceil_div(parts, 32), int(GATHERING_WARPS))};
    RS_TRY(launch_kernel(gather<Op>, geometry, queue, err, op, layout, parts, !candidate.parts,
                         static_cast<float3 *>(coefficients)));
    layout.lane_bits = __builtin_ctz(layout.packs | 32);
    unsigned blocks =
        ceil_div(layout.rows, rows * APPLYING_THREADS >> layout.lane_bits) * (layout.packs >> layout.lane_bits);
    return launch_kernel(rows == 4 ? apply<Op, 4> : apply<Op, 2>, {blocks, APPLYING_THREADS}, next, err, op, layout,
                         static_cast<const float4 *>(coefficients));
}

template <typename Op>
rs_status run(const Op &op, const rn_candidate &candidate, const rn_task *task, const rn_queue *queue, rs_error *err) {
    const int *settings = candidate.settings;
    rn_queue next = {queue->stream, queue->workspace, task->gpu->capability >= 90};
    Layout layout = matrix_of(task);
    layout.partials = static_cast<float2 *>(queue->workspace);
    if (candidate.parts) return gather_and_apply(op, layout, candidate, queue, &next, err);
    layout.lane_bits = __builtin_ctz(settings[LANES]);
    layout.slice_rows = ceil_div(layout.rows, settings[SLICES]);
    Geometry geometry = {dim3(settings[SLICES], layout.packs / settings[LANES]), unsigned(settings[THREADS])};
    if (!parts_of(candidate)) {
        geometry.cluster.x = settings[SLICES];
        return launch_kernel(normalise<Op, BOTH>, geometry, queue, err, op, layout);
    }
    RS_TRY(launch_kernel(normalise<Op, FIRST>, geometry, queue, err, op, layout));
    return gather_and_apply(op, layout, candidate, &next, &next, err);
}

rs_status launch(const rn_kernel *kernel, const rn_task *task, const rn_queue *queue, rs_error *err) {
    const rn_operands &in = task->node->in, &out = task->node->out;
    auto floats = [&](rn_id id) { return data_of<float>(task, id); };
    return with_type(dtype_of(task, in.x), [&](auto type) {
        using T = decltype(type);
        auto packs = [&](rn_id id) { return packs_of<T>(task, id); };
        if (task->node->op == RN_BN)
            return run(Forward<T>{packs(in.x), packs(in.z), packs(out.y), data_of<uint8_t>(task, out.mask),
                                  floats(in.w), floats(in.b), floats(out.mean), floats(out.var), floats(out.stats),
                                  task->node->relu},
                       kernel->candidate, task, queue, err);
        return run(Backward<T>{packs(in.x), packs(in.dy), data_of<uint8_t>(task, in.mask), packs(out.dx), packs(out.dz),
                               floats(in.w), floats(in.stats), floats(out.dw), floats(out.db)},
                   kernel->candidate, task, queue, err);
    });
}

} // namespace

RN_FAMILY(batch_norm, offer, build, launch);
