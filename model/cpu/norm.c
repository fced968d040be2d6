/* Batch norm. Each thread sums its part of the pixels in double, and the parts are added in order. */
#include <math.h>
#include <string.h>

#include "model/cpu/ops.h"

size_t rn_cpu_bn_bytes(int channels, int threads) { return (size_t)threads * 2 * channels * sizeof(double); }

/* Adds one pixel's share to two sums for each channel. `first` is the index of its first channel. */
typedef void pixel_sums(double *restrict a, double *restrict b, const rn_host_node *host, size_t first);

/* Returns, in the workspace, the means of all the first sums and then of all the second. */
static const double *channel_means(const rn_host_node *host, const rn_cpu_workspace *workspace, pixel_sums *add) {
    size_t channels = host->in.x.shape.c, pixels = rn_pixel_count(host->in.x.shape);
    double *sums = workspace->data;
#pragma omp parallel for num_threads(workspace->threads)
    for (int part = 0; part < workspace->threads; part++) {
        rn_range mine = rn_part(pixels, workspace->threads, part);
        double *own = memset(sums + 2 * channels * part, 0, 2 * channels * sizeof *sums);
        for (size_t p = mine.first; p < mine.first + mine.count; p++) add(own, own + channels, host, p * channels);
    }
    for (int part = 1; part < workspace->threads; part++)
        for (size_t i = 0; i < 2 * channels; i++) sums[i] += sums[2 * channels * part + i];
    for (size_t i = 0; i < 2 * channels; i++) sums[i] /= (double)pixels;
    return sums;
}

static void add_moments(double *restrict sums, double *restrict squares, const rn_host_node *host, size_t first) {
    const float *x = host->in.x.values + first;
    for (int c = 0; c < host->in.x.shape.c; c++) {
        sums[c] += x[c];
        squares[c] += (double)x[c] * x[c];
    }
}

static void pack_mask(uint8_t *restrict mask, const float *y, int count) {
    for (int i = 0; i < count / 8; i++) {
        unsigned bits = 0;
        for (int bit = 0; bit < 8; bit++) bits |= (unsigned)(y[8 * i + bit] > 0) << bit;
        mask[i] = (uint8_t)bits;
    }
}

static void normalise(const rn_host_node *host, const float *mean, const float *scale, int threads) {
    int channels = host->in.x.shape.c;
#pragma omp parallel for num_threads(threads)
    for (size_t first = 0; first < host->in.x.count; first += channels) {
        const float *x = host->in.x.values + first, *b = host->in.b.values, *z = host->in.z.values;
        float *y = host->out.y.values + first;
        for (int c = 0; c < channels; c++) y[c] = (x[c] - mean[c]) * scale[c] + b[c] + (z ? z[first + c] : 0);
        if (host->node->relu)
            for (int c = 0; c < channels; c++) y[c] = rn_relu(y[c]);
        if (host->out.mask.bytes) pack_mask(host->out.mask.bytes + first / 8, y, channels);
    }
}

void rn_cpu_bn(const rn_host_node *host, const rn_cpu_workspace *workspace) {
    int channels = host->in.x.shape.c;
    double pixels = (double)rn_pixel_count(host->in.x.shape);
    const double *moments = channel_means(host, workspace, add_moments);
    float *stats = host->out.stats.values, *mean = host->out.mean.values, *var = host->out.var.values, scale[channels];
    for (int c = 0; c < channels; c++) {
        double variance = fmax(0, moments[channels + c] - moments[c] * moments[c]);
        stats[c] = (float)moments[c];
        stats[channels + c] = (float)(1 / sqrt(variance + RN_BN_EPSILON));
        scale[c] = host->in.w.values[c] * stats[channels + c];
        mean[c] += RN_BN_MOMENTUM * (stats[c] - mean[c]);
        var[c] += RN_BN_MOMENTUM * ((float)(variance * pixels / (pixels - 1)) - var[c]);
    }
    normalise(host, stats, scale, workspace->threads);
}

void rn_cpu_bn_frozen(const rn_host_node *host, const rn_cpu_workspace *workspace) {
    int channels = host->in.x.shape.c;
    float scale[channels];
    for (int c = 0; c < channels; c++) scale[c] = host->in.w.values[c] / sqrtf(host->in.var.values[c] + RN_BN_EPSILON);
    normalise(host, host->in.mean.values, scale, workspace->threads);
}

/* One pixel's dy where the mask lets it through: in `buffer` if there is a mask. Whole-word masks vectorise, and
 * branches on these bits could not be predicted. */
static const float *masked_dy(float *restrict buffer, const rn_host_node *host, size_t first) {
    static const uint32_t bits[8] = {1, 2, 4, 8, 16, 32, 64, 128};
    const float *dy = host->in.dy.values + first;
    if (!host->in.mask.bytes) return dy;
    for (int c = 0; c < host->in.x.shape.c; c += 8) {
        uint32_t words[8], byte = host->in.mask.bytes[(first + c) / 8];
        memcpy(words, dy + c, sizeof words);
#pragma omp simd
        for (int bit = 0; bit < 8; bit++) words[bit] &= -(uint32_t)((byte & bits[bit]) != 0);
        memcpy(buffer + c, words, sizeof words);
    }
    return buffer;
}

static void add_gradients(double *restrict sums, double *restrict products, const rn_host_node *host, size_t first) {
    int channels = host->in.x.shape.c;
    float buffer[channels];
    const float *dy = masked_dy(buffer, host, first), *x = host->in.x.values + first, *mean = host->in.stats.values;
    for (int c = 0; c < channels; c++) {
        sums[c] += dy[c];
        products[c] += dy[c] * (x[c] - mean[c]);
    }
}

void rn_cpu_bn_grad(const rn_host_node *host, const rn_cpu_workspace *workspace) {
    int channels = host->in.x.shape.c;
    double pixels = (double)rn_pixel_count(host->in.x.shape);
    const double *means = channel_means(host, workspace, add_gradients);
    const float *mean = host->in.stats.values, *inverse = mean + channels;
    float scale[channels], offset[channels], slope[channels];
    for (int c = 0; c < channels; c++) {
        host->out.db.values[c] = (float)(means[c] * pixels);
        host->out.dw.values[c] = (float)(means[channels + c] * pixels * inverse[c]);
        scale[c] = host->in.w.values[c] * inverse[c];
        offset[c] = (float)means[c];
        slope[c] = (float)(means[channels + c] * inverse[c] * inverse[c]);
    }
#pragma omp parallel for num_threads(workspace->threads)
    for (size_t first = 0; first < host->in.x.count; first += channels) {
        float buffer[channels], *dx = host->out.dx.values + first;
        const float *dy = masked_dy(buffer, host, first), *x = host->in.x.values + first;
        for (int c = 0; c < channels; c++) dx[c] = scale[c] * (dy[c] - offset[c] - slope[c] * (x[c] - mean[c]));
        if (host->out.dz.values) memcpy(host->out.dz.values + first, dy, channels * sizeof *dy);
    }
}
