/* Rings of stages in shared memory, which producer warps fill through TMA and consumer warps empty. */
#pragma once

#include "model/cuda/sm90/instructions.cuh"

/* A stage goes round: empty, landed (only if it must be transposed), full. In gemm.cuh the first ring is for A with a
 * halo; without one, A and B advance together and share the second. */
struct Header {
    uint64_t full[2][RN_MAX_STAGES], landed[RN_MAX_STAGES], empty[2][RN_MAX_STAGES], gathered[RN_MAX_TILE_ROWS / 16];
    uint64_t for_tail; /* see gemm.cuh */
};
static_assert(sizeof(Header) <= RN_TILE_HEADER_BYTES);

/* A stage is full once so many threads have arrived, and empty once so many warps have. */
inline __device__ void set_up_stage(Header &header, int row, int stage, int producers, int consumers) {
    Barrier{shared_address(&header.full[row][stage])}.init(producers);
    Barrier{shared_address(&header.empty[row][stage])}.init(consumers);
}

struct Ring {
    uint32_t data, stage_bytes, barriers;
    int stages;
    bool transposed;
    int stage = 0;
    uint32_t parity = 0; /* of the laps done */

    __device__ uint32_t tile() const { return data + stage * stage_bytes; }
    __device__ Barrier full() const { return {barriers + 8 * stage}; }
    __device__ Barrier landed() const { return {full().address + (transposed ? 8 * RN_MAX_STAGES : 0)}; }
    __device__ Barrier empty() const { return {full().address + uint32_t(offsetof(Header, empty))}; }
    __device__ void advance() {
        if (++stage != stages) return;
        stage = 0;
        parity ^= 1;
    }
    /* For a producer warp: once the next stage is free, has one thread `copy` so many bytes into it. */
    template <typename Copy> __device__ void fill(uint32_t bytes, Copy copy) {
        empty().wait(parity ^ 1); /* on the first lap this passes at once */
        if (elected()) {
            landed().arrive_expecting(bytes);
            copy(tile(), landed());
        }
        advance();
    }
};

/* Takes a ring's stages as they land. Each is handed back one step late, so that the tensor cores never idle. */
struct Consumer {
    Ring &ring;
    bool leader = threadIdx.x % 32 == 0;
    Barrier used = {}; /* the `empty` barrier of the step before; none at first */

    template <typename Multiply> __device__ void step(Multiply multiply) {
        ring.full().wait(ring.parity); /* the stage has landed */
        mma_begin();
        multiply();
        mma_commit();
        mma_wait<1>(); /* the step before has ended, so its stage is free */
        used.arrive_if(leader && used.address);
        used = ring.empty();
        ring.advance();
    }
    template <int count> __device__ void finish(float (&sums)[count]) {
        mma_wait<0>();
        pin(sums);
        used.arrive_if(leader && used.address);
        used = {};
    }
};
