/* The way of one warp's 16 pixels through the bottleneck's three convolutions: see kernel.cuh. */
#pragma once

#include "model/cuda/sm90/bottleneck/arguments.cuh"

namespace bottleneck {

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

} // namespace bottleneck
