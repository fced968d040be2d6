/* From a warp's sums to global memory: out = relu?(sums + biases + addend), and what else `Ending` lists.
 *
 * wgmma leaves each thread two neighbouring columns in every eight, which would make poor stores, so a warp passes its
 * 16 rows through shared memory of its own and writes whole 16-byte packs. With split-K, the 16
 * rows are dealt out over its blocks: each warp sends its sums straight to the same warp of the rows' owner, which adds
 * them in a fixed order. No warp ever waits for another of its block. */
#pragma once

#include "model/cuda/kernels/partial_sums.cuh"
#include "model/cuda/sm90/instructions.cuh"

template <typename T> struct Output {
    Pack<T> *data;
    const Pack<T> *biases[2], *addend;
    int row_packs;
    bool rectify;
    /* Of the batch norm that follows. Each may be absent. */
    float2 *partial_sums;
    const Pack<T> *x;
    const uint8_t *mask;
    bool clears; /* the mask holds for what is written, and not just for the sums */
};

/* What is done on the way. The last two never split the reduction. */
enum Ending {
    BARE,
    ADDED,           /* the addend, which is the output itself */
    BIASED,          /* biases, a residual and ReLU */
    SUMMED,          /* a batch norm's sums */
    SUMMED_GRADIENT, /* the addend, a mask, and the sums of a batch norm's gradient */
};

