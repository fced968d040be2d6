/* The arithmetic of batch norm by the batch's statistics, with the residual and ReLU inside, and of its gradient.
 *
 * Both directions have one shape: take two sums for each channel over all rows (pixels), turn them into coefficients,
 * and go over the rows again. An early load is of an early operand; a late one must wait for the kernel before; the
 * last is of a whole row, for the second pass alone. */
#pragma once

#include "model/cuda/kernels/mask.cuh"

template <typename T> struct Forward {
    static constexpr int size = Pack<T>::size;
    using Factors = float3;
    const Pack<T> *x, *z;
    Pack<T> *y;
    uint8_t *mask;
    const float *weight, *bias;
    float *running_mean, *running_variance, *stats;
    bool rectify;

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

    __device__ void prefetch(int i, bool for_output) const {
        prefetch_line(x + i);
        if (for_output && z) prefetch_line(z + i);
    }

    __device__ void add(float2 &sums, const Row &row, const Origin &origin, int j) const {
        float offset = row.x[j] - origin.values[j];
        sums.x += offset;
        sums.y += offset * offset;
    }

    /* From another kernel's sums to those of `add`, here about the mean itself. */
    __device__ float2 centre(double2 sums, Channel &own, int rows) const {
        own.origin = sums.x / rows;
        double offset = sums.x - double(rows) * own.origin;
        return {float(offset), float(sums.y - own.origin * (sums.x + offset))};
    }

    __device__ float3 coefficients(float2 sums, const Channel &own, int c, int channels, int rows,
                                   bool writes_results) const {
        float share = __frcp_rn(rows), offset = sums.x * share, mean = own.origin + offset;
        float variance = relu(sums.y * share - offset * offset), inverse = rsqrtf(variance + RN_BN_EPSILON);
        if (writes_results) {
            stats[c] = mean;
            stats[channels + c] = inverse;
            running_mean[c] = own.running_mean + RN_BN_MOMENTUM * (mean - own.running_mean);
            float unbiased = __fdividef(variance * rows, max(rows - 1, 1));
            running_variance[c] = own.running_variance + RN_BN_MOMENTUM * (unbiased - own.running_variance);
        }
        return {mean, own.weight * inverse, own.bias};
    }

    static __device__ float residual(float z, float3) { return z; }
    static __device__ float residual(float z, float4 k) { return z * k.w; }

    /* Whole warps call this. */
    template <typename K>
    __device__ void write(const Row &row, const Origin &, const K (&k)[size], int i, bool inside) const {
        float values[size];
        unsigned bits = 0;
        for (int j = 0; j < size; j++) {
            values[j] = (row.x[j] - k[j].x) * k[j].y + k[j].z + residual(row.z[j], k[j]);
            bits |= (values[j] > 0) << j;
            values[j] = at_least(values[j], rectify ? 0 : -INFINITY);
        }
        if (size == 4) bits |= __shfl_xor_sync(~0u, bits, 1) << 4; /* two packs share a byte */
        if (!inside) return;
        y[i] = Pack<T>::of(values);
        if (mask && i % (8 / size) == 0) mask[i / (8 / size)] = bits;
    }
};

/* z is a projection's result, which is normalised here too. */
template <typename T> struct Projected : Forward<T> {
    using Factors = float4;
    const float *z_weight, *z_bias, *z_stats;

    __device__ float4 coefficients(float2 sums, const typename Forward<T>::Channel &own, int c, int channels, int rows,
                                   bool writes_results) const {
        float scale = z_weight[c] * z_stats[channels + c], shift = z_bias[c] - scale * z_stats[c];
        float3 k = Forward<T>::coefficients(sums, own, c, channels, rows, writes_results);
        return {k.x, k.y, k.z + shift, scale};
    }
};

template <typename T> struct Backward {
    static constexpr int size = Pack<T>::size;
    using Factors = float3;
    const Pack<T> *x, *dy;
    const uint8_t *mask;
    Pack<T> *dx, *dz;
    const float *weight, *stats;
    float *dw, *db;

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
    __device__ void prefetch(int i, bool) const {
        prefetch_line(x + i);
        prefetch_line(dy + i);
    }

    __device__ void add(float2 &sums, const Row &row, const Origin &origin, int j) const {
        sums.x += row.gradient(j);
        sums.y += row.gradient(j) * (row.x[j] - origin.means[j]);
    }

    __device__ float2 centre(double2 sums, const Channel &own, int) const {
        return {float(sums.x), float(sums.y - own.mean * sums.x)};
    }

    __device__ float3 coefficients(float2 sums, const Channel &own, int c, int, int rows, bool writes_results) const {
        if (writes_results) {
            db[c] = sums.x;
            dw[c] = sums.y * own.inverse;
        }
        float scale = own.weight * own.inverse, share = scale * __frcp_rn(rows);
        return {scale, -share * sums.y * own.inverse * own.inverse, -share * sums.x};
    }

    static __device__ float slope(float gradient, float x, float mean, float3 k) {
        return k.x * gradient + (k.y * (x - mean) + k.z);
    }

    __device__ void write(const Row &row, const Origin &origin, const float3 (&k)[size], int i, bool inside) const {
        if (!inside) return;
        float values[size];
        for (int j = 0; j < size; j++) values[j] = slope(row.gradient(j), row.x[j], origin.means[j], k[j]);
        dx[i] = Pack<T>::of(values);
        if (dz) dz[i] = masked(row.dy, row.bits);
    }
};
