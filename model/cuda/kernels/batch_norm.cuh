/* The arithmetic of batch norm by the batch's statistics, with the residual and ReLU inside, and of its gradient.
 *
 * Both directions have one shape: take two sums for each channel over all rows (pixels), turn them into coefficients,
 * and go over the rows again. An early load is of an early operand; a late one must wait for the kernel before; the
 * last is of a whole row, for the second pass alone. */
#pragma once

#include "model/cuda/kernels/mask.cuh"

/* How many values a channel has. Dividing takes a lone thread long, so the host does. */
struct Rows {
    int count;
    float share, unbias;

    static Rows of(int count) { return {count, 1.0f / count, float(count) / max(count - 1, 1)}; }
};

template <typename T> struct Forward {
    static constexpr int size = Pack<T>::size;
    using Factors = float2; /* of x, and of 1 */
    const Pack<T> *x, *z;
    Pack<T> *y;
    uint8_t *mask;
    const float *weight, *bias;
    float *running_mean, *running_variance, *stats;
    bool rectify;

    static Forward of(const rn_task *task, const rn_node *norm) {
        const rn_operands &in = norm->in, &out = norm->out;
        auto floats = [&](rn_id id) { return data_of<float>(task, id); };
        return {packs_of<T>(task, in.x),
                packs_of<T>(task, in.px ? in.px : in.z),
                packs_of<T>(task, out.y),
                data_of<uint8_t>(task, out.mask),
                floats(in.w),
                floats(in.b),
                floats(out.mean),
                floats(out.var),
                floats(out.stats),
                norm->relu};
    }

    struct Row {
        Pack<T> x, z;
    };
    /* Sums are of x minus the channel's first value: near the mean, so that the variance does not cancel away. */
    struct Origin {
        Pack<T> values;
    };
    struct Channel {
        float weight, bias, running_mean, running_variance, origin;
    };

    __device__ void load_early(Origin &, int) const {}
    __device__ void load_late(Origin &origin, int pack) const { origin.values = x[pack]; }
    __device__ void load_early(Row &, int) const {}
    __device__ void load_late(Row &row, int i, bool for_output) const {
        row.x = x[i];
        if (for_output && z) row.z = z[i];
    }
    __device__ void load_last(Row &row, int i) const {
        row.x = read_last(x + i);
        if (z) row.z = read_last(z + i);
    }
    __device__ void load_early(Channel &own, int c, int) const {
        own = {weight[c], bias[c], running_mean[c], running_variance[c]};
    }
    __device__ void load_late(Channel &own, int c) const { own.origin = float(reinterpret_cast<const T *>(x)[c]); }

    __device__ void prefetch_channel(int c, int) const {
        prefetch_line(weight + c);
        prefetch_line(bias + c);
        prefetch_line(running_mean + c);
        prefetch_line(running_variance + c);
    }
    __device__ void prefetch(int i, bool for_output) const {
        prefetch_line(x + i);
        if (for_output && z) prefetch_line(z + i);
    }

    __device__ void add(float2 &sums, const Row &row, const Origin &origin, int j) const {
        float offset = row.x[j] - origin.values[j];
        sums.x += offset;
        sums.y += offset * offset;
    }

    /* From another kernel's sums to those of `add`, here about a value next to the mean. */
    template <typename Sums> __device__ float2 centre(Sums sums, Channel &own, Rows rows) const {
        own.origin = float(sums.x) * rows.share;
        decltype(sums.x) origin = own.origin, offset = sums.x - rows.count * origin;
        return {float(offset), float(sums.y - origin * sums.x - origin * offset)};
    }

    __device__ float2 coefficients(float2 sums, const Channel &own, int c, int channels, Rows rows,
                                   bool writes_results) const {
        float offset = sums.x * rows.share, mean = own.origin + offset;
        float variance = relu(sums.y * rows.share - offset * offset), inverse = rsqrtf(variance + RN_BN_EPSILON);
        if (writes_results) {
            stats[c] = mean;
            stats[channels + c] = inverse;
            running_mean[c] = own.running_mean + RN_BN_MOMENTUM * (mean - own.running_mean);
            float unbiased = variance * rows.unbias;
            running_variance[c] = own.running_variance + RN_BN_MOMENTUM * (unbiased - own.running_variance);
        }
        float scale = own.weight * inverse;
        return {scale, own.bias - mean * scale};
    }

    static __device__ float add_residual(float sum, float z, float2) { return sum + z; }
    static __device__ float add_residual(float sum, float z, float3 k) { return sum + z * k.z; }

    /* Whole warps call this. `place` is negative for a row that does not exist. */
    template <typename K> __device__ void write(const Row &row, const K (&k)[size], int place) const {
        float values[size];
        for (int j = 0; j < size; j++) values[j] = add_residual(row.x[j] * k[j].x + k[j].y, row.z[j], k[j]);
        Pack<T> result = larger(Pack<T>::of(values), floor_for<T>(rectify));
        store_at(y, place, result);
        store_at(mask, mask && place % (8 / size) == 0 ? place >> (size == 4) : -1, mask_of(result));
    }
};