template <typename T, int columns, Ending ending> struct Epilogue {
    static constexpr bool may_add = ending != BARE && ending != SUMMED, summed = ending >= SUMMED;
    static constexpr int size = Pack<T>::size, across = columns / size, step = 32 / across, passes = 16 / step;
    /* A 16-bit pack is two float4. They lie apart, so that neighbouring threads read neighbouring words. */
    static constexpr int pitch = columns + RN_STAGING_PAD, halves = size / 4, half_offset = columns / 2 + 4;
    static constexpr int staging_floats = 16 * pitch, sent_bytes = 16 * columns * sizeof(float);
    /* A narrow tile has the registers to fetch its addend while it multiplies; a wide one fetches it afterwards. */
    static constexpr bool narrow = passes <= 4;
    static constexpr int batch = narrow ? passes : ending == SUMMED_GRADIENT ? 2 : 4;

    struct Fetched {
        Pack<T> addend, x;
        unsigned mask;
    };

    const Output<T> &out;
    float *staging; /* [block of the cluster][row that this block owns][column] */
    Barrier gathered;
    int split, owned; /* rows out of the 16 */
    int lane = threadIdx.x % 32, pack = blockIdx.y * across + lane % across;
    Pack<T> biases[2];
    int output_row; /* lane i knows where owned row i goes, or -1 */
    int places[batch];
    Fetched fetched[batch];
    ColumnSums<size, across> column_sums;

    __device__ bool has_addend() const { return may_add && out.addend; }
    __device__ bool has_x() const { return ending == SUMMED_GRADIENT && out.x; }

    __device__ void load_biases() {
        for (int i = 0; i < 2; i++)
            biases[i] = ending == BIASED && out.biases[i] && pack < out.row_packs ? out.biases[i][pack] : Pack<T>{};
    }

    /* The row of a warp's 16 that this lane looks up, or -1. */
    __device__ int row_to_locate() const { return lane % 16 < owned ? int(blockIdx.x) * owned + lane % 16 : -1; }

    /* Works out which packs this thread writes in the passes from `first` on; negative for none. */
    __device__ void locate(int first) {
        for (int pass = 0; pass < batch; pass++) {
            int row = __shfl_sync(~0u, output_row, (first + pass) * step + lane / across);
            places[pass] = pack < out.row_packs ? row * out.row_packs + pack : -1;
        }
    }

    __device__ void fetch() {
        for (int pass = 0; pass < batch; pass++) {
            int at = places[pass];
            fetched[pass].addend = !has_addend() || at < 0 ? Pack<T>{}
                                   : ending == BIASED      ? read_last(out.addend + at)
                                                           : out.addend[at];
            fetched[pass].x = has_x() && at >= 0 ? out.x[at] : Pack<T>{};
            fetched[pass].mask = ending == SUMMED_GRADIENT && out.mask && at >= 0 ? *mask_byte<T>(out.mask, at) : 0xff;
        }
    }

    __device__ void fetch_from(int first) {
        locate(first);
        fetch();
    }

    /* Asks the L2 cache for what will be fetched for the rows that the lanes name. */
    __device__ void prefetch(int row) const {
        if (row < 0 || !(has_addend() || has_x())) return;
        for (int at = blockIdx.y * across + lane / 16 * 8; at < min(int(blockIdx.y + 1) * across, out.row_packs);
             at += 16) {
            if (has_addend()) prefetch_line(out.addend + row * out.row_packs + at);
            if (has_x()) prefetch_line(out.x + row * out.row_packs + at);
        }
        if (has_x() && out.mask && lane < 16)
            prefetch_line(mask_byte<T>(out.mask, row * out.row_packs + blockIdx.y * across));
    }

    __device__ void put(const float (&sums)[columns / 2]) const {
        int column = halves == 1 ? lane % 4 * 2 : lane % 2 * 2 + lane / 2 % 2 * half_offset;
#pragma unroll
        for (int lower = 0; lower < 2; lower++) {
            int row = lane / 4 + 8 * lower;
            const float *pairs = sums + 2 * lower;
            if (split == 1) {
                float *to = staging + row * pitch + column;
#pragma unroll
                for (int j = 0; j < columns / 8; j++)
                    *reinterpret_cast<float2 *>(to + j * 8 / halves) = {pairs[4 * j], pairs[4 * j + 1]};
            } else {
                int owner = row * split / 16, slot = blockIdx.x * owned + (row & (owned - 1));
                uint32_t to = in_block(shared_address(staging + slot * pitch + column), owner);
                uint32_t barrier = in_block(gathered.address, owner);
#pragma unroll
                for (int j = 0; j < columns / 8; j++)
                    send_pair(to + j * 32 / halves, barrier, pairs[4 * j], pairs[4 * j + 1]);
            }
        }
    }

    __device__ void add_slot(float (&values)[size], int slot) const {
        for (int h = 0; h < halves; h++) {
            float4 four =
                *reinterpret_cast<const float4 *>(staging + slot * pitch + h * half_offset + lane % across * 4);
            values[4 * h] += four.x;
            values[4 * h + 1] += four.y;
            values[4 * h + 2] += four.z;
            values[4 * h + 3] += four.w;
        }
    }

    /* What to write for a pack's values. */
    __device__ Pack<T> result_of(const float (&values)[size], const Fetched &own, float2 (&own_sums)[size]) const {
        Pack<T> result = Pack<T>::of(values);
        if (!summed) return ending == BIASED ? larger(result, floor_for<T>(out.rectify)) : result;
        Pack<T> passed = ending == SUMMED ? result : masked(result, own.mask);
        add_pack(own_sums, passed, ending == SUMMED ? passed : own.x);
        return out.clears ? passed : result;
    }

    __device__ void finish(const float (&sums)[columns / 2]) {
        put(sums);
        float bias[size];
        for (int j = 0; j < size; j++) bias[j] = ending == BIASED ? biases[0][j] + biases[1][j] : -0.0f;
        float2 own_sums[size] = {};
        if (!narrow) fetch_from(0);
        if (split > 1) gathered.wait(0); /* every block's sums for our rows have come */
        __syncwarp();                    /* lanes read what other lanes have put */
#pragma unroll
        for (int first = 0; first < passes; first += batch) {
            int at[batch];
            Fetched own[batch];
            for (int pass = 0; pass < batch; pass++) {
                at[pass] = places[pass];
                own[pass] = fetched[pass];
            }
            if (first + batch < passes) fetch_from(first + batch);
#pragma unroll
            for (int pass = 0; pass < batch; pass++) {
                if (at[pass] < 0) continue;
                int row = (first + pass) * step + lane / across;
                float values[size];
                for (int j = 0; j < size; j++) values[j] = may_add ? bias[j] + own[pass].addend[j] : -0.0f;
                add_slot(values, row);
                if (2 * (first + pass) < passes && split > 1) { /* with a split, the later passes have no rows */
                    add_slot(values, owned + row);
#pragma unroll 1
                    for (int block = 2; block < split; block += 2) {
                        add_slot(values, block * owned + row);
                        add_slot(values, (block + 1) * owned + row);
                    }
                }
                out.data[at[pass]] = result_of(values, own[pass], own_sums);
            }
        }
        if (summed) column_sums.add(own_sums);
        __syncwarp(); /* the next tile goes over the same staging */
    }

    /* After the block's last tile. */
    __device__ void write_sums(int warp, int warps) const {
        if (!summed || !out.partial_sums) return;
        int first = blockIdx.y * columns, channels = out.row_packs * size;
        column_sums.write(out.partial_sums + blockIdx.z * channels + first, channels - first,
                          reinterpret_cast<float2 *>(staging - warp * staging_floats), staging_floats / 2, warps);
    }
};
