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

/* Of a convolution or a data gradient, with the operands of a batch norm's sums, if there are any to take. */
template <typename T> Output<T> output_of(const rn_task *task) {
    const rn_operands &in = task->node->in, &out = task->node->out;
    bool gradient = task->node->op == RN_CONV_DGRAD;
    rn_id result = gradient ? out.dx : out.y;
    Output<T> output = {packs_of<T>(task, result),
                        {packs_of<T>(task, in.b), packs_of<T>(task, in.pb)},
                        packs_of<T>(task, gradient ? in.dx : in.z),
                        shape_of(task, result).c / Pack<T>::size,
                        task->node->relu};
    output.mask = data_of<uint8_t>(task, in.mask);
    output.clears = in.mask;
    if (const rn_node *norm = norm_after(task)) {
        output.x = packs_of<T>(task, rn_node_summed(norm));
        if (norm->in.mask) output.mask = data_of<uint8_t>(task, norm->in.mask);
    }
    return output;
}

/* What is done on the way. */
enum Ending {
    BARE,
    ADDED,           /* the addend, which is the output itself */
    BIASED,          /* biases, a residual and ReLU */
    SUMMED,          /* a batch norm's sums */
    SUMMED_GRADIENT, /* the addend, a mask, and the sums of a batch norm's gradient */
};

