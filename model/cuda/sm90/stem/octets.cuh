/* The stem's convolution as a matrix product, one row of 64 positions at a time.
 *
 * The filters are wgmma's A, and stay in registers. B is the image, which wgmma reads where it lies: a row of the
 * window is 21 values and moves on by 6, so shared memory holds an *octet* for each position, the 8 values from its own
 * second on. Three neighbouring octets then cover all of a row but its first value. One more octet holds those first
 * values, of all seven rows. That makes 22, and no im2col is ever stored. */
#pragma once

#include "model/cuda/sm90/instructions.cuh"
#include "model/cuda/sm90/stem/shape.cuh"

namespace stem {

enum { POSITIONS = 64, OCTETS = 22, FIRSTS_OCTET = 3 };

/* A slot of a warpgroup's ring holds two rows of the image, and the first values of the windows whose top row is the
 * second of those. Each of the three has a plane for every 16 bytes of an octet. */
enum { SLOTS = 8, PLANE_BYTES = 16 * POSITIONS, FIRSTS = 2 };
template <typename T> constexpr int planes = sizeof(T) / 2;
template <typename T> constexpr int slot_bytes = 3 * planes<T> *PLANE_BYTES;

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

template <typename T> constexpr int steps = OCTETS *planes<T> / 2; /* of the reduction */
template <typename T> using Filters = uint32_t[steps<T>][4];
template <typename T> using Arranged = uint4[OCTETS * planes<T>][FILTERS];

/* A thread's two rows of A are neighbouring filters, so that it ends with neighbouring channels. */
inline __device__ int own_filter() { return threadIdx.x % 128 / 4 * 2; }

/* Cuts one row of one filter into octets, with zeros where they overlap. */
template <typename T> __device__ void arrange(Arranged<T> &to, const T *filters, unsigned a_row, unsigned row) {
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
    for (unsigned i = threadIdx.x; i < FILTERS * WINDOW; i += blockDim.x)
        arrange<T>(arranged, filters, i % FILTERS, i / FILTERS);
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
    /* Behind an `if`, the compiler would work the value and the address out inside the branch. */
    __device__ void store_if(Two *to, bool wanted) const {
        if constexpr (sizeof(T) == 4) {
            asm volatile("{\n.reg .pred go;\nsetp.ne.u32 go, %0, 0;\n@go st.global.v2.u32 [%1], {%2, %3};\n}" ::"r"(
                             uint32_t(wanted)),
                         "l"(to), "r"(words[0]), "r"(words[1]));
        } else {
            asm volatile(
                "{\n.reg .pred go;\nsetp.ne.u32 go, %0, 0;\n@go st.global.u32 [%1], %2;\n}" ::"r"(uint32_t(wanted)),
                "l"(to), "r"(words[0]));
        }
    }
    __device__ Two of_lane(int lane) const {
        Two theirs;
        for (int i = 0; i < planes<T>; i++) theirs.words[i] = __shfl_sync(~0u, words[i], lane, 4);
        return theirs;
    }
};

/* A thread's item `i` of a row of sums is position i / 2 * 8 + lane % 4 * 2 + i % 2. */
template <typename T, int count> __device__ Two<T> item_of(const float (&sums)[count], int i) {
    return Two<T>::of(sums[i / 2 * 4 + i % 2], sums[i / 2 * 4 + i % 2 + 2]);
}

/* Gives zeros unless `wanted`. Behind an `if`, the compiler would work each address out anew. */
template <int bytes, int offset> __device__ void load_if(uint32_t *words, const void *address, bool wanted) {
#define LOAD_IF(instruction)                                                                                           \
    asm volatile("{\n.reg .pred go;\nsetp.ne.u32 go, %4, 0;\n@go ld.global." instruction ", [%2 + %3];\n}"             \
                 : "+r"(both.x), "+r"(both.y)                                                                          \
                 : "l"(address), "n"(offset), "r"(uint32_t(wanted))                                                    \
                 : "memory")
    uint2 both = {};
    if constexpr (bytes == 2) LOAD_IF("u16 %0");
    if constexpr (bytes == 4) LOAD_IF("u32 %0");
    if constexpr (bytes == 8) LOAD_IF("v2.u32 {%0, %1}");
#undef LOAD_IF
    words[0] = both.x;
    if (bytes == 8) words[1] = both.y;
}

/* A warpgroup's way down a strip of an image. A thread moves one position of every second row to the ring. Rows of an
 * `even` width are aligned to two values. */
template <typename T, bool even> struct Strip {
    /* Of two rows, as they are loaded, so that nothing waits for them yet. */
    struct Loaded {
        alignas(16) Two<T> octet[4];
        uint32_t firsts[2];
    };

    Filters<T> filters;
    const T *next_octet;      /* in the upper row */
    int height, pitch, first; /* `first` is where this thread's octets lie in a row */
    char *ring;
    int slot; /* that is loaded next */
    Loaded loaded;
    alignas(16) Two<T> firsts[4] = {}; /* of the last eight rows */

    static __device__ int part() { return threadIdx.x / POSITIONS % 2; }
    __device__ bool has(int row, int k) const { return unsigned(row) < height && unsigned(first + k) < pitch; }

    template <int k> __device__ void load_two(Two<T> &two, const T *octet, int row) const {
        if constexpr (even) {
            load_if<sizeof two, k * sizeof(T)>(two.words, octet, has(row, k));
        } else {
            uint32_t bits[2];
            load_if<sizeof(T), k * sizeof(T)>(&bits[0], octet, has(row, k));
            load_if<sizeof(T), (k + 1) * sizeof(T)>(&bits[1], octet, has(row, k + 1));
            two = Two<T>::of_bits(bits[0], bits[1]);
        }
    }

    __device__ Loaded load() {
        Loaded rows;
        const T *own = next_octet + part() * pitch;
        int row = 2 * slot + part();
        load_two<0>(rows.octet[0], own, row);
        load_two<2>(rows.octet[1], own, row);
        load_two<4>(rows.octet[2], own, row);
        load_two<6>(rows.octet[3], own, row);
        for (int i = 0; i < 2; i++, next_octet += pitch)
            load_if<sizeof(T), -int(sizeof(T))>(&rows.firsts[i], next_octet, has(2 * slot + i, -1));
        slot++;
        return rows;
    }

    __device__ void put(const Two<T> (&octet)[4], int to_slot, int to_part) const {
        char *to = ring + (to_slot & (SLOTS - 1)) * slot_bytes<T> + to_part * planes<T> * PLANE_BYTES;
        for (int plane = 0; plane < planes<T>; plane++)
            reinterpret_cast<uint4 *>(to + plane * PLANE_BYTES)[threadIdx.x % POSITIONS] =
                rounded_pack<T>(reinterpret_cast<const uint4 *>(octet)[plane]);
    }

    __device__ void store(const Loaded &rows, int to_slot, bool with_firsts) {
        for (int i = 0; i < 3; i++) firsts[i] = firsts[i + 1];
        firsts[3] = Two<T>::of_bits(rows.firsts[0], rows.firsts[1]);
        put(rows.octet, to_slot, part());
        if (with_firsts && part()) put(firsts, to_slot - 3, FIRSTS);
    }

    /* Fills the ring for the first row, and asks the L2 cache for the image down to `bottom`. */
    template <typename Work> __device__ void start(int bottom, Work meanwhile) {
        Loaded rows[3];
        for (Loaded &two : rows) two = load();
        loaded = load();
#pragma unroll 1
        for (int down = threadIdx.x % 8 * 2 + part(); has(2 * slot + down, 0) && 2 * slot + down < bottom; down += 16)
            prefetch_line(next_octet + down * pitch);
        meanwhile();
        for (int i = 0; i < 3; i++) store(rows[i], slot - 4 + i, false);
    }

    static __device__ void sync() { sync_threads(1 + threadIdx.x / 128, 128); }

    /* Works out the next row of the convolution. */
    __device__ void convolve(float (&sums)[POSITIONS / 2], float2 biases) {
        for (int i = 0; i < POSITIONS / 2; i++) sums[i] = i / 2 % 2 ? biases.y : biases.x;
        store(loaded, slot - 1, true);
        fence_async_proxy();
        sync(); /* this row's windows are stored, and all warps are done with the row before */
        loaded = load();
        pin(sums);
        mma_begin();
        const uint32_t first_slot = tile_descriptor(shared_address(ring), 0);
#pragma unroll
        for (int i = 0; i < steps<T>; i++) {
            Octet one = Octet::at(2 * i / planes<T>), other = Octet::at(2 * i / planes<T> + 1);
            int to_other = planes<T> == 2 ? PLANE_BYTES : other.offset<T>() - one.offset<T>();
            uint32_t base = first_slot + ((slot - 5 + one.slot) & (SLOTS - 1)) * (slot_bytes<T> / 16);
            mma_from_registers<T, 16>(sums, filters[i], base + tile_descriptor(one.offset<T>(), to_other));
        }
        mma_commit();
        mma_wait<0>();
        pin(sums);
    }
};

} // namespace stem
