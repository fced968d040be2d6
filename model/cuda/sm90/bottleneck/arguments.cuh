/* What the host tells the bottleneck's kernel, which kernel.cuh describes. */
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
    /* Shared memory: the header, the halo, the chunks, the filters, what the peer sends, zeros and the biases. */
    int chunks_offset, filters_offset, sent_offset, zeros_offset, shared_bytes;
};

template <typename T> struct Layers {
    CUtensorMap x, skip, wide_y, last_y; /* `skip` is the residual, or the projection's input */
    CUtensorMap first_w, wide_w, projection_w, last_w;
    const Pack<T> *biases[3], *projection_bias;
    uint32_t *first_y; /* absent in a step */
    Lookahead lookahead;
};

/* The channels of the 3x3 and of the last result, also in squares of 64. A stage of filters has as many squares as the
 * 3x3's channels. */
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

} // namespace bottleneck