template <typename T, int columns, Ending ending, bool splits = false> struct Epilogue {
    static constexpr bool may_add = ending != BARE && ending != SUMMED, summed = ending >= SUMMED;
    static constexpr int size = Pack<T>::size, across = columns / size, step = 32 / across;
    static constexpr int passes = (splits ? 8 : 16) / step; /* with split-K a block owns half of the rows at most */
    /* A 16-bit pack is two float4. They lie apart, so that neighbouring threads read neighbouring words. */
    static constexpr int pitch = columns + RN_STAGING_PAD, halves = size / 4, half_offset = columns / 2 + 4;
    static constexpr int staging_floats = 16 * pitch;
    /* A narrow tile has the registers to fetch its addend while it multiplies; a wide one fetches it afterwards. */
    static constexpr bool narrow = passes <= 4 && columns <= 64;
    static constexpr int batch = narrow ? passes : ending == SUMMED_GRADIENT ? 2 : 4;

    struct Fetched {
        Pack<T> addend, x;
        unsigned mask;
    };

    const Output<T> &out;
    float *staging; /* [row that this block owns][column] */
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

    /* Which pack this thread writes in that pass; negative for none. */
    __device__ int place_in_pass(int pass) const {
        int row = __shfl_sync(~0u, output_row, pass * step + lane / across);
        return pack < out.row_packs ? row * out.row_packs + pack : -1;
    }

    __device__ void locate(int first) {
        for (int pass = 0; pass < batch; pass++) places[pass] = place_in_pass(first + pass);
    }

    __device__ void fetch() {
        for (int pass = 0; pass < batch; pass++) {
            int at = places[pass];
            fetched[pass].addend = !has_addend() || at < 0 ? Pack<T>{}
                                   : ending == BIASED      ? read_last(out.addend + at)
                                                           : out.addend[at];
            fetched[pass].x = has_x() && at >= 0 ? out.x[at] : Pack<T>{};
            fetched[pass].mask = at < 0                                  ? 0
                                 : ending == SUMMED_GRADIENT && out.mask ? *mask_byte<T>(out.mask, at)
                                                                         : 0xff;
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

    /* Where the pair of columns lies that a quad's lane has in each eight. */
    __device__ float2 *pair_at(int row, int eight) const {
        int column = halves == 1 ? lane % 4 * 2 : lane % 2 * 2 + lane / 2 % 2 * half_offset;
        return reinterpret_cast<float2 *>(staging + row * pitch + column + eight * 8 / halves);
    }

    __device__ void put(const float (&sums)[columns / 2]) const {
#pragma unroll
        for (int i = 0; i < columns / 2; i += 2) *pair_at(lane / 4 + i / 2 % 2 * 8, i / 4) = {sums[i], sums[i + 1]};
    }

    /* The path between blocks is narrow, and at its best with dense pieces of 16 bytes. So sums travel as they lie in
     * the registers, two pairs at a time, and land as [sender][sixteen columns][row][lane of the quad]. Own rows stay
     * off that path. */
    __device__ void send(const float (&sums)[columns / 2]) const {
#pragma unroll
        for (int lower = 0; lower < 2; lower++) {
            int owner = (lane / 4 + 8 * lower) * split / 16;
            float4 *first =
                reinterpret_cast<float4 *>(staging) + blockIdx.x * (owned * columns / 4) + (lane & (4 * owned - 1));
            auto four = [&](int i) {
                const float *from = sums + 8 * i + 2 * lower;
                return float4{from[0], from[1], from[4], from[5]};
            };
            if (owner != blockIdx.x) {
                uint32_t to = in_block(shared_address(first), owner), barrier = in_block(gathered.address, owner);
#pragma unroll
                for (int i = 0; i < columns / 16; i++) send_four(to + i * owned * 64, barrier, four(i));
            } else {
#pragma unroll
                for (int i = 0; i < columns / 16; i++) first[i * owned * 4] = four(i);
            }
        }
    }

    /* Adds what all blocks have sent, in their order, and leaves this block's rows as `put` would. */
    template <int senders> __device__ void receive() const {
        constexpr int rows = 16 / senders, fours = rows * columns / 4, each = ceil_div(fours, 32);
        const float4 *landed = reinterpret_cast<const float4 *>(staging) + lane % fours;
        float4 totals[each];
#pragma unroll
        for (int i = 0; i < each; i++) {
            totals[i] = landed[32 * i];
#pragma unroll
            for (int sender = 1; sender < senders; sender++) {
                float4 four = landed[sender * fours + 32 * i];
                totals[i] = {totals[i].x + four.x, totals[i].y + four.y, totals[i].z + four.z, totals[i].w + four.w};
            }
        }
        __syncwarp(); /* the totals go over what other lanes have read */
#pragma unroll
        for (int i = 0; i < each; i++) {
            int quad = 8 * i + lane / 4, row = quad % rows, eight = quad / rows * 2;
            if (fours < 32 && lane >= fours) break;
            *pair_at(row, eight) = {totals[i].x, totals[i].y};
            *pair_at(row, eight + 1) = {totals[i].z, totals[i].w};
        }
    }

    __device__ void add_row(float (&values)[size], int row) const {
        for (int h = 0; h < halves; h++) {
            float4 four =
                *reinterpret_cast<const float4 *>(staging + row * pitch + h * half_offset + lane % across * 4);
            values[4 * h] += four.x;
            values[4 * h + 1] += four.y;
            values[4 * h + 2] += four.z;
            values[4 * h + 3] += four.w;
        }
    }

    /* Writes a pack's values to `place`, unless that is negative. */
    __device__ void write(const float (&values)[size], int place, const Fetched &own, float2 (&own_sums)[size]) const {
        Pack<T> result = Pack<T>::of(values);
        if (ending == BIASED) result = larger(result, floor_for<T>(out.rectify));
        if (ending == SUMMED) {
            if (place < 0) result = {};
            add_pack(own_sums, result, result);
        }
        if (ending == SUMMED_GRADIENT) {
            Pack<T> passed = masked(result, own.mask);
            add_pack(own_sums, passed, own.x);
            if (out.clears) result = passed;
        }
        store_at(out.data, place, result);
    }

    /* The first `count` passes. Nothing here branches, so that they overlap. */
    template <int count> __device__ void write_passes(float2 (&own_sums)[size]) {
        float bias[size];
        for (int j = 0; j < size; j++) bias[j] = ending == BIASED ? biases[0][j] + biases[1][j] : -0.0f;
#pragma unroll
        for (int first = 0; first < count; first += batch) {
            int at[batch];
            Fetched own[batch];
            for (int pass = 0; pass < batch; pass++) {
                at[pass] = places[pass];
                own[pass] = fetched[pass];
            }
            if (first + batch < count) fetch_from(first + batch);
#pragma unroll
            for (int pass = 0; pass < batch && first + pass < count; pass++) {
                float values[size];
                for (int j = 0; j < size; j++) values[j] = may_add ? bias[j] + own[pass].addend[j] : -0.0f;
                add_row(values, (first + pass) * step + lane / across);
                write(values, at[pass], own[pass], own_sums);
            }
        }
    }

    __device__ void finish(const float (&sums)[columns / 2]) {
        splits ? send(sums) : put(sums);
        if (!narrow) fetch_from(0);
        __syncwarp(); /* lanes read what other lanes have put */
        if constexpr (splits) {
            gathered.wait(0); /* the other blocks' sums for our rows have come */
            if (split == 2) receive<2>();
            if (split == 4) receive<4>();
            if (split == 8) receive<8>();
            if (ending == BARE && split == 16) receive<16>();
            __syncwarp();
        }
        float2 own_sums[size] = {};
        if (splits && passes > 1 && split > 2) {
            write_passes<ceil_div(passes, 2)>(own_sums);
        } else {
            write_passes<passes>(own_sums);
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
