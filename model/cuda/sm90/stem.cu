/* The stem straight from three-channel images. In training it also takes its batch norm's sums. In inference it has a
 * bias, the ReLU and the max pool, and in 16 bits it can go on to the first block's 1x1 convolution.
 *
 * Each warpgroup works by itself down a run of a strip (stem/octets.cuh). While one multiplies, the others load and
 * store. */
#include "model/cuda/kernels/partial_sums.cuh"
#include "model/cuda/sm90/lookahead.cuh"
#include "model/cuda/sm90/stem/octets.cuh"

namespace {

using namespace stem;

enum Ending { SUMMED, POOLED, POOLED_THEN_NEXT };
enum { STRIP = 56, POOLED_STRIP = STRIP / 2, PAIRS = FILTERS / 2 }; /* a strip's outputs need a few more positions */
enum { POOLED_ROW_BYTES = 32 * RN_ROW_BYTES };

/* With a pool, more would only add runs, each of which starts with a row to spare. */
template <typename T> constexpr int warpgroups_for(Ending ending) {
    return ending != SUMMED ? 2 : sizeof(T) == 4 ? 3 : 4;
}
template <typename T, Ending ending> constexpr int warpgroups = warpgroups_for<T>(ending);

template <typename T> struct Arguments {
    const T *x, *w, *next_w;
    const Two<T> *bias, *next_bias;
    Two<T> *y, *next_y;
    float2 *partial_sums; /* may be absent */
    rn_shape in, conv, out;
    Runs runs;
    Lookahead lookahead;
};

template <typename T, Ending ending> struct Shared {
    char pooled_rows[warpgroups<T, ending>][ending == POOLED_THEN_NEXT ? POOLED_ROW_BYTES : 16]; /* its B */
    alignas(16) T filters[FILTERS * FILTER_VALUES];
    alignas(128) Arranged<T> arranged;
    char rings[warpgroups<T, ending>][SLOTS * slot_bytes<T>];
    char beyond[32]; /* compute-sanitizer takes B for one piece, which from the last slot would reach here */
};

/* Writes what `visit` makes of a thread's items of a row, and of whether each lies among the first `wanted`. */
template <int positions, typename T, int count, typename Visit>
__device__ void write_row(Two<T> *row, const float (&sums)[count], int wanted, Visit visit) {
    const int own = threadIdx.x % 4 * 2;
#pragma unroll
    for (int i = 0; i < ceil_div(positions, 8) * 2; i++) {
        int position = i / 2 * 8 + i % 2;
        bool inside = position < wanted - own;
        visit(item_of<T>(sums, i), inside).store_if(row + own * PAIRS + position * PAIRS, inside);
    }
}

template <typename T, typename Rows>
__device__ void write_and_sum(const Arguments<T> &stem, Rows &strip, Runs::Run run, int place) {
    float2 totals[2] = {};
    auto add = [&](Two<T> item, bool inside) {
        if (!inside) item = {};
        for (int j = 0; j < 2; j++) totals[j] = {totals[j].x + item[j], totals[j].y + item[j] * item[j]};
        return item;
    };
    const int columns = stem.out.w - run.strip * STRIP;
#pragma unroll 1
    for (int row = run.top; row < run.bottom; row++, place += stem.out.w * PAIRS) {
        float sums[POSITIONS / 2];
        strip.convolve(sums, {});
        if (columns >= STRIP) write_row<STRIP>(stem.y + place, sums, STRIP, add);
        if (columns < STRIP) write_row<STRIP>(stem.y + place, sums, columns, add);
    }
    if (stem.partial_sums) write_quad_sums(stem.partial_sums + global_thread() / 128 * FILTERS + own_filter(), totals);
}

/* The 1x1 convolution after the pool, whose filters are a second A. */
template <typename T> struct Next {
    uint32_t filters[4][4];
    Two<T> biases;
    char *pooled_row;

    __device__ Next(const Arguments<T> &stem, char *row) : biases(stem.next_bias[own_filter() / 2]), pooled_row(row) {
        const uint32_t *own = reinterpret_cast<const uint32_t *>(stem.next_w) + own_filter() * PAIRS + threadIdx.x % 4;
        for (int i = 0; i < 16; i++) filters[i / 4][i % 4] = own[i % 2 * PAIRS + i / 2 * 4];
    }

    __device__ void take(Two<T> item, int pixel) const {
        int byte = own_filter() * sizeof(T) ^ pixel % 8 * 16; /* under the swizzle */
        *reinterpret_cast<Two<T> *>(pooled_row + pixel * RN_ROW_BYTES + byte) = item;
    }

    template <typename Rows> __device__ void write(Two<T> *first, int columns) const {
        float sums[16];
        for (int i = 0; i < 16; i++) sums[i] = biases[i / 2 % 2];
        fence_async_proxy();
        Rows::sync(); /* the row is whole */
        pin(sums);
        mma_begin();
#pragma unroll
        for (int k = 0; k < 4; k++)
            mma_from_registers<T>(sums, filters[k], tile_descriptor(shared_address(pooled_row)) + 2 * k);
        mma_commit();
        mma_wait<0>();
        pin(sums);
        write_row<POOLED_STRIP>(first, sums, min(columns, POOLED_STRIP),
                                [](Two<T> item, bool) { return item.larger({}); });
    }
};

struct Nothing {
    template <typename... Ignored> __device__ Nothing(const Ignored &...) {}
};

/* The strip starts one position early, so a window is a thread's two positions and the next thread's first. The ReLU
 * comes with the pool, so 0 can stand in for the pool's padding. */
template <typename T, typename Rows, typename After>
__device__ void pool(const Arguments<T> &stem, Rows &strip, Runs::Run run, int place, float2 biases,
                     const After &next) {
    constexpr int items = STRIP / 4 + 1;
    constexpr bool goes_on = !std::is_same_v<After, Nothing>;
    const int own = threadIdx.x % 4, columns = stem.conv.w - run.strip * STRIP - 2 * own; /* from its second position */
    Two<T> upper[items] = {}; /* the last row of the windows above is the first of these */
#pragma unroll 1
    for (int row = max(run.top - 1, 0); row < run.bottom; row++) {
        Two<T> best[items];
        for (int i = 0; i < items; i++) best[i] = upper[i];
        auto take_row = [&] {
            float sums[POSITIONS / 2];
            strip.convolve(sums, biases);
            for (int i = 0; i < items; i++) best[i] = best[i].larger(upper[i] = item_of<T>(sums, i));
        };
        if (row >= run.top) take_row();
        if (2 * row + 1 < stem.conv.h) take_row();
        if (row < run.top) continue;
#pragma unroll
        for (int i = 0; i < items - 1; i += 2) {
            Two<T> given = best[i], result = best[i + 1].larger({});
            if (!own) given = best[i + 2];
            Two<T> third = given.of_lane(own + 1);
            if (i || own || run.strip) result = result.larger(best[i]);
            if (4 * i + 1 < columns) result = result.larger(third);
            result.store_if(stem.y + (place + own * PAIRS) + 2 * i * PAIRS, 4 * i < columns);
            if constexpr (goes_on) next.take(result, 2 * i + own);
        }
        if constexpr (goes_on) next.template write<Rows>(stem.next_y + place, stem.out.w - run.strip * POOLED_STRIP);
        place += stem.out.w * PAIRS;
    }
}

template <typename T, Ending ending, bool even>
__global__ void __launch_bounds__(128 * warpgroups<T, ending>) convolve(const __grid_constant__ Arguments<T> stem) {
    constexpr int pooled = ending != SUMMED, packs = FILTERS * FILTER_VALUES / Pack<T>::size;
    constexpr int threads = 128 * warpgroups<T, ending>;
    extern __shared__ __align__(1024) char memory[];
    auto &shared = *reinterpret_cast<Shared<T, ending> *>(memory);
#pragma unroll
    for (int i = 0; i < packs; i += threads)
        if (i + threadIdx.x < packs)
            copy_pack(reinterpret_cast<uint4 *>(shared.filters) + i + threadIdx.x,
                      reinterpret_cast<const uint4 *>(stem.w) + i + threadIdx.x);

    const int warpgroup = uniform(threadIdx.x / 128);
    Runs::Run run = stem.runs.at(blockIdx.x * warpgroups<T, ending> + warpgroup, stem.out);
    if (run.image >= stem.in.n) run = {}; /* a warpgroup that is left over has no rows */
    const int first_row = max((run.top << pooled) - pooled, 0),
              position = run.strip * STRIP - pooled + threadIdx.x % POSITIONS;
    Strip<T, even> strip;
    strip.height = stem.in.h;
    strip.pitch = stem.in.w * COLOURS;
    strip.first = 2 * COLOURS * position - 8;
    strip.slot = first_row - 2;
    strip.next_octet = stem.x + ((run.image * stem.in.h + 2 * strip.slot) * strip.pitch + strip.first);
    strip.ring = shared.rings[warpgroup];
    const Two<T> biases = pooled ? stem.bias[own_filter() / 2] : Two<T>{};
    const std::conditional_t<ending == POOLED_THEN_NEXT, Next<T>, Nothing> next(stem, shared.pooled_rows[warpgroup]);

    pdl_wait_and_trigger();
    strip.start((2 * run.bottom << pooled) + 2,
                [&] { take_filters<T>(strip.filters, shared.arranged, shared.filters); });
    if (threadIdx.x < 32) stem.lookahead.fetch();
    const int place =
        ((run.image * stem.out.h + run.top) * stem.out.w + (run.strip * STRIP >> pooled)) * PAIRS + own_filter() / 2;
    if constexpr (pooled) {
        pool(stem, strip, run, place, {biases[0], biases[1]}, next);
    } else {
        write_and_sum(stem, strip, run, place);
    }
}

bool can_run(const rn_task *task) {
    const rn_node *node = task->node;
    if (node->op != RN_CONV || !is_stem(task) || node->in.z || node->in.px) return false;
    return node->pool ? node->relu && node->in.b : !node->relu && !node->in.b;
}

bool can_go_on(const rn_task *task) {
    if (task->group_size != 2 || task->node != task->group || !task->node->pool) return false;
    const rn_node *next = &task->group[1];
    return dtype_of(task, next->in.x) != RN_F32 && shape_of(task, next->in.w).n == FILTERS;
}

template <typename T> Runs runs_of(const rn_task *task, Ending ending) {
    int workers = warpgroups_for<T>(ending) * task->gpu->sms;
    return Runs::of(shape_of(task, task->node->out.y), ending == SUMMED ? STRIP : POOLED_STRIP, workers);
}

template <typename T> int blocks_for(const rn_task *task, Ending ending) {
    return ceil_div(runs_of<T>(task, ending).count(shape_of(task, task->node->out.y)), warpgroups_for<T>(ending));
}

rs_status offer(rn_offers *offers, const rn_task *task, rs_error *) {
    if (can_run(task)) rn_offer(offers, "rn50:stem%s", task->node->pool ? " pool" : "");
    return RS_OK;
}

void offer_fused(rn_offers *offers, const rn_task *task, const rn_candidate *) {
    if (!can_run(task)) return;
    if (can_go_on(task)) rn_offer(offers, "rn50:stem pool conv");
    if (!norm_after(task) || task->node->pool) return;
    with_type(dtype_of(task, task->node->in.x), [&](auto type) {
        using T = decltype(type);
        pass_sums(rn_offer(offers, "rn50:stem sums"), warpgroups<T, SUMMED> * blocks_for<T>(task, SUMMED));
        return RS_OK;
    });
}

template <typename T, Ending ending> rs_status run(const rn_task *task, const rn_queue *queue, rs_error *err) {
    const rn_node *node = task->node, none = {}, *next = ending == POOLED_THEN_NEXT ? node + 1 : &none;
    rn_conv_shapes conv = rn_node_conv_shapes(task->graph, node);
    Arguments<T> stem = {data_of<T>(task, node->in.x),
                         data_of<T>(task, node->in.w),
                         data_of<T>(task, next->in.w),
                         data_of<Two<T>>(task, node->in.b),
                         data_of<Two<T>>(task, next->in.b),
                         data_of<Two<T>>(task, node->out.y),
                         data_of<Two<T>>(task, next->out.y),
                         norm_after(task) ? static_cast<float2 *>(queue->workspace) : nullptr,
                         conv.x,
                         conv.y,
                         shape_of(task, node->out.y),
                         runs_of<T>(task, ending),
                         Lookahead::of(task, ending == POOLED_THEN_NEXT ? 2 : 1)};
    Geometry geometry = {unsigned(blocks_for<T>(task, ending)), 128 * warpgroups<T, ending>, sizeof(Shared<T, ending>)};
    return launch_kernel(conv.x.w % 2 ? convolve<T, ending, false> : convolve<T, ending, true>, geometry, queue, err,
                         stem);
}

rs_status launch(const rn_kernel *, const rn_task *task, const rn_queue *queue, rs_error *err) {
    return with_type(dtype_of(task, task->node->in.x), [&](auto type) {
        using T = decltype(type);
        if constexpr (sizeof(T) == 2)
            if (can_go_on(task)) return run<T, POOLED_THEN_NEXT>(task, queue, err);
        return (task->node->pool ? run<T, POOLED> : run<T, SUMMED>)(task, queue, err);
    });
}

} // namespace

RN_FAMILY(sm90_stem, offer, offer_fused, make_room_for_sums, launch);
