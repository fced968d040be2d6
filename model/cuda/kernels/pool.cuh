/* The 3x3 max pool's windows, for its own kernels and for batch norm's. Shapes' c counts packs here. */
#pragma once

#include "model/cuda/kernels/mask.cuh"

/* For each channel of a pack, which of the window's nine pixels won. */
template <typename T> struct alignas(Pack<T>::size) Winners {
    uint32_t words[Pack<T>::size / 4]; /* as bytes, each would take a register */

    __device__ void add(int j, int tap) { words[j / 4] |= tap << j % 4 * 8; }
    __device__ bool is(int j, int tap) const { return !((words[j / 4] ^ tap * 0x01010101u) & 0xffu << j % 4 * 8); }
};

struct Place {
    int image, row, column, pack;

    __device__ Place(int at_image, int at_row, int at_column, int at_pack)
        : image(at_image), row(at_row), column(at_column), pack(at_pack) {}
    __device__ Place(unsigned i, rn_shape shape)
        : image(i / shape.c / shape.w / shape.h), row(i / shape.c / shape.w % shape.h), column(i / shape.c % shape.w),
          pack(i % shape.c) {}
    __device__ int index(rn_shape shape, int at_row, int at_column) const {
        return ((image * shape.h + at_row) * shape.w + at_column) * shape.c + pack;
    }
    /* One of the four pixels of the input under this place of the output, or -1 if it lies outside. */
    __device__ int in_cell(rn_shape in, int pixel) const {
        int at_row = 2 * row + pixel / 2, at_column = 2 * column + pixel % 2;
        return at_row < in.h && at_column < in.w ? index(in, at_row, at_column) : -1;
    }
};

template <typename T> struct Window {
    Pack<T> pixels[9];

    /* Clamping repeats a pixel of the window, so that all nine loads can be issued without a branch. */
    __device__ Window(Place at, const Pack<T> *x, rn_shape in) {
        for (int tap = 0; tap < 9; tap++)
            pixels[tap] = x[at.index(in, min(max(2 * at.row - 1 + tap / 3, 0), in.h - 1),
                                     min(max(2 * at.column - 1 + tap % 3, 0), in.w - 1))];
    }

    /* A repeat above or to the left comes first, and so wins in its original's stead. */
    static __device__ int original(int tap, Place at) {
        return tap + (at.row == 0 && tap < 3 ? 3 : 0) + (at.column == 0 && tap % 3 == 0);
    }

    /* The tap of channel j's first maximum of `sign` * x, which goes to `best`. A NaN wins. */
    __device__ int winner(float &best, Place at, int j, float sign) const {
        int winner = 0;
        best = sign * pixels[0][j];
        for (int tap = 1; tap < 9; tap++) {
            float value = sign * pixels[tap][j];
            if (!(value <= best)) winner = tap;
            best = at_least(best, value);
        }
        return original(winner, at);
    }

    /* The values of the pixels that win. */
    __device__ Pack<T> pick(Winners<T> &winners, Place at, const float (&signs)[Pack<T>::size]) const {
#if __CUDA_ARCH__ >= 800
        if constexpr (sizeof(T) == 2) return pick_in_pairs(winners, at, signs);
#endif
        return pick_singly(winners, at, signs);
    }

    __device__ Pack<T> pick_singly(Winners<T> &winners, Place at, const float (&signs)[Pack<T>::size]) const {
        float picked[Pack<T>::size];
#pragma unroll
        for (int j = 0; j < Pack<T>::size; j++) {
            float best;
            winners.add(j, winner(best, at, j, signs[j]));
            picked[j] = signs[j] ? signs[j] * best : pixels[0][j];
        }
        return Pack<T>::of(picked);
    }

#if __CUDA_ARCH__ >= 800
    /* The same, two 16-bit values an instruction. */
    __device__ Pack<T> pick_in_pairs(Winners<T> &winners, Place at, const float (&signs)[8]) const {
        auto pair = [](uint32_t word) { return reinterpret_cast<Pair<T> &>(word); };
        uint32_t picked[4], taps[4];
#pragma unroll
        for (int i = 0; i < 4; i++) {
            const uint32_t flip = Pack<T>::join(signs, i) & 0x80008000,
                           counts = __hneu2_mask(pair(Pack<T>::join(signs, i)), pair(0));
            auto value = [&](int tap) { return (pixels[tap].word(i) ^ flip) & counts; };
            uint32_t best = value(0);
            for (int tap = 1; tap < 9; tap++) best = larger_word<T>(best, value(tap));
            taps[i] = 8 * 0x10001;
#pragma unroll
            for (int tap = 7; tap >= 0; tap--) {
                uint32_t wins = __hequ2_mask(pair(value(tap)), pair(best));
                taps[i] = (taps[i] & ~wins) | (original(tap, at) * 0x10001 & wins);
            }
            picked[i] = ((best ^ flip) & counts) | (pixels[0].word(i) & ~counts);
        }
        winners = {{__byte_perm(taps[0], taps[1], 0x6420), __byte_perm(taps[2], taps[3], 0x6420)}};
        return {{picked[0], picked[1], picked[2], picked[3]}};
    }
#endif
};
