/* Ops that move or pool pixels. */
#include "model/reference/ops.h"

enum { WINDOW = 3, CELL_CHANNELS = 4 };

int rn_reference_winner(float *value, const rn_array *x, rn_shape y, size_t i, float sign) {
    rn_pixel at = rn_pixel_at(y, i / y.c);
    int winner = -1;
    *value = 0;
    for (int tap = 0; tap < WINDOW * WINDOW; tap++) {
        int row = 2 * at.row + tap / WINDOW - 1, column = 2 * at.column + tap % WINDOW - 1;
        if (!rn_pixel_inside(x->shape, row, column)) continue;
        float other = x->values[rn_pixel_index(x->shape, at.image, row, column) + i % y.c];
        if (winner < 0 || sign * other > sign * *value) *value = other, winner = tap;
    }
    return winner;
}

/* A maximum involves no rounding, so equal values are no excuse: the mask must name the first. */
void rn_reference_max_pool(const rn_host_node *host) {
    const rn_array *y = &host->out.y, *mask = &host->out.mask;
#pragma omp parallel for
    for (size_t i = 0; i < y->count; i++) {
        float best;
        rn_put_tap(mask, i, rn_reference_winner(&best, &host->in.x, y->shape, i, 1));
        rn_put(y, i, best, 0);
    }
}

double rn_reference_unpool(double *terms, const rn_array *dy, const rn_array *taps, const rn_array *mask, rn_shape x,
                           size_t i) {
    rn_pixel at = rn_pixel_at(x, i / x.c);
    double sum = *terms = 0;
    for (int tap = 0; tap < WINDOW * WINDOW; tap++) {
        int row = at.row + 1 - tap / WINDOW, column = at.column + 1 - tap % WINDOW;
        if (row % 2 || column % 2 || !rn_pixel_inside(dy->shape, row / 2, column / 2)) continue;
        size_t j = rn_pixel_index(dy->shape, at.image, row / 2, column / 2) + i % x.c;
        if (taps->bytes[j] != tap || !rn_mask_passes(mask, j)) continue;
        sum += dy->values[j];
        *terms += fabsf(dy->values[j]);
    }
    return sum;
}

void rn_reference_max_pool_grad(const rn_host_node *host) {
    const rn_array *dx = &host->out.dx;
#pragma omp parallel for
    for (size_t i = 0; i < dx->count; i++) {
        double terms, sum = rn_reference_unpool(&terms, &host->in.dy, &host->in.mask, &(rn_array){0}, dx->shape, i);
        rn_put(dx, i, sum, terms);
    }
}

void rn_reference_avg_pool(const rn_host_node *host) {
    const rn_array *x = &host->in.x;
    size_t channels = x->shape.c, area = (size_t)x->shape.h * x->shape.w;
#pragma omp parallel for
    for (size_t i = 0; i < host->out.y.count; i++) {
        const float *first = x->values + i / channels * area * channels + i % channels;
        double sum = 0, terms = 0;
        for (size_t p = 0; p < area; p++) {
            sum += first[p * channels];
            terms += fabsf(first[p * channels]);
        }
        rn_put(&host->out.y, i, sum / (double)area, terms / (double)area);
    }
}

void rn_reference_avg_pool_grad(const rn_host_node *host) {
    const rn_array *dx = &host->out.dx;
    size_t channels = dx->shape.c, area = (size_t)dx->shape.h * dx->shape.w;
#pragma omp parallel for
    for (size_t p = 0; p < rn_pixel_count(dx->shape); p++) {
        const float *dy = host->in.dy.values + p / area * channels;
        for (size_t c = 0; c < channels; c++)
            rn_put(dx, p * channels + c, dy[c] / (double)area, fabsf(dy[c]) / (double)area);
    }
}

void rn_reference_space_to_depth(const rn_host_node *host) {
    const rn_array *x = &host->in.x, *y = &host->out.y;
    int pad = host->node->pad;
#pragma omp parallel for
    for (size_t p = 0; p < rn_pixel_count(y->shape); p++) {
        rn_pixel at = rn_pixel_at(y->shape, p);
        for (int k = 0; k < y->shape.c; k++) {
            int cell = k / CELL_CHANNELS, c = k % CELL_CHANNELS;
            int row = 2 * at.row + cell / 2 - pad, column = 2 * at.column + cell % 2 - pad;
            bool inside = c < x->shape.c && rn_pixel_inside(x->shape, row, column);
            rn_put(y, p * y->shape.c + k, inside ? x->values[rn_pixel_index(x->shape, at.image, row, column) + c] : 0,
                   0);
        }
    }
}

void rn_reference_space_to_depth_grad(const rn_host_node *host) {
    const rn_array *dy = &host->in.dy, *dx = &host->out.dx;
    for (size_t i = 0; i < dx->count; i++) {
        rn_pixel at = rn_pixel_at(dx->shape, i / dx->shape.c);
        int row = at.row + host->node->pad, column = at.column + host->node->pad;
        size_t k = (size_t)(row % 2 * 2 + column % 2) * CELL_CHANNELS + i % dx->shape.c;
        bool inside = rn_pixel_inside(dy->shape, row / 2, column / 2);
        rn_put(dx, i, inside ? dy->values[rn_pixel_index(dy->shape, at.image, row / 2, column / 2) + k] : 0, 0);
    }
}
