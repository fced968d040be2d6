/* Small batches of inference on Hopper: every layer from the images to the logits in one kernel.
 *
 * Each SM has one block, which takes its part of the stem, and then follows a program that the host wrote for it
 * (persistent/pass.h). Half of its warps move activations (persistent_mailbox.cuh): they poll for a patch of the input,
 * and later add up and write a tile of the output. The others multiply (persistent_multiply.cuh). Meanwhile TMA fetches
 * the filters of the passes to come. */
#include "model/cuda/sm90/persistent_mailbox.cuh"
#include "model/cuda/sm90/persistent_stem.cuh"

extern "C" {
#include "model/cuda/sm90/persistent.h"
}

namespace {

/* Warps that also start copies. The last have the least of a small tile to write. */
enum { PREFETCHING_WARP = RN_PASS_WARPS - 3, BIAS_WARP, FILTER_WARP };

/* Starts copying the filters, or the biases, of the boxes from `next` on that have room once pass `ready` has its
 * operands. */
template <bool filters> __device__ void fetch_boxes(Cursor &next, int ready, const rn_launch_arguments &arguments) {
    const CUtensorMap *maps = static_cast<const CUtensorMap *>(arguments.maps);
    rn_box box = next.pass->box, after = next.pass[1].box;
#pragma unroll 1
    for (; box.after <= ready; box = after, after = next.pass[1].box) {
        const Barrier landed = next.landed();
        if (filters && box.bytes && elected()) {
            asm volatile("cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes"
                         " [%0], [%1, {0, %3, %4, 0}], [%2];" ::"r"(next.address(box.at)),
                         "l"(maps + box.map), "r"(landed.address), "r"(box.first_filter), "r"(box.first_row)
                         : "memory");
        }
        if (!filters && elected()) {
            landed.arrive_expecting(box.bytes + box.bias_bytes);
            if (box.bias_bytes)
                asm volatile(
                    "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::"r"(
                        next.address(box.at + box.bytes)),
                    "l"(box.bias), "r"(box.bias_bytes), "r"(landed.address)
                    : "memory");
        }
        next.advance();
    }
}

__device__ void prefetch(const rn_pass &pass, const rn_launch_arguments &arguments) {
    const CUtensorMap *maps = static_cast<const CUtensorMap *>(arguments.maps);
    const rn_prefetch ahead = pass.prefetch;
    if (!elected()) return;
    prefetch_map(maps[ahead.map]);
#pragma unroll
    for (int i = 0; i < 2; i++)
        if (ahead.bytes[i])
            asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(ahead.starts[i]), "r"(ahead.bytes[i])
                         : "memory");
}

__device__ void stamp(uint64_t *stamps, int layer) {
    uint64_t ns;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(ns)::"memory");
    stamps[layer * gridDim.x + blockIdx.x] = ns;
}

/* A load that comes before the other blocks' stores only has to be repeated. So a patch's addresses are worked out
 * while those are under way, and a tile's while the other warps multiply. */
template <typename T, bool stamped>
__device__ void move_all(Cursor at, Cursor next, const rn_launch_arguments &arguments, uint32_t tag) {
    const int thread = threadIdx.x - RN_PASS_THREADS, warp = uniform(thread / 32);
    Residuals residuals;
    for (bool in_use = false;; at.advance()) {
        Gatherer gatherer(*at.pass, thread);
        if (!gatherer.loads) return; /* RN_PASS_END */
        if (gatherer.loads >> 8) {
            gatherer.copy<RN_PASS_LOADS>(at, tag, in_use);
        } else if (gatherer.loads >> 4) {
            gatherer.copy<8>(at, tag, in_use);
        } else {
            gatherer.copy<4>(at, tag, in_use);
        }
        meet(OPERANDS_READY);
        if (warp >= PREFETCHING_WARP) {
            if (warp == FILTER_WARP) fetch_boxes<true>(next, at.index, arguments);
            if (warp == BIAS_WARP) fetch_boxes<false>(next, at.index, arguments);
            if (warp == PREFETCHING_WARP) prefetch(*at.pass, arguments);
            __syncwarp();
        }
        const int ending = at.pass->tile.ending;
        const Words own(*at.pass, thread);
        if (at.pass[1].tile.residual && !at.pass->tile.residual)
            residuals.request<RN_MOST_WORDS>(at.pass[1].tile, Words(at.pass[1], thread), tag);
        in_use = ending == RN_NO_ENDING;
        switch (ending) {
#define END_WITH(splits, count, residual)                                                                              \
    case RN_ENDING(splits, (splits) * (count) < RN_MOST_WORDS, residual):                                              \
        write_tile<T, splits, count, residual>(at, own, residuals, tag);                                               \
        break;
#define END_BOTH_WAYS(splits, count) END_WITH(splits, count, false) END_WITH(splits, count, true)
            RN_ENDINGS(END_BOTH_WAYS)
        case RN_PLAIN_ENDING: write_plain_tile<T>(at, own);
        }
        __syncwarp();
        if (stamped && !thread) stamp(arguments.stamps, at.pass->tile.layer);
    }
}