/* z is a projection's result, which is normalised here too. */
template <typename T> struct Projected : Forward<T> {
    using Factors = float3; /* the last is of z */
    const float *z_weight, *z_bias, *z_stats;

    static Projected of(const rn_task *task, const rn_node *norm) {
        auto floats = [&](rn_id id) { return data_of<float>(task, id); };
        return {Forward<T>::of(task, norm), floats(norm->in.pw), floats(norm->in.pb), floats(norm->in.stats)};
    }

    __device__ float3 coefficients(float2 sums, const typename Forward<T>::Channel &own, int c, int channels, Rows rows,
                                   bool writes_results) const {
        float scale = z_weight[c] * z_stats[channels + c], shift = z_bias[c] - scale * z_stats[c];
        float2 k = Forward<T>::coefficients(sums, own, c, channels, rows, writes_results);
        return {k.x, k.y + shift, scale};
    }
};

template <typename T> struct Backward {
    static constexpr int size = Pack<T>::size;
    using Factors = float3; /* of dy, of x, and of 1 */
    const Pack<T> *x, *dy;
    const uint8_t *mask;
    Pack<T> *dx, *dz;
    const float *weight, *stats;
    float *dw, *db;

    static Backward of(const rn_task *task, const rn_node *norm) {
        const rn_operands &in = norm->in, &out = norm->out;
        auto packs = [&](rn_id id) { return packs_of<T>(task, id); };
        auto floats = [&](rn_id id) { return data_of<float>(task, id); };
        return {packs(in.x),      packs(in.dy),   data_of<uint8_t>(task, in.mask),
                packs(out.dx),    packs(out.dz),  floats(in.w),
                floats(in.stats), floats(out.dw), floats(out.db)};
    }

    /* That of a convolution's gradient which has its batch norm's merged into it. */
    static Backward merged_into(const rn_task *task) {
        const rn_operands &in = task->node->in;
        rn_node norm = {};
        norm.in.x = in.px;
        norm.in.w = in.pw;
        norm.in.dy = in.dy;
        norm.in.mask = in.mask;
        norm.in.stats = in.stats;
        norm.out.dw = in.dw;
        norm.out.db = in.db;
        return of(task, &norm);
    }

    struct Row {
        Pack<T> x, dy;
        unsigned bits;

        __device__ float gradient(int j) const { return masked(dy, bits)[j]; }
    };
    struct Origin {
        float means[size];
    };
    struct Channel {
        float weight, mean, inverse;
    };

    __device__ void load_early(Origin &origin, int pack) const {
        for (int j = 0; j < size; j += 4)
            *reinterpret_cast<float4 *>(origin.means + j) = *reinterpret_cast<const float4 *>(stats + pack * size + j);
    }
    __device__ void load_late(Origin &, int) const {}
    __device__ void load_early(Row &row, int i) const {
        row.x = x[i];
        row.bits = mask ? *mask_byte<T>(mask, i) : 0xff;
    }
    __device__ void load_late(Row &row, int i, bool) const { row.dy = dy[i]; }
    __device__ void load_last(Row &row, int i) const {
        row.x = read_last(x + i);
        row.dy = read_last(dy + i);
        row.bits = mask ? *mask_byte<T>(mask, i) : 0xff;
    }
    __device__ void load_early(Channel &own, int c, int channels) const {
        own = {weight[c], stats[c], stats[channels + c]};
    }
    __device__ void load_late(Channel &, int) const {}
    __device__ void prefetch_channel(int c, int channels) const {
        prefetch_line(weight + c);
        prefetch_line(stats + c);
        prefetch_line(stats + channels + c);
    }
    __device__ void prefetch(int i, bool) const {
        prefetch_line(x + i);
        prefetch_line(dy + i);
    }

    __device__ void add(float2 &sums, const Row &row, const Origin &origin, int j) const {
        sums.x += row.gradient(j);
        sums.y += row.gradient(j) * (row.x[j] - origin.means[j]);
    }

    template <typename Sums> __device__ float2 centre(Sums sums, const Channel &own, Rows) const {
        return {float(sums.x), float(sums.y - own.mean * sums.x)};
    }

    static __device__ float3 coefficients_of(float own_dw, float own_db, const Channel &own, Rows rows) {
        float scale = own.weight * own.inverse, share = scale * rows.share;
        float of_x = -share * own_dw * own.inverse;
        return {scale, of_x, -share * own_db - of_x * own.mean};
    }

    __device__ float3 coefficients(float2 sums, const Channel &own, int c, int, Rows rows, bool writes_results) const {
        float own_dw = sums.y * own.inverse;
        if (writes_results) {
            db[c] = sums.x;
            dw[c] = own_dw;
        }
        return coefficients_of(own_dw, sums.x, own, rows);
    }

    /* Where an earlier kernel has written dw and db. */
    __device__ float3 coefficients_from_results(int c, int channels, Rows rows) const {
        Channel own;
        load_early(own, c, channels);
        return coefficients_of(dw[c], db[c], own, rows);
    }

    static __device__ float slope(float gradient, float x, float3 k) { return k.x * gradient + (k.y * x + k.z); }

    __device__ void write(const Row &row, const float3 (&k)[size], int place) const {
        Pack<T> gradient = masked(row.dy, row.bits);
        float values[size];
        for (int j = 0; j < size; j++) values[j] = slope(gradient[j], row.x[j], k[j]);
        store_at(dx, place, Pack<T>::of(values));
        store_at(dz, dz ? place : -1, gradient);
    }
};
