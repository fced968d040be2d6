/* Max pooling, a pixel's channels at a time. */
#include <string.h>

#include "model/cpu/ops.h"

enum { WINDOW = 3 };

static void keep_highest(float *restrict best, int *restrict taps, const float *x, int tap, int channels) {
    for (int c = 0; c < channels; c++) {
        int higher = -(x[c] > best[c]);
        taps[c] = (tap & higher) | (taps[c] & ~higher);
        best[c] = x[c] > best[c] ? x[c] : best[c];
    }
}

void rn_cpu_max_pool(const rn_host_node *host, const rn_cpu_workspace *workspace) {
    const rn_array *x = &host->in.x, *y = &host->out.y;
    int channels = y->shape.c;
#pragma omp parallel for num_threads(workspace->threads)
    for (size_t p = 0; p < rn_pixel_count(y->shape); p++) {
        rn_pixel at = rn_pixel_at(y->shape, p);
        int top = 2 * at.row - 1, left = 2 * at.column - 1, first_row = top < 0, first_column = left < 0;
        int taps[channels];
        float *best = y->values + p * channels;
        memcpy(best, x->values + rn_pixel_index(x->shape, at.image, top + first_row, left + first_column),
               channels * sizeof *best);
        for (int c = 0; c < channels; c++) taps[c] = WINDOW * first_row + first_column;
        for (int r = first_row; r < WINDOW && top + r < x->shape.h; r++)
            for (int s = first_column; s < WINDOW && left + s < x->shape.w; s++)
                keep_highest(best, taps, x->values + rn_pixel_index(x->shape, at.image, top + r, left + s),
                             WINDOW * r + s, channels);
        if (host->out.mask.bytes)
            for (int c = 0; c < channels; c++) host->out.mask.bytes[p * channels + c] = (uint8_t)taps[c];
    }
}

/* Each input pixel collects from the one to four windows that hold it, so threads never write to one place. */
void rn_cpu_max_pool_grad(const rn_host_node *host, const rn_cpu_workspace *workspace) {
    const rn_array *dy = &host->in.dy, *dx = &host->out.dx;
    int channels = dx->shape.c;
#pragma omp parallel for num_threads(workspace->threads)
    for (size_t p = 0; p < rn_pixel_count(dx->shape); p++) {
        rn_pixel at = rn_pixel_at(dx->shape, p);
        float *restrict sum = memset(dx->values + p * channels, 0, channels * sizeof *sum);
        for (int i = at.row / 2; 2 * i - 1 <= at.row && i < dy->shape.h; i++) {
            for (int j = at.column / 2; 2 * j - 1 <= at.column && j < dy->shape.w; j++) {
                size_t first = rn_pixel_index(dy->shape, at.image, i, j);
                int tap = WINDOW * (at.row - 2 * i + 1) + at.column - 2 * j + 1;
                for (int c = 0; c < channels; c++) {
                    float value = dy->values[first + c];
                    sum[c] += host->in.mask.bytes[first + c] == tap ? value : 0;
                }
            }
        }
    }
}
