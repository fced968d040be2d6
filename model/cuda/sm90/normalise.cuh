/* A batch norm, or its gradient, at the end of the convolution's own kernel.
 *
 * The epilogue has written the block's tiles and taken their sums. The blocks of one strip of channels post those sums
 * in the mailbox, and each adds them all, in a fixed order. It then goes over its own tiles again, which are in the L2
 * cache or nearer. That costs 1 to 2 us, where a kernel of its own costs 2 to 3.
 *
 * Where a strip has so many blocks that reading all their sums would take longer than a second trip, the sums are
 * relayed: the first few blocks add those of four channels each, and post the coefficients. */
#pragma once

#include "model/cuda/kernels/batch_norm.cuh"
#include "model/cuda/sm90/gemm.cuh"
#include "model/cuda/sm90/mailbox.cuh"

enum { RELAYED_CHANNELS = 4, POLLED_AT_ONCE = 4 };

/* The mailbox holds a float2 for each channel of each block, by strip; then a pack of coefficients for each channel. */
inline __host__ __device__ int packs_of_sums(int blocks, int columns) { return blocks * columns / 2; }

inline bool needs_relay(const rn_tiling &tiling) {
    int peers = tiling.split * tiling.blocks_down, threads = 2 * tiling.rows;
    return peers * RELAYED_CHANNELS >= tiling.columns &&
           packs_of_sums(peers, tiling.columns) > 2 * POLLED_AT_ONCE * min(threads, 256);
}

template <typename Op> struct Norm {
    Op op;
    Mailbox *mailbox;
    Rows rows; /* of the whole tensor */
    bool relayed;
};

