/* The 7x7 stem straight from three-channel images on Hopper, with its bias, and with the ReLU and max pool or a batch
 * norm's sums.
 *
 * The filters are wgmma's A, and stay in registers. B is one row of 64 positions, which wgmma reads where it lies: a
 * row of the window is 21 values and moves on by 6, so shared memory holds an *octet* for each position, the 8 values
 * from its own second on. Three neighbouring octets then cover all of a row but its first value. One more octet holds
 * those first values, of all seven rows. That makes 22, and no im2col is ever stored.
 *
 * Each warpgroup works by itself down a strip of an image, and pools in its registers. While one multiplies, the others
 * load and store. */
#include "model/cuda/kernels/partial_sums.cuh"
#include "model/cuda/sm90/instructions.cuh"
#include "model/cuda/sm90/lookahead.cuh"

namespace {

enum { FILTERS = 64, WINDOW = 7, COLOURS = 3, ROW_VALUES = WINDOW * COLOURS, OCTETS = 22, FIRSTS_OCTET = 3 };
enum { WARPGROUPS = PARTIAL_SUMS + 1 }; /* a candidate's settings */
enum { POSITIONS = 64, STRIP = 56 }; /* a strip's outputs need a few more positions */

/* A slot of a warpgroup's ring holds two rows of the image, and the first values of the windows whose top row is the
 * second of those. Each of the three has a plane for every 16 bytes of an octet. */
enum { SLOTS = 8, PLANE_BYTES = 16 * POSITIONS, FIRSTS = 2 };
template <typename T> constexpr int planes = sizeof(T) / 2;
template <typename T> constexpr int slot_bytes = 3 * planes<T> *PLANE_BYTES;
template <typename T> constexpr int filter_bytes = FILTERS *WINDOW *ROW_VALUES * sizeof(T);

template <typename T> struct Stem {
    const T *x, *w, *bias;
    T *y;
    rn_shape in, conv, out;
    int strips, runs, run_rows; /* across and down an image; a warpgroup takes one run of one strip */
    float2 *partial_sums; /* may be absent */
    Lookahead lookahead;
};

/* Where an octet of a window lies: in the slot so many after the top row's, which of its three parts, and how many
 * positions further. They are so ordered that no two which wgmma reads together are in different slots. */
struct Octet {
    int slot, part, shift;

