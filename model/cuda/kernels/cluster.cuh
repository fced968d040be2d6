/* Barriers in shared memory, and writes into another block of the same cluster. Hopper and later only. */
#pragma once

#include <stdint.h>

inline __device__ uint32_t shared_address(const void *pointer) { return uint32_t(__cvta_generic_to_shared(pointer)); }

/* An mbarrier, by its address. A phase ends when all its arrivals, and all the bytes that they announced, have come. */
struct Barrier {
    uint32_t address;

    __device__ void init(int arrivals) const {
        asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(address), "r"(arrivals) : "memory");
    }
    __device__ void arrive_if(bool condition) const {
        asm volatile(
            "{\n.reg .pred go;\nsetp.ne.u32 go, %1, 0;\n@go mbarrier.arrive.shared::cta.b64 _, [%0];\n}" ::"r"(address),
            "r"(uint32_t(condition))
            : "memory");
    }
    __device__ void arrive_expecting(uint32_t bytes) const {
        asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(address), "r"(bytes) : "memory");
    }
    /* Blocks until the phase of this parity has ended; the first is 0. A try sleeps until then, for up to 10 ms: under
     * racecheck, warps that poll starve those that they wait for. */
    __device__ void wait(uint32_t parity) const {
        asm volatile("{\n"
                     ".reg .pred ended;\n"
                     "again: mbarrier.try_wait.parity.shared::cta.b64 ended, [%0], %1, 10000000;\n"
                     "@!ended bra again;\n"
                     "}" ::"r"(address),
                     "r"(parity)
                     : "memory");
    }
};

/* Lets TMA and other blocks see the barriers that this thread has set up. */
inline __device__ void fence_barrier_init() { asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory"); }

/* The two halves of a barrier over the cluster, for whole warps. It orders no ordinary writes, and so is cheap. */
inline __device__ void cluster_arrive() { asm volatile("barrier.cluster.arrive.relaxed.aligned;" ::: "memory"); }
inline __device__ void cluster_wait() { asm volatile("barrier.cluster.wait.aligned;" ::: "memory"); }

/* The same place in the shared memory of another block. */
inline __device__ uint32_t in_block(uint32_t address, int rank) {
    asm("mapa.shared::cluster.u32 %0, %0, %1;" : "+r"(address) : "r"(rank));
    return address;
}

/* Writes 8 bytes to another block, and counts them on that block's barrier. Unlike a write followed by a barrier over
 * the cluster, this costs one trip and no fence. */
inline __device__ void send_pair(uint32_t destination, uint32_t barrier, float first, float second) {
    asm volatile(
        "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v2.f32 [%0], {%1, %2}, [%3];" ::"r"(destination),
        "f"(first), "f"(second), "r"(barrier)
        : "memory");
}

inline __device__ void send_four(uint32_t destination, uint32_t barrier, float4 four) {
    asm volatile(
        "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.f32 [%0], {%1, %2, %3, %4}, [%5];" ::"r"(
            destination),
        "f"(four.x), "f"(four.y), "f"(four.z), "f"(four.w), "r"(barrier)
        : "memory");
}