template <typename T, bool stamped>
__global__ void __launch_bounds__(2 * RN_PASS_THREADS, 1)
    run_layers(const __grid_constant__ rn_launch_arguments arguments, const __grid_constant__ stem::Stem<T> first) {
    using Tile = stem::Tile<T>;
    static_assert(sizeof(Tile) <= RN_STEM_SHARED_BYTES && stem::THREADS == 2 * RN_PASS_THREADS);
    extern __shared__ __align__(1024) char shared[];
    const int length = arguments.length, warp = uniform(threadIdx.x / 32) - RN_PASS_WARPS;
    uint4 *program = reinterpret_cast<uint4 *>(shared + RN_PROGRAM_AT(length));
    const uint4 *stored = reinterpret_cast<const uint4 *>(arguments.passes + blockIdx.x * length);
    Tile &tile = *reinterpret_cast<Tile *>(shared + RN_PROGRAM_END(length));
    const bool has_stem_tile = blockIdx.x < first.tiles;
    for (int i = threadIdx.x; i < length * int(sizeof(rn_pass) / sizeof(uint4)); i += blockDim.x)
        copy_pack(program + i, stored + i);
    pdl_wait();
    T patch[stem::LOADS] = {};
    if (has_stem_tile) stem::request_operands(patch, tile, first);
    const uint32_t tag = arguments.tags[blockIdx.x] ^ TAG_BIT;
    if (threadIdx.x < RN_ZERO_BYTES / 4) reinterpret_cast<uint32_t *>(shared)[threadIdx.x] = 0;
    if (threadIdx.x < length) Barrier{shared_address(shared) + RN_ZERO_BYTES + 8 * threadIdx.x}.init(1);
    fence_barrier_init();
    wait_for_copies();
    __syncthreads(); /* the program and the stem's filters are whole */

    Cursor start = {shared, reinterpret_cast<const rn_pass *>(program), 0}, next = start;
    if (warp == FILTER_WARP) fetch_boxes<true>(next, -1, arguments);
    if (warp == BIAS_WARP) fetch_boxes<false>(next, -1, arguments);
    __syncwarp();
    if (has_stem_tile)
        stem::convolve_tiles(patch, tile, first, [=](Pack<T> *to, Pack<T> pack) { write_pack(to, pack.bits, tag); });
    __syncthreads(); /* every thread is done with the stem's memory, and with the old tag */
    if (!threadIdx.x) arguments.tags[blockIdx.x] = tag;
    if (stamped && !threadIdx.x) stamp(arguments.stamps, 0);

    /* A warp that multiplies holds up to 72 registers of filters. */
    if (threadIdx.x < RN_PASS_THREADS) {
        raise_registers<144>();
        multiply_all<T>(start);
    } else {
        lower_registers<112>();
        move_all<T, stamped>(start, next, arguments, tag);
    }
}

__global__ void copy_untagged(uint2 *to, const uint2 *mailbox, unsigned words) {
    if (unsigned i = global_thread(); i < words) to[i] = {mailbox[i].x, mailbox[i].y & ~TAG_BIT};
}

template <typename T>
rs_status launch(const rn_launch_arguments &arguments, void *mailbox, const rn_task *task, const rn_queue *queue,
                 rs_error *err) {
    stem::Stem<T> first = stem::arguments_for<T>(task, mailbox);
    auto kernel = arguments.stamps ? run_layers<T, true> : run_layers<T, false>;
    RS_TRY(RN_CUDA(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, RN_PROGRAM_SHARED_BYTES)));
    /* Blocks wait for one another, so all must be resident. A cooperative launch makes sure of that, or fails. */
    cudaLaunchAttribute attributes[2] = {{cudaLaunchAttributeCooperative},
                                         {cudaLaunchAttributeProgrammaticStreamSerialization}};
    attributes[0].val.cooperative = 1;
    attributes[1].val.programmaticStreamSerializationAllowed = 1;
    cudaLaunchConfig_t config = {
        unsigned(task->gpu->sms),  2 * RN_PASS_THREADS, RN_PROGRAM_SHARED_BYTES, queue->stream, attributes,
        queue->dependent ? 2u : 1u};
    cudaError_t code = cudaLaunchKernelEx(&config, kernel, arguments, first);
    rs_status status = rn_cuda_status(code, "launching the persistent kernel", err);
    return code == cudaErrorCooperativeLaunchTooLarge ? RS_UNSUPPORTED : status;
}

} // namespace

extern "C" rs_status rn_persistent_launch(const rn_launch_arguments *arguments, void *stem_mailbox,
                                          const rn_task *stem_task, const rn_queue *queue, rs_error *err) {
    bool is_bf16 = stem_task->graph->precision == RN_PRECISION_BF16;
    return (is_bf16 ? launch<bf16> : launch<half>)(*arguments, stem_mailbox, stem_task, queue, err);
}

extern "C" rs_status rn_mailbox_copy(void *to, const void *mailbox, size_t bytes, const rn_queue *queue,
                                     rs_error *err) {
    unsigned words = bytes / sizeof(uint2);
    return launch_kernel(copy_untagged, threads_for(words), queue, err, static_cast<uint2 *>(to),
                         static_cast<const uint2 *>(mailbox), words);
}