/* The `Tail` of gemm.cuh. */
template <typename Op, int columns> struct Normaliser {
    using Factors = typename Op::Factors;
    using Shared = Meeting;
    static_assert(sizeof(Shared) <= sizeof(Header::for_tail));
    static constexpr int size = Op::size, across = columns / size;

    /* What lies in each warp's staging once its tiles are written. Only the first warp's has the last two. */
    struct Scratch {
        float2 own_sums[columns], all_sums[columns];
        alignas(16) Factors factors[columns];
        bool is_last;
    };
    static constexpr int scratch_bytes = 16 * (columns + RN_STAGING_PAD) * sizeof(float);
    static_assert(sizeof(Scratch) <= scratch_bytes);

    const Norm<Op> &norm;
    Meeting &meeting; /* in shared memory */
    char *staging;    /* the first warp's */
    int threads;      /* of the consumers */

    __device__ Scratch &scratch(int warp = 0) const {
        return *reinterpret_cast<Scratch *>(staging + warp * scratch_bytes);
    }
    __device__ void sync() const { sync_consumers(threads / 2); }
    static __device__ int peers() { return gridDim.x * gridDim.z; }
    static __device__ int channels() { return gridDim.y * columns; }

    /* These two are for producer warps, which have time to spare. */
    __device__ void prefetch() const {
        norm.op.prefetch_channel(blockIdx.y * columns + threadIdx.x % 32 * (columns / 32), channels());
    }

    __device__ void prepare(RollCall &roll_call) const {
        pdl_wait();
        Meeting found = roll_call.decide(norm.mailbox);
        if (threadIdx.x % 32 == 0) meeting = found;
        __syncwarp();
        asm volatile("bar.arrive 2, %0;" ::"r"(threads + 32) : "memory");
        roll_call.tidy(norm.mailbox, found.side, packs_of_sums(count_blocks(), columns) + channels());
    }

    /* The sum of this thread's item in so many warps' scratch: 2, or a multiple of 4. */
    __device__ float2 add_warps(const float2 *first, int warps) const {
        auto item = [&](int warp) { return first[warp * (scratch_bytes / sizeof(float2)) + threadIdx.x]; };
        auto add = [](float2 a, float2 b) { return float2{a.x + b.x, a.y + b.y}; };
        float2 total = add(item(0), item(1));
        if (columns == 128 && warps == 2) return total;
        total = add(total, add(item(2), item(3)));
#pragma unroll 1
        for (int w = 4; w < warps; w += 4)
            total = add(total, add(add(item(w), item(w + 1)), add(item(w + 2), item(w + 3))));
        return total;
    }

    /* Adds all blocks' sums of 2^bits channels from `first` on, and gives each of as many threads its channel's
     * coefficients. A thread adds two channels of some of the blocks. */
    __device__ Factors find_factors(const uint4 *mail, int strip, int first, int bits, bool writes_results) const {
        int width = 1 << (bits - 1), step = threads >> (bits - 1), own = threadIdx.x & (width - 1);
        int channel = strip * columns + first + threadIdx.x;
        bool has_channel = threadIdx.x < 2 * width;
        typename Op::Channel parameters;
        if (has_channel) norm.op.load_early(parameters, channel, channels());
        mail += packs_of_sums(strip * peers(), columns) + first / 2 + own;
        float4 sums = {};
#pragma unroll 1
        for (int peer = threadIdx.x >> (bits - 1); peer < peers(); peer += POLLED_AT_ONCE * step)
            add_posted<POLLED_AT_ONCE>(sums, mail + peer * (columns / 2), step * (columns / 2),
                                       (peers() - peer + step - 1) >> __ffs(step) - 1);
#pragma unroll 1
        for (int distance = width; distance < 32; distance *= 2)
            for (float *sum : {&sums.x, &sums.y, &sums.z, &sums.w}) *sum += __shfl_xor_sync(~0u, *sum, distance);
        int row_bits = max(bits - 1, 5); /* so many threads fill a row of the table */
        if ((threadIdx.x & ((1 << row_bits) - 1)) < width)
            reinterpret_cast<float4 *>(scratch(threadIdx.x >> row_bits).all_sums)[own] = sums;
        sync(); /* every warp has written its row */
        if (!has_channel) return {};
        float2 centred = norm.op.centre(add_warps(scratch().all_sums, threads >> row_bits), parameters, norm.rows);
        return norm.op.coefficients(centred, parameters, channel, channels(), norm.rows, writes_results);
    }

    __device__ int bits_at_once() const { return __ffs(norm.relayed ? int(RELAYED_CHANNELS) : columns) - 1; }

    /* Leaves the strip's coefficients in the scratch. */
    __device__ void meet(uint4 *mail, int rank) const {
        int first = norm.relayed ? rank * RELAYED_CHANNELS : 0;
        Factors factors;
        if (first < columns) factors = find_factors(mail, blockIdx.y, first, bits_at_once(), norm.relayed || !rank);
        uint4 *relay = mail + packs_of_sums(count_blocks(), columns) + blockIdx.y * columns + threadIdx.x;
        if (norm.relayed && first < columns && threadIdx.x < RELAYED_CHANNELS) {
            float4 padded = {};
            reinterpret_cast<Factors &>(padded) = factors;
            post(reinterpret_cast<uint2 *>(relay + first), {padded.x, padded.y});
            post(reinterpret_cast<uint2 *>(relay + first) + 1, {padded.z, padded.w});
        }
        if (norm.relayed && threadIdx.x < columns) {
            float4 relayed = {-0.0f, -0.0f, -0.0f};
            add_posted<1>(relayed, relay, 0, 1);
            factors = reinterpret_cast<Factors &>(relayed);
        }
        if (threadIdx.x < columns) scratch().factors[threadIdx.x] = factors;
        sync(); /* one thread wrote each coefficient, and many read it */
    }

    __device__ void load_factors(Factors (&factors)[size]) const {
        const auto *own = reinterpret_cast<const float4 *>(scratch().factors + threadIdx.x % across * size);
        for (int j = 0; j < sizeof factors / sizeof(float4); j++) reinterpret_cast<float4 *>(factors)[j] = own[j];
    }

    /* The whole batch norm by one block, with the same arithmetic, and so the same bits. */
    __device__ void do_without_meeting(const uint4 *mail) const {
        __threadfence();
        sync(); /* every warp's tiles can be seen */
        if (threadIdx.x == 0) scratch().is_last = leave(norm.mailbox);
        sync();
#pragma unroll 1
        for (int strip = 0; scratch().is_last && strip < gridDim.y; strip++) {
#pragma unroll 1
            for (int first = 0, count = 1 << bits_at_once(); first < columns; first += count) {
                Factors factors = find_factors(mail, strip, first, bits_at_once(), true);
                if (threadIdx.x < count) scratch().factors[first + threadIdx.x] = factors;
                sync(); /* the coefficients are written, and the table is free again */
            }
            int pack = strip * across + threadIdx.x % across;
            alignas(16) Factors factors[size];
            load_factors(factors);
#pragma unroll 1
            for (int first = 0; first < norm.rows.count; first += threads / across) {
                int row = first + threadIdx.x / across, place = row * (channels() / size) + pack;
                typename Op::Row values = {};
                if (row < norm.rows.count) norm.op.load_last(values, place);
                norm.op.write(values, factors, row < norm.rows.count ? place : -1);
            }
        }
    }

    /* For the consumers. `tile` is the block's last, and `output_row` finds a tile's rows for the writer. */
    template <typename Writer, typename Finder>
    __device__ void conclude(Writer &writer, int tile, Finder output_row) const {
        constexpr int batch = Writer::passes < 4 ? Writer::passes : 4;
        int rank = blockIdx.z * gridDim.x + blockIdx.x;
        writer.column_sums.fill(scratch().own_sums, scratch_bytes / sizeof(float2));
        /* The table is whole, and `prepare` has left its verdict. */
        sync_threads(2, threads + 32);
        uint4 *mail = norm.mailbox->sides[meeting.side];
        if (threadIdx.x < columns)
            post(reinterpret_cast<uint2 *>(mail + packs_of_sums(blockIdx.y * peers() + rank, columns)) + threadIdx.x,
                 add_warps(scratch().own_sums, threads / 32));
        if (!meeting.held) return do_without_meeting(mail);

        /* A thread reads the very packs that it wrote. The first are on their way while the blocks meet. */
        int places[batch];
        typename Op::Row rows[batch];
        auto load = [&](int first) {
#pragma unroll
            for (int k = 0; k < batch; k++) {
                places[k] = writer.place_in_pass(first + k);
                rows[k] = {};
                if (places[k] >= 0) norm.op.load_last(rows[k], places[k]);
            }
        };
        load(0);
        meet(mail, rank);
        alignas(16) Factors factors[size];
        load_factors(factors);
#pragma unroll 1
        for (int first = 0;;) {
            auto write = [&](int from, int to) {
#pragma unroll
                for (int k = from; k < to; k++) norm.op.write(rows[k], factors, places[k]);
            };
            if (writer.owned > batch / 2 * Writer::step) {
                write(0, batch);
            } else { /* split-K has left the later passes without rows */
                write(0, batch / 2);
            }
            first += batch;
            if (first * Writer::step >= writer.owned) { /* backwards, as the tiles written last are likeliest cached */
                tile -= gridDim.z;
                if (tile < 0) return;
                writer.output_row = output_row(tile);
                first = 0;
            }
            load(first);
        }
    }
};
