/* Batch norm by the batch's statistics, with the residual and ReLU inside, and its gradient.
 *
 * Both directions have one shape: take two sums for each channel over all rows (pixels), turn them into coefficients,
 * and go over the rows again. A block owns a few packs of channels and a slice of the rows. Slices meet in one of
 * three ways, and the tuner picks: there is only one; they form a cluster and write to each other's shared memory; or
 * the two passes are two launches, with the partial sums in the workspace. All add in a fixed order. */
#include "model/cuda/kernels/cluster.cuh"
#include "model/cuda/kernels/common.cuh"

namespace {

enum { LANES, SLICES, THREADS, CLUSTERED }; /* a candidate's settings */
enum { MAX_THREADS = 512, MAX_CHANNELS = 64, MAX_CLUSTER = 16, IN_FLIGHT = 4 };
enum Passes { BOTH, FIRST, SECOND };

struct Layout {
    int rows, packs; /* the tensor, as a matrix */
    int lane_bits;   /* 2^lane_bits neighbouring threads cover the block's packs of one row */
    int slice_rows;

    float2 *partials; /* [slice][channel] between two launches */
};

template <typename T> struct Forward {
    static constexpr int size = Pack<T>::size;
    const Pack<T> *x, *z;
    Pack<T> *y;
    uint8_t *mask;
    const float *weight, *bias;
    float *running_mean, *running_variance, *stats;
    bool rectify;

    struct Row {
        Pack<T> x, z;
    };
    /* Sums are of x minus the channel's first value: near the mean, so that the variance does not cancel away. */
    struct Origin {
        Pack<T> values;
    };
    struct Channel {
        float weight, bias, running_mean, running_variance, origin;
    };

    __device__ void load_early(Origin &, int) const {}
    __device__ void load_late(Origin &origin, int pack) const { origin.values = x[pack]; }
    __device__ void load_early(Row &, int) const {}
    __device__ void load_late(Row &row, int i, bool for_output) const {
        row.x = x[i];
        if (for_output && z) row.z = z[i];
    }
    __device__ void load_early(Channel &own, int c, int) const {
        own = {weight[c], bias[c], running_mean[c], running_variance[c]};
    }
    __device__ void load_late(Channel &own, int c) const { own.origin = float(reinterpret_cast<const T *>(x)[c]); }

    __device__ void prefetch(int i, bool for_output) const {
        prefetch_line(x + i);
        if (for_output && z) prefetch_line(z + i);
    }

    __device__ void add(float2 &sums, const Row &row, const Origin &origin, int j) const {
        float offset = row.x[j] - origin.values[j];
        sums.x += offset;
        sums.y += offset * offset;
    }

    __device__ float3 coefficients(float2 sums, const Channel &own, int c, int channels, int rows, bool keeper) const {
        float share = __frcp_rn(rows), offset = sums.x * share, mean = own.origin + offset;
        float variance = relu(sums.y * share - offset * offset), inverse = rsqrtf(variance + RN_BN_EPSILON);
        if (keeper) {
            stats[c] = mean;
            stats[channels + c] = inverse;
            running_mean[c] = own.running_mean + RN_BN_MOMENTUM * (mean - own.running_mean);
            float unbiased = __fdividef(variance * rows, max(rows - 1, 1));
            running_variance[c] = own.running_variance + RN_BN_MOMENTUM * (unbiased - own.running_variance);
        }
        return {mean, own.weight * inverse, own.bias};
    }

    /* Whole warps call this. */
    __device__ void write(const Row &row, const Origin &, const float3 (&k)[size], int i, bool inside) const {
        float values[size];
        unsigned bits = 0;
        for (int j = 0; j < size; j++) {
            values[j] = (row.x[j] - k[j].x) * k[j].y + k[j].z + row.z[j];
            bits |= (values[j] > 0) << j;
            values[j] = at_least(values[j], rectify ? 0 : -INFINITY);
        }
        if (size == 4) bits |= __shfl_xor_sync(~0u, bits, 1) << 4; /* two packs share a byte */
        if (!inside) return;
        y[i] = Pack<T>::of(values);
        if (mask && i % (8 / size) == 0) mask[i / (8 / size)] = bits;
    }
};

template <typename T> struct Backward {
    static constexpr int size = Pack<T>::size;
    const Pack<T> *x, *dy;
    const uint8_t *mask;
    Pack<T> *dx, *dz;
    const float *weight, *stats;
    float *dw, *db;

    struct Row {
        Pack<T> x, dy;
        unsigned bits;

        __device__ float gradient(int j) const {
            return bits >> (j + (size == 4 ? threadIdx.x % 2 * 4 : 0)) & 1 ? dy[j] : 0;
        }
    };
    struct Origin {
        float means[size];
    };
    struct Channel {
        float weight, inverse;
    };

    __device__ void load_early(Origin &origin, int pack) const {
        for (int j = 0; j < size; j += 4)
            *reinterpret_cast<float4 *>(origin.means + j) = *reinterpret_cast<const float4 *>(stats + pack * size + j);
    }
    __device__ void load_late(Origin &, int) const {}
    __device__ void load_early(Row &row, int i) const {
        row.x = x[i];
        row.bits = mask ? mask[i / (8 / size)] : 0xff;
    }
    __device__ void load_late(Row &row, int i, bool) const { row.dy = dy[i]; }
    __device__ void load_early(Channel &own, int c, int channels) const { own = {weight[c], stats[channels + c]}; }
    __device__ void load_late(Channel &, int) const {}
    __device__ void prefetch(int i, bool) const { prefetch_line(x + i), prefetch_line(dy + i); }

    __device__ void add(float2 &sums, const Row &row, const Origin &origin, int j) const {
        sums.x += row.gradient(j);
        sums.y += row.gradient(j) * (row.x[j] - origin.means[j]);
    }

    __device__ float3 coefficients(float2 sums, const Channel &own, int c, int, int rows, bool keeper) const {
        if (keeper) {
            db[c] = sums.x;
            dw[c] = sums.y * own.inverse;
        }
        float scale = own.weight * own.inverse, share = scale * __frcp_rn(rows);
        return {scale, -share * sums.y * own.inverse * own.inverse, -share * sums.x};
    }

    __device__ void write(const Row &row, const Origin &origin, const float3 (&k)[size], int i, bool inside) const {
        if (!inside) return;
        float gradients[size], values[size];
        for (int j = 0; j < size; j++) {
            gradients[j] = row.gradient(j);
            values[j] = k[j].x * gradients[j] + (k[j].y * (row.x[j] - origin.means[j]) + k[j].z);
        }
        dx[i] = Pack<T>::of(values);
        if (dz) dz[i] = Pack<T>::of(gradients);
    }
};

/* Adds over the warp's rows, and leaves one float2 a channel in `out`. The first two rounds trade halves rather than
 * whole sets, which takes a third of the shuffles. */
template <int size> __device__ void add_across_warp(float2 *out, float2 (&sums)[size], int lanes) {
    int lane = threadIdx.x % 32, first = 0;
    auto from = [](float2 value, int distance) {
        return float2{__shfl_xor_sync(~0u, value.x, distance), __shfl_xor_sync(~0u, value.y, distance)};
    };
#pragma unroll
    for (int round = 0; round < 2; round++) {
        int distance = 16 >> round, kept = size / 2 >> round;
        bool upper = lane & distance;
        first += upper ? kept : 0;
#pragma unroll
        for (int j = 0; j < kept; j++) {
            float2 own = upper ? sums[j + kept] : sums[j], other = from(upper ? sums[j] : sums[j + kept], distance);
            sums[j] = {own.x + other.x, own.y + other.y};
        }
    }
    for (int j = 0; j < size / 4; j++) {
        for (int distance = 4; distance >= lanes; distance /= 2) {
            float2 other = from(sums[j], distance);
            sums[j] = {sums[j].x + other.x, sums[j].y + other.y};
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
        if (inside && passes == SECOND) op.load_late(held[k], i, true); /* the first launch has waited for it */
    });
    take_turn();
    op.load_late(origin, pack);
    if (passes != FIRST && has_channel) op.load_late(own, channel);

    float2 total = {};
    if (passes != SECOND) {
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
        if (has_channel) total = add_column(by_warp, blockDim.x / 32);
    }
    if (passes == FIRST) {
        if (has_channel) layout.partials[blockIdx.x * channels + channel] = total;
        return;
    }
    if (passes == SECOND) {
        int width = lanes * size, groups = min(int(blockDim.x) / width, MAX_THREADS / 32), group = threadIdx.x / width;
        const float2 *column = layout.partials + blockIdx.y * width + threadIdx.x % width;
#pragma unroll 8
        for (int slice = group; group < groups && slice < gridDim.x; slice += groups)
            total = {total.x + column[slice * channels].x, total.y + column[slice * channels].y};
        if (group < groups) by_warp[group][threadIdx.x % width] = total;
        __syncthreads();
        if (has_channel) total = add_column(by_warp, groups);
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
}

rs_status offer(rn_offers *offers, const rn_task *task, rs_error *) {
    if (task->node->op != RN_BN && task->node->op != RN_BN_GRAD) return RS_OK;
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

bool is_two_launches(const int *settings) { return settings[SLICES] > 1 && !settings[CLUSTERED]; }

rs_status build(rn_kernel *kernel, const rn_task *task, rs_error *) {
    const int *settings = kernel->candidate.settings;
    if (is_two_launches(settings))
        kernel->workspace_bytes = sizeof(float2) * settings[SLICES] * shape_of(task, task->node->in.x).c;
    return RS_OK;
}

template <typename Op>
rs_status run(const Op &op, const int *settings, const rn_task *task, const rn_queue *queue, rs_error *err) {
    Layout layout = matrix_of(task);
    layout.lane_bits = __builtin_ctz(settings[LANES]);
    layout.slice_rows = ceil_div(layout.rows, settings[SLICES]);

    layout.partials = static_cast<float2 *>(queue->workspace);
    Geometry geometry = {dim3(settings[SLICES], layout.packs / settings[LANES]), unsigned(settings[THREADS])};
    if (!is_two_launches(settings)) {
        geometry.cluster.x = settings[SLICES];
        return launch_kernel(normalise<Op, BOTH>, geometry, queue, err, op, layout);
    }
    RS_TRY(launch_kernel(normalise<Op, FIRST>, geometry, queue, err, op, layout));
    rn_queue second = {queue->stream, queue->workspace, task->gpu->capability >= 90};
    return launch_kernel(normalise<Op, SECOND>, geometry, &second, err, op, layout);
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
                       kernel->candidate.settings, task, queue, err);
        return run(Backward<T>{packs(in.x), packs(in.dy), data_of<uint8_t>(task, in.mask), packs(out.dx), packs(out.dz),
                               floats(in.w), floats(in.stats), floats(out.dw), floats(out.db)},
                   kernel->candidate.settings, task, queue, err);
    });
}

} // namespace

RN_FAMILY(batch_norm, offer, build, launch);
