/* The kernel of bottleneck.cu. Each of its three convolutions has a bias and a ReLU.
 *
 * A block takes tiles of consecutive pixels. wgmma leaves a result in the registers in which it takes A, so a warp's 16
 * pixels go through all three layers without meeting another warp's:
 * 1. The 3x3 reads a halo: the tile's pixels, and an image row before and after. Each lane names its pixel's neighbour
 *    for a tap, or a row of zeros.
 * 2. The wide channels come 64 at a time. Such a chunk gets its residual, and is copied out from where that lay.
 * 3. It is then the next part of the last layer's reduction.
 *
 * Beside the halo there are two rings. One has the filters of all layers, in the order of their use. The other has
 * tiles of 64 channels: a projection's input if there is one, the chunks, and the last layer's result.
 *
 * Where tiles are too few to fill the GPU, a cluster of two blocks *splits* each, and each block reads half of the
 * filters. It takes half of the 3x3's channels and sends them to its peer, then half of the chunks, and sends the sums
 * for half of the last result. The grid is (split, blocks). */
#pragma once

#include "model/cuda/sm90/gemm.cuh"
#include "model/cuda/sm90/lookahead.cuh"

namespace bottleneck {

enum { CHUNK = 64, TAPS = 9 };

/* A candidate's settings. */
struct Cut {
    int width, height, pixels;
    int rows, tiles, blocks; /* a tile has a row for each pixel */
    int split, chunks;       /* of one block */
    int halo_boxes;          /* of 64 pixels */
    int chunk_stages, filter_stages;
    int keeps_filters; /* their ring holds them all, and is filled only once */
    /* Shared memory: the header, the halo, the chunks, the filters, what the peer sends, a row of zeros and the biases.
     */
    int chunks_offset, filters_offset, sent_offset, zeros_offset, shared_bytes;
};

template <typename T> struct Layers {
    CUtensorMap x, skip, wide_y, last_y; /* `skip` is the residual, or the projection's input */
    CUtensorMap first_w, wide_w, projection_w, last_w;
    const Pack<T> *biases[3], *projection_bias;
    uint32_t *first_y; /* absent in a step */
    Lookahead lookahead;
};

/* The channels of the 3x3 and of the last result, also in squares of 64. A stage of filters has the former's squares.
 */
template <typename T, int inner_channels, int last_channels, int blocks, bool has_projection> struct Widths {
    using Element = T;
    static constexpr int inner = inner_channels, inner_squares = inner / CHUNK;
    static constexpr int last = last_channels, last_squares = last / CHUNK;
    static constexpr bool projected = has_projection;
    static constexpr int split = blocks;

    static __device__ int rank() { return split > 1 ? blockIdx.x : 0; }
    /* A block numbers so many squares with its own first. */
    static __device__ int channel_of(int square, int squares) { return (square ^ rank() * squares / 2) * CHUNK; }
};

/* What one warp sends its peer: a square of the 3x3's result, and sums of the last. */
inline __host__ __device__ constexpr int sent_bytes(int last_channels) {
    return 16 * (RN_ROW_BYTES + 2 * last_channels);
}

struct Rings {
    Ring halo, chunks, filters;
};

template <typename W, typename T>
__device__ void produce_pixels(const Layers<T> &layers, const Cut &cut, Rings &rings, int tile) {
    int row = tile * cut.rows;
    rings.halo.fill(rings.halo.stage_bytes, [&](uint32_t to, Barrier landed) {
        for (int channel = 0; channel < W::inner; channel += CHUNK)
#pragma unroll 1
            for (int box = 0; box < cut.halo_boxes; box++, to += SQUARE_BYTES)
                tma_load_box(to, landed, layers.x, channel, 0, row - cut.width - 1 + box * CHUNK, cache_policy(false));
    });
#pragma unroll 1
    for (int i = 0; i < W::projected + cut.chunks + W::last_squares / W::split; i++) {
        bool loads = i < (W::projected ? 1 : cut.chunks);
        rings.chunks.fill(loads ? rings.chunks.stage_bytes : 0, [&](uint32_t to, Barrier landed) {
            if (loads)
                tma_load_box(to, landed, layers.skip, (W::rank() * cut.chunks + i) * CHUNK, 0, row, cache_policy(true));
        });
    }
}

/* Filters are early operands. */
template <typename W, typename T>
__device__ void produce_filters(const Layers<T> &layers, const Cut &cut, Ring &ring, bool kept) {
    /* `square(i)` is (channel, tap, filter). */
    auto fill = [&](const CUtensorMap &map, auto square) {
        ring.fill(kept ? 0 : ring.stage_bytes, [&](uint32_t to, Barrier landed) {
            for (int i = 0; i < W::inner_squares && !kept; i++)
                tma_load_box(to + i * SQUARE_BYTES, landed, map, square(i).x, square(i).y, square(i).z,
                             cache_policy(true));
        });
    };
#pragma unroll 1
    for (int channel = 0; channel < W::inner / W::split; channel += CHUNK)
#pragma unroll 1
        for (int tap = 0; tap < TAPS; tap++)
            fill(layers.first_w, [&](int i) {
                return W::split > 1 ? int3{i * CHUNK, tap, W::rank() * CHUNK} : int3{channel, tap, i * CHUNK};
            });
#pragma unroll 1
    for (int chunk = 0; chunk < cut.chunks; chunk++) {
        int channel = (W::rank() * cut.chunks + chunk) * CHUNK;
        fill(layers.wide_w, [&](int i) { return int3{W::channel_of(i, W::inner_squares), 0, channel}; });
        if (W::projected) fill(layers.projection_w, [&](int) { return int3{0, 0, channel}; });
#pragma unroll 1
        for (int first = 0; first < W::last_squares; first += W::inner_squares)
            fill(layers.last_w, [&](int i) { return int3{channel, 0, W::channel_of(first + i, W::last_squares)}; });
    }
}

/* A warp's 16 pixels of 64 channels: as sums, and as A. */
using Sums = float[CHUNK / 2];
template <typename T> using Square = Pack<T>[4];

/* What a consumer warp does. */
template <typename W> struct Warp {
    using T = typename W::Element;
    const Layers<T> &layers;
    const Cut &cut;
    Rings &rings;
    const float2 *biases; /* from this lane's first on */
    uint32_t zeros;
    int first_row, lane;
    const uint4 *sent;   /* by the peer, to this lane */
    Barrier arrived;     /* the first of two, for the two things that it sends */
    Barrier stored = {}; /* the `empty` barrier of the chunk that TMA is copying out */

    /* This lane's 16 bytes of a row's first fragment, under the 128-byte swizzle. */
    __device__ uint32_t swizzled(int row) const { return (lane / 16 ^ row & 7) * 16; }
    __device__ uint32_t own_rows() const { return rings.chunks.tile() + first_row * RN_ROW_BYTES; }
    __device__ uint32_t own_place() const { return own_rows() + lane % 16 * RN_ROW_BYTES + swizzled(lane); }

    static __device__ void load(Square<T> &square, uint32_t first) {
        for (int k = 0; k < 4; k++) square[k] = {load_fragment(first ^ 32 * k)};
    }

    __device__ void start_from_biases(Sums &sums, int channel) const {
        for (int i = 0; i < CHUNK / 2; i += 2) {
            float2 two = biases[channel / 2 + i / 4 * 4];
            sums[i] = two.x;
            sums[i + 1] = two.y;
        }
        pin(sums);
    }

    /* Adds the product with that square of the current stage of filters. */
    __device__ void multiply(Sums &sums, const Square<T> &a, int square) const {
        uint32_t b = tile_descriptor(rings.filters.tile()) + square * (SQUARE_BYTES / 16);
#pragma unroll
        for (int k = 0; k < 4; k++)
            mma_from_registers<T>(sums, {a[k].word(0), a[k].word(1), a[k].word(2), a[k].word(3)}, b + 2 * k);
    }

    template <bool adds> static __device__ void rectify(Square<T> &y, const Sums &sums) {
#pragma unroll
        for (int k = 0; k < 4; k++) {
            float values[8];
            for (int i = 0; i < 8; i++) values[i] = adds ? sums[8 * k + i] + y[k][i] : sums[8 * k + i];
            y[k] = larger(Pack<T>::of(values), {});
        }
    }

    /* Item `i` goes where `sent[32 * i]` lies in the peer. */
    __device__ void send(int i, float4 four, int barrier) const {
        int peer = W::rank() ^ 1;
        send_four(in_block(shared_address(sent), peer) + 512 * i, in_block(arrived.address, peer) + 8 * barrier, four);
    }

    /* The 3x3. */
    __device__ void convolve(Square<T> *y, int tile) {
        constexpr int squares = W::inner_squares / W::split, steps = TAPS * squares;
        Sums sums[squares];
        for (int i = 0; i < squares; i++) start_from_biases(sums[i], W::channel_of(i, W::inner_squares));
        const int own = first_row + lane % 16;
        const unsigned pixel = tile * cut.rows + own, line = pixel / cut.width;
        const unsigned across = pixel - line * cut.width, down = line % cut.height;
        Square<T> x[steps][W::split]; /* loaded a step ahead, as wgmma holds a warp until it has read those before */
        auto load_step = [&](int step) {
            int right = step % 3, below = step % TAPS / 3, row = own + below * cut.width + right;
            bool inside = across + right - 1 < cut.width && down + below - 1 < cut.height;
            for (int i = 0; i < W::split; i++) {
                uint32_t halo = rings.halo.data + (step / TAPS + i) * cut.halo_boxes * SQUARE_BYTES;
                load(x[step][i], (inside ? halo + row * RN_ROW_BYTES : zeros) + swizzled(row));
            }
        };
        Consumer consumer = {rings.filters};
        rings.halo.full().wait(rings.halo.parity);
        load_step(0);
#pragma unroll
        for (int step = 0; step < steps; step++) {
            consumer.step([&] {
                if (step + 1 < steps) load_step(step + 1);
                for (int i = 0; i < W::inner_squares; i++) multiply(sums[i % squares], x[step][i % W::split], i);
            });
            if (step == 2) hand_back();
        }
        rings.halo.empty().arrive_if(lane == 0);
        rings.halo.advance();
        consumer.finish(sums[0]);
#pragma unroll
        for (int i = 0; i < squares; i++) {
            pin(sums[i]);
            rectify<false>(y[i], sums[i]);
        }
        if constexpr (W::split > 1) {
            for (int k = 0; k < 4; k++) send(k, reinterpret_cast<const float4 &>(y[0][k]), 0);
            arrived.wait(0);
            for (int k = 0; k < 4; k++) y[1][k] = {sent[32 * k]};
        }
    }

    __device__ void reveal(const Square<T> *y, int tile) const {
#pragma unroll
        for (int i = 0; i < W::inner / W::split / 4; i++) {
            int pixel = tile * cut.rows + first_row + lane / 4 + i % 2 * 8;
            if (pixel < cut.pixels)
                layers.first_y[(pixel * W::inner + W::rank() * CHUNK) / 2 + i / 2 * 4 + lane % 4] =
                    y[i / 16][i / 4 % 4].word(i % 4);
        }
    }

    /* Starts the chunk's product. */
    __device__ void widen(Sums &sums, const Square<T> *x, int chunk, Consumer &consumer) const {
        start_from_biases(sums, W::inner + chunk * CHUNK);
        consumer.step([&] {
            for (int i = 0; i < W::inner_squares; i++) multiply(sums, x[i], i);
        });
        if constexpr (W::projected) consumer.step([&] { multiply(sums, x[W::inner_squares], 0); });
    }

    /* Starts the chunk's part of the last product. */
    __device__ void narrow(Sums (&sums)[W::last_squares], const Square<T> &y, Consumer &consumer) const {
#pragma unroll
        for (int first = 0; first < W::last_squares; first += W::inner_squares)
            consumer.step([&] {
                for (int i = 0; i < W::inner_squares; i++) multiply(sums[first + i], y, i);
            });
    }

    /* Leaves the result in `y`, and in the next stage of chunks, whose residual it takes if it `adds`. */
    template <bool adds> __device__ void finish(Square<T> &y, const Sums &sums) const {
        rings.chunks.full().wait(rings.chunks.parity);
        if (adds) load(y, own_place());
        rectify<adds>(y, sums);
        for (int k = 0; k < 4; k++) store_fragment(own_place() ^ 32 * k, y[k].bits);
    }

    __device__ void copy_out(const CUtensorMap &map, int channel, int tile) {
        fence_async_proxy();
        __syncwarp(); /* one lane stores what all have written */
        if (elected()) tma_store_box(map, own_rows(), channel, tile * cut.rows + first_row);
        stored = rings.chunks.empty();
        rings.chunks.advance();
    }

    __device__ void hand_back() {
        tma_store_wait();
        __syncwarp(); /* only the lane that started the store has waited for it */
        stored.arrive_if(lane == 0 && stored.address);
        stored = {};
    }

    /* Finishes the chunk in `wide`, and leaves the next one there if there is `more`. */
    template <bool more>
    __device__ void take_chunk(Sums &wide, Sums (&last)[W::last_squares], const Square<T> *x, int chunk, int tile) {
        Square<T> y;
        finish<!W::projected>(y, wide);
        Consumer consumer = {rings.filters};
        narrow(last, y, consumer);
        copy_out(layers.wide_y, chunk * CHUNK, tile);
        if (more && W::last_squares > 2) consumer.finish(last[0]); /* the next chunk needs the registers of `y` */
        if (more) widen(wide, x, chunk + 1, consumer);
        hand_back();
        consumer.finish(wide);
        for (Sums &sums : last) pin(sums);
    }

    /* Leaves this block's half whole. */
    __device__ void add_peer(Sums (&last)[W::last_squares]) const {
        constexpr int half = W::last_squares / 2;
#pragma unroll
        for (int i = 0; i < 8 * half; i++) {
            const float *four = last[half + i / 8] + i % 8 * 4;
            send(4 + i, {four[0], four[1], four[2], four[3]}, 1);
        }
        Barrier{arrived.address + 8}.wait(0);
#pragma unroll
        for (int i = 0; i < 8 * half; i++)
            for (int j = 0; j < 4; j++) last[i / 8][i % 8 * 4 + j] += Pack<float>{sent[32 * (4 + i)]}[j];
    }

    __device__ void run(int tile) {
        const int first = W::rank() * cut.chunks, end = first + cut.chunks;
        Square<T> x[W::inner_squares + W::projected];
        convolve(x, tile);
        if (layers.first_y) reveal(x, tile);
        if constexpr (W::projected) {
            rings.chunks.full().wait(rings.chunks.parity);
            load(x[W::inner_squares], own_place());
        }
        Sums wide, last[W::last_squares] = {};
        for (int i = W::last_squares / W::split; i < W::last_squares; i++) pin(last[i]);
        Consumer consumer = {rings.filters};
        widen(wide, x, first, consumer);
        if constexpr (W::projected) {
            rings.chunks.empty().arrive_if(lane == 0);
            rings.chunks.advance();
        }
        for (int i = 0; i < W::last_squares / W::split; i++)
            start_from_biases(last[i], W::inner + W::split * cut.chunks * CHUNK + W::channel_of(i, W::last_squares));
        consumer.finish(wide);
#pragma unroll 1
        for (int chunk = first; chunk < end - 1; chunk++) take_chunk<true>(wide, last, x, chunk, tile);
        take_chunk<false>(wide, last, x, end - 1, tile);
        if constexpr (W::split > 1) add_peer(last);
#pragma unroll
        for (int i = 0; i < W::last_squares / W::split; i++) {
            Square<T> y;
            finish<false>(y, last[i]);
            if (i) hand_back();
            copy_out(layers.last_y, W::channel_of(i, W::last_squares), tile);
        }
    }
};

template <typename W, typename T>
__device__ void consume(const Layers<T> &layers, const Cut &cut, char *shared, Rings &rings, int warp) {
    float *zeros = reinterpret_cast<float *>(shared + cut.zeros_offset), *biases = zeros + RN_ROW_BYTES / sizeof(float);
    const int wide = W::split * cut.chunks * CHUNK;
    if (warp == 0) zeros[threadIdx.x] = 0;
#pragma unroll 1
    for (int i = 8 * threadIdx.x; i < W::inner + wide + W::last; i += 16 * cut.rows) {
        int layer = (i >= W::inner) + (i >= W::inner + wide), channel = i - (layer > 0) * W::inner - (layer > 1) * wide;
        Pack<T> own = layers.biases[layer][channel / 8], other = {};
        if (W::projected && layer == 1) other = layers.projection_bias[channel / 8];
        for (int j = 0; j < 8; j += 4)
            *reinterpret_cast<float4 *>(biases + i + j) = {own[j] + other[j], own[j + 1] + other[j + 1],
                                                           own[j + 2] + other[j + 2], own[j + 3] + other[j + 3]};
    }
    sync_consumers(cut.rows); /* every warp reads all of these */
    int lane = threadIdx.x % 32;
    asm("" : "+r"(lane)); /* or the compiler reads the slow special register at each use */
    Warp<W> own = {layers,
                   cut,
                   rings,
                   reinterpret_cast<float2 *>(biases) + lane % 4,
                   shared_address(zeros),
                   16 * warp,
                   lane,
                   reinterpret_cast<uint4 *>(shared + cut.sent_offset + warp * sent_bytes(W::last)) + lane,
                   {shared_address(reinterpret_cast<Header *>(shared)->gathered + 2 * warp)}};
    if (W::split > 1) cluster_wait(); /* the peer's barriers are set up */
    pdl_wait_and_trigger();
#pragma unroll 1
    for (int tile = blockIdx.y; tile < cut.tiles; tile += gridDim.y) own.run(tile);
    own.hand_back();
}

/* The warpgroup after the consumers has the producers: of pixels, of filters, and of what later kernels will read. */
template <typename W, typename T>
__device__ void produce(const Layers<T> &layers, const Cut &cut, Rings &rings, int helper) {
    if (helper == 0) pdl_wait();
    if (helper == 2) layers.lookahead.fetch();
#pragma unroll 1
    for (int tile = blockIdx.y; tile < cut.tiles; tile += gridDim.y) {
        if (helper == 0) produce_pixels<W>(layers, cut, rings, tile);
        if (helper == 1) produce_filters<W>(layers, cut, rings.filters, cut.keeps_filters && tile != blockIdx.y);
    }
}

/* For one thread of each warp, as in gemm.cuh. The halo has the first barriers, before those of the chunks. */
template <typename W> __device__ void set_up_barriers(Header &header, const Cut &cut, int warp) {
    for (int i = 0; i < 2 && W::split > 1 && warp < cut.rows / 16; i++) {
        Barrier arrived = {shared_address(&header.gathered[2 * warp + i])};
        arrived.init(1);
        arrived.arrive_expecting(i ? sent_bytes(W::last) - sent_bytes(0) : sent_bytes(0));
    }
#pragma unroll 1
    for (int i = warp; i < 1 + cut.chunk_stages + cut.filter_stages; i += blockDim.x / 32) {
        int row = i > cut.chunk_stages;
        set_up_stage(header, row, row ? i - 1 - cut.chunk_stages : i, 1, cut.rows / 16);
    }
    fence_barrier_init();
}

template <typename W, int rows>
__global__ void __launch_bounds__(2 * rows + 128, rows == 64 ? 2 : 1)
    run_tiles(const __grid_constant__ Cut cut, const __grid_constant__ Layers<typename W::Element> layers) {
    extern __shared__ __align__(1024) char shared[];
    Header &header = *reinterpret_cast<Header *>(shared);
    int warp = uniform(threadIdx.x / 32), helper = warp - rows / 16;
    if (elected()) {
        const CUtensorMap *maps = &layers.x;
        if (warp < 8 && (W::projected || &maps[warp] != &layers.projection_w)) prefetch_map(maps[warp]);
        set_up_barriers<W>(header, cut, warp);
    }
    __syncthreads();                    /* the barriers are set up before any warp uses one */
    if (W::split > 1) cluster_arrive(); /* which tells the peer so */

    uint32_t base = shared_address(shared);
    Rings rings = {
        {base + RN_TILE_HEADER_BYTES, uint32_t(cut.chunks_offset - RN_TILE_HEADER_BYTES),
         shared_address(header.full[0]), 1},
        {base + cut.chunks_offset, rows * RN_ROW_BYTES, shared_address(header.full[0] + 1), cut.chunk_stages},
        {base + cut.filters_offset, W::inner * RN_ROW_BYTES, shared_address(header.full[1]), cut.filter_stages}};
    /* The consumers take the registers that the producers can spare. */
    if (helper < 0) {
        raise_registers<rows == 64 ? 224 : rows == 128 ? 232 : 160>();
        consume<W>(layers, cut, shared, rings, warp);
    } else {
        lower_registers<32>();
        produce<W>(layers, cut, rings, helper);
        if (W::split > 1) cluster_wait(); /* as in gemm.cuh */
    }
}

} // namespace bottleneck