    static __host__ __device__ constexpr Octet at(int i) {
        if (i <= FIRSTS_OCTET) return {0, i == FIRSTS_OCTET ? FIRSTS : 1, i % FIRSTS_OCTET};
        return {(i + 2) / 6, i % 2, (i + 2) % 6 / 2};
    }
    template <typename T> __device__ constexpr int offset() const {
        return part * planes<T> * PLANE_BYTES + 16 * shift;
    }
};

template <typename T> constexpr int steps = OCTETS * planes<T> / 2; /* of the reduction */
template <typename T> using Filters = uint32_t[steps<T>][4];
template <typename T> using Arranged = uint4[OCTETS * planes<T>][FILTERS];

/* A thread's two rows of A are neighbouring filters, so that it ends with neighbouring channels. */
__device__ int own_filter() { return threadIdx.x % 128 / 4 * 2; }

/* Cuts one row of one filter into octets, with zeros where they overlap. */
template <typename T> __device__ void arrange(Arranged<T> &to, const T *filters, int a_row, int row) {
    const T *from = filters + ((a_row / 16 * 16 + a_row % 8 * 2 + a_row / 8 % 2) * WINDOW + row) * ROW_VALUES;
    T *firsts = reinterpret_cast<T *>(&to[FIRSTS_OCTET * planes<T>][a_row]);
    if (!row) firsts[0] = T(0.0f);
    firsts[(row + 1) / Pack<T>::size * FILTERS * Pack<T>::size + (row + 1) % Pack<T>::size] = rounded(from[0]);
#pragma unroll
    for (int shift = 0; shift < 3; shift++) {
        alignas(16) T values[8];
        for (int k = 0; k < 8; k++) values[k] = k < 6 || shift == 2 ? rounded(from[1 + 6 * shift + k]) : T(0.0f);
        int octet = row ? (row + 1) / 2 * 6 - 2 + 2 * shift + (row + 1) % 2 : shift;
        for (int i = 0; i < planes<T>; i++) to[octet * planes<T> + i][a_row] = reinterpret_cast<uint4 *>(values)[i];
    }
}

/* For the whole block, once its threads' copies of the filters are under way. */
template <typename T> __device__ void take_filters(Filters<T> &a, Arranged<T> &arranged, const T *filters) {
    wait_for_copies();
    __syncthreads(); /* the filters are whole */
#pragma unroll 1
    for (int i = threadIdx.x; i < FILTERS * WINDOW; i += blockDim.x) arrange<T>(arranged, filters, i % FILTERS, i / FILTERS);
    __syncthreads(); /* and so are their octets */
    uint32_t first = shared_address(&arranged[threadIdx.x / 16 % 2][threadIdx.x / 32 % 4 * 16 + threadIdx.x % 16]);
#pragma unroll
    for (int i = 0; i < steps<T>; i++) {
        uint4 words = load_fragment(first + 2 * i * sizeof arranged[0]);
        for (int j = 0; j < 4; j++) a[i][j] = Pack<T>{words}.word(j);
    }
}

/* Two neighbouring values: of a row of the image, or a thread's channels of one position. */
template <typename T> struct alignas(2 * sizeof(T)) Two {
    uint32_t words[planes<T>];

    static __device__ Two of_bits(uint32_t first, uint32_t second) {
        if constexpr (sizeof(T) == 4) {
            return {first, second};
        } else {
            return {__byte_perm(first, second, 0x5410)};
        }
    }
    static __device__ Two of(float first, float second) {
        const float values[] = {first, second};
        Two both;
        for (int i = 0; i < planes<T>; i++) both.words[i] = Pack<T>::join(values, i);
        return both;
    }
    __device__ float operator[](int i) const { return Pack<T>{{words[0], words[planes<T> - 1]}}[i]; }
    __device__ Two larger(Two other) const {
        for (int i = 0; i < planes<T>; i++) other.words[i] = larger_word<T>(words[i], other.words[i]);
        return other;
    }
    __device__ Two of_lane(int lane) const {
        Two theirs;
        for (int i = 0; i < planes<T>; i++) theirs.words[i] = __shfl_sync(~0u, words[i], lane, 4);
        return theirs;
    }
};

/* Moves a strip from the image to a ring, two rows at a time. A thread has one position in one of them. */
template <typename T> struct Loader {
    using Bits = std::conditional_t<sizeof(T) == 4, uint32_t, uint16_t>;
    /* As they are loaded, so that nothing waits for them yet. */
    struct Rows {
        alignas(16) Two<T> octet[4];
        uint32_t firsts[2];
    };

    const T *images;
    int height, pitch;
    int first, start; /* where this thread's octet lies: in a row, and among all images if that is row 0 */
    char *ring;
    alignas(16) Two<T> firsts[4] = {}; /* of the last eight rows */

    template <typename Item> __device__ Item fetch(int row, int k) const {
        const T *octet = images + (start + row * pitch);
        bool inside = unsigned(row) < height && unsigned(first + k) < pitch;
        return inside ? *reinterpret_cast<const Item *>(octet + k) : Item{};
    }

    __device__ Rows load(int slot) const {
        int row = 2 * slot + threadIdx.x / POSITIONS % 2;
        Rows rows;
        if (pitch % 2 == 0) {
            for (int k = 0; k < 8; k += 2) rows.octet[k / 2] = fetch<Two<T>>(row, k);
        } else {
            for (int k = 0; k < 8; k += 2)
                rows.octet[k / 2] = Two<T>::of_bits(fetch<Bits>(row, k), fetch<Bits>(row, k + 1));
        }
        for (int i = 0; i < 2; i++) rows.firsts[i] = fetch<Bits>(2 * slot + i, -1);
        return rows;
    }

    __device__ void put(const Two<T> (&octet)[4], int slot, int part) const {
        char *to = ring + (slot & (SLOTS - 1)) * slot_bytes<T> + part * planes<T> * PLANE_BYTES;
        for (int plane = 0; plane < planes<T>; plane++)
            reinterpret_cast<uint4 *>(to + plane * PLANE_BYTES)[threadIdx.x % POSITIONS] =
                rounded_pack<T>(reinterpret_cast<const uint4 *>(octet)[plane]);
    }

    __device__ void store(const Rows &rows, int slot) {
        int part = threadIdx.x / POSITIONS % 2;
        for (int i = 0; i < 3; i++) firsts[i] = firsts[i + 1];
        firsts[3] = Two<T>::of_bits(rows.firsts[0], rows.firsts[1]);
        put(rows.octet, slot, part);
        if (part) put(firsts, slot - 3, FIRSTS);
    }

    /* Asks the L2 cache for those rows. */
    __device__ void prefetch(int begin, int end) const {
        int row = max(begin, 0) + threadIdx.x % 8 * 2 + threadIdx.x / POSITIONS % 2;
#pragma unroll 1
        for (; unsigned(first) < pitch && row < min(end, height); row += 16) prefetch_line(images + (start + row * pitch));
    }
};

/* Starts one row of the convolution, whose windows begin in that slot. */
template <typename T> __device__ void multiply(float (&sums)[32], const Filters<T> &a, uint32_t ring, int slot) {
    pin(sums);
    mma_begin();
#pragma unroll
    for (int i = 0; i < steps<T>; i++) {
        Octet first = Octet::at(2 * i / planes<T>), second = Octet::at(2 * i / planes<T> + 1);
        int to_second = planes<T> == 2 ? PLANE_BYTES : second.offset<T>() - first.offset<T>();
        uint32_t base = tile_descriptor(ring + ((slot + first.slot) & (SLOTS - 1)) * slot_bytes<T>, 0);
        mma_from_registers<T, 16>(sums, a[i], base + tile_descriptor(first.offset<T>(), to_second));
    }
    mma_commit();
}

/* A thread's item `i` of a row is position i / 2 * 8 + lane % 4 * 2 + i % 2. */
template <typename T> __device__ Two<T> item_of(const float (&sums)[32], int i) {
    return Two<T>::of(sums[i / 2 * 4 + i % 2], sums[i / 2 * 4 + i % 2 + 2]);
}

/* These two take the rows of the convolution. `y` is this thread's channels in the strip's first pixel, and `columns`
 * how many of the convolution's there are from its first position on. */
template <typename T> struct Writer {
    const Stem<T> &stem;
    Two<T> *y;
    int columns;
    float2 totals[2] = {};

    __device__ Writer(const Stem<T> &whole, Two<T> *first, int position)
        : stem(whole), y(first), columns(whole.conv.w - position) {}

    template <bool ragged> __device__ void write(const float (&sums)[32], int row) {
        const int own = threadIdx.x % 4 * 2;
        Two<T> *first = y + (row * stem.out.w + own) * (FILTERS / 2);
#pragma unroll
        for (int i = 0; i < STRIP / 4; i++) {
            int position = i / 2 * 8 + i % 2;
            if (ragged && position >= columns - own) continue;
            Two<T> result = first[position * (FILTERS / 2)] = item_of<T>(sums, i);
            for (int j = 0; j < 2; j++) totals[j] = {totals[j].x + result[j], totals[j].y + result[j] * result[j]};
        }
    }

    __device__ void take(const float (&sums)[32], int row, bool) {
        columns < STRIP ? write<true>(sums, row) : write<false>(sums, row);
    }

    __device__ void finish() {
        if (stem.partial_sums)
            write_quad_sums(stem.partial_sums + global_thread() / 128 * FILTERS + own_filter(), totals);
    }
};

/* The ReLU comes with the pool, so 0 can stand in for the pool's padding. */
template <typename T> struct Pooler {
    static constexpr int items = STRIP / 4 + 1;
    const Stem<T> &stem;
    Two<T> *y;
    int columns;
    bool starts_in_padding;
    Two<T> best[items] = {}; /* of the rows so far */

    __device__ Pooler(const Stem<T> &whole, Two<T> *first, int position)
        : stem(whole), y(first), columns(whole.conv.w - position), starts_in_padding(position < 0) {}

    /* A window is a thread's two positions and the next thread's first. */
    __device__ void write(int row) const {
        const int own = threadIdx.x % 4;
        Two<T> *first = y + (row * stem.out.w + own) * (FILTERS / 2);
#pragma unroll
        for (int i = 0; i < items - 1; i += 2) {
            Two<T> given = best[i], result = best[i + 1];
            if (!own) given = best[i + 2];
            Two<T> third = given.of_lane(own + 1);
            if (i || own || !starts_in_padding) result = result.larger(best[i]);
            if (4 * i + 2 < columns - 2 * own) result = result.larger(third);
            if (4 * i + 1 < columns - 2 * own) first[2 * i * (FILTERS / 2)] = result;
        }
    }

    /* An odd row ends one window and begins the next. */
    __device__ void take(const float (&sums)[32], int row, bool is_first) {
        Two<T> own[items];
#pragma unroll
        for (int i = 0; i < items; i++) best[i] = best[i].larger(own[i] = item_of<T>(sums, i));
        if (is_first && row % 2) return;
        if (row % 2 || row == stem.conv.h - 1) write(row / 2);
        if (row % 2 == 0) return;
#pragma unroll
        for (int i = 0; i < items; i++) best[i] = own[i].larger({});
    }

    __device__ void finish() {}
};

/* Shared memory: the filters as they are stored, their octets, and a ring for each warpgroup. */
template <typename T> constexpr int rings_offset = ceil_div<int>(filter_bytes<T>, 128) * 128 + sizeof(Arranged<T>);
/* As many as have enough registers. */
template <typename T, bool pool> constexpr int most_warpgroups = sizeof(T) == 2 ? 4 : pool ? 2 : 3;

template <typename T, bool pool>
__global__ void __launch_bounds__(128 * most_warpgroups<T, pool>) convolve(const __grid_constant__ Stem<T> stem) {
    using Ending = std::conditional_t<pool, Pooler<T>, Writer<T>>;
    constexpr int scale = 1 + pool;
    extern __shared__ __align__(1024) char shared[];
    for (int i = threadIdx.x; i < filter_bytes<T> / 16; i += blockDim.x)
        copy_pack(reinterpret_cast<uint4 *>(shared) + i, reinterpret_cast<const uint4 *>(stem.w) + i);
    const int warpgroup = uniform(threadIdx.x / 128);
    float biases[2];
    for (int j = 0; j < 2; j++) biases[j] = stem.bias ? float(stem.bias[own_filter() + j]) : 0;

    /* A warpgroup that is left over has no rows. */
    const unsigned index = uniform(global_thread() / 128), strip = index % stem.strips, run = index / stem.strips;
    const int image = min(run / stem.runs, stem.in.n - 1), top = run % stem.runs * stem.run_rows;
    const int begin = max(scale * top - (scale - 1), 0), position = strip * STRIP - (scale - 1);
    const int end = run < stem.in.n * stem.runs ? min(scale * (top + stem.run_rows), stem.conv.h) : 0;
    const int pitch = stem.in.w * COLOURS, first = 6 * (position + int(threadIdx.x % POSITIONS)) - 8;
    Loader<T> loader = {stem.x, stem.in.h, pitch, first, image * stem.in.h * pitch + first,
                        shared + rings_offset<T> + warpgroup * SLOTS * slot_bytes<T>};
    Ending ending(stem,
                  reinterpret_cast<Two<T> *>(stem.y + own_filter()) +
                      (image * stem.out.h * stem.out.w + strip * (STRIP / scale)) * (FILTERS / 2),
                  position);

    pdl_wait_and_trigger();
    typename Loader<T>::Rows rows[4];
    for (int i = 0; i < 4; i++) rows[i] = loader.load(begin - 2 + i);
    typename Loader<T>::Rows next = loader.load(begin + 2);
    loader.prefetch(2 * begin + 6, 2 * end + 2);
    Filters<T> a;
    take_filters<T>(a, reinterpret_cast<Arranged<T> *>(shared + rings_offset<T>)[-1], reinterpret_cast<T *>(shared));
    for (int i = 0; i < 4; i++) loader.store(rows[i], begin - 2 + i);
    fence_async_proxy();
    if (threadIdx.x < 32) stem.lookahead.fetch();

#pragma unroll 1
    for (int row = begin; row < end; row++) {
        float sums[32];
        for (int i = 0; i < 32; i++) sums[i] = biases[i / 2 % 2];
        /* The warpgroup has stored this row's windows, and is done with the row before. */
        asm volatile("bar.sync %0, 128;" ::"r"(1 + warpgroup) : "memory");
        multiply<T>(sums, a, shared_address(loader.ring), row - 2);
        loader.store(next, row + 2);
        fence_async_proxy(); /* which would wait for loads, so those follow it */
        mma_wait<0>();
        pin(sums);
        next = loader.load(row + 3);
        ending.take(sums, row, row == begin);
    }
    ending.finish();
}

bool can_run(const rn_task *task) {
    const rn_node *node = task->node;
    if (node->op != RN_CONV || !rn_gpu_runs_wgmma(task->gpu, task->graph->precision)) return false;
    rn_shape w = shape_of(task, node->in.w);
    bool fits = w.n == FILTERS && w.h == WINDOW && w.w == WINDOW && w.c == COLOURS && node->stride == 2 &&
                node->pad == WINDOW / 2;
    return fits && !node->in.z && !node->in.px && node->pool == node->relu;
}

/* Makes the runs as short as leaves one block for each SM. Returns the number of blocks. */
template <typename T> int cut_into_runs(Stem<T> &stem, int warpgroups, const rn_task *task) {
    rn_conv_shapes shapes = rn_node_conv_shapes(task->graph, task->node);
    stem.in = shapes.x;
    stem.conv = shapes.y;
    stem.out = shape_of(task, task->node->out.y);
    stem.strips = ceil_div<int>(stem.conv.w, STRIP);
    stem.run_rows = ceil_div(stem.out.h, max(warpgroups * task->gpu->sms / (stem.in.n * stem.strips), 1));
    stem.runs = ceil_div(stem.out.h, stem.run_rows);
    return ceil_div<int>(stem.in.n * stem.strips * stem.runs, warpgroups);
}

/* More warpgroups hide each other's waits better, but have shorter runs, each of which starts with rows to spare. */
void offer_blocks(rn_offers *offers, const rn_task *task, bool takes_sums) {
    if (!can_run(task)) return;
    bool pool = task->node->pool, tf32 = dtype_of(task, task->node->in.x) == RN_F32;
    int most = !tf32 ? most_warpgroups<half, true> : pool ? most_warpgroups<float, true> : most_warpgroups<float, false>;
    for (int warpgroups = most; warpgroups >= 2; warpgroups--) {
        rn_candidate *candidate = rn_offer(offers, "rn50:stem%s %d warpgroups", pool ? " pool" : takes_sums ? " sums" : "", warpgroups);
        candidate->settings[WARPGROUPS] = warpgroups;
        Stem<float> stem;
        if (takes_sums) pass_sums(candidate, warpgroups * cut_into_runs(stem, warpgroups, task));
    }
}

rs_status offer(rn_offers *offers, const rn_task *task, rs_error *) {
    offer_blocks(offers, task, false);
    return RS_OK;
}

void offer_fused(rn_offers *offers, const rn_task *task, const rn_candidate *) {
    if (norm_after(task) && !task->node->pool) offer_blocks(offers, task, true);
}

rs_status launch(const rn_kernel *kernel, const rn_task *task, const rn_queue *queue, rs_error *err) {
    const rn_node *node = task->node;
    return with_type(dtype_of(task, node->in.x), [&](auto type) {
        using T = decltype(type);
        Stem<T> stem = {data_of<T>(task, node->in.x), data_of<T>(task, node->in.w), data_of<T>(task, node->in.b),
                        data_of<T>(task, node->out.y)};
        unsigned warpgroups = kernel->candidate.settings[WARPGROUPS], blocks = cut_into_runs(stem, warpgroups, task);
        stem.partial_sums = kernel->candidate.fused ? static_cast<float2 *>(queue->workspace) : nullptr;
        stem.lookahead = Lookahead::of(task);
        Geometry geometry = {blocks, 128 * warpgroups, rings_offset<T> + warpgroups * SLOTS * slot_bytes<T>};
        return launch_kernel(node->pool ? convolve<T, true> : convolve<T, false>, geometry, queue, err, stem);
    });
}

} // namespace

RN_FAMILY(sm90_stem, offer, offer_fused, make_room_for_sums, launch);
