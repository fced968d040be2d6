/* Convolutions as matrix products. The matrix of windows, one row a pixel, is never whole in memory: each thread
 * gathers a patch of it that stays in its cache. */
#include <cblas.h>
#include <math.h>
#include <omp.h>
#include <string.h>

#include "model/cpu/ops.h"

enum {
    TILE_PIXELS = 512,
    TILE_COLUMNS = 1024,
    TILE_FLOATS = TILE_PIXELS * TILE_COLUMNS,
    THREAD_FLOATS = 2 * TILE_FLOATS, /* a patch, and a tile of results */
    PATCH_DEPTH = 640,
};

/* For pixel (i, j) of `grid`, the window of `source` whose corner is at (top + stride * i, left + stride * j). */
typedef struct {
    const rn_array *source;
    rn_shape grid;
    int height, width, stride, top, left;
} windows;

typedef struct {
    const float *values;
    size_t stride;
} matrix;

static long clamp(long value, long low, long high) { return value < low ? low : value > high ? high : value; }

/* A row of a window is one run of the source, cut short by the padding. */
static void gather_window(float *out, const windows *v, rn_pixel at, rn_range columns) {
    rn_shape shape = v->source->shape;
    long first = (long)columns.first, end = first + (long)columns.count, run = (long)v->width * shape.c;
    long left = (long)(v->left + at.column * v->stride) * shape.c;
    for (long r = first / run; r * run < end; r++) {
        int row = v->top + at.row * v->stride + (int)r;
        long start = r * run, from = clamp(start, first, end), to = clamp(start + run, first, end);
        long low = clamp(start - left, from, to);
        long high = row >= 0 && row < shape.h ? clamp(start - left + (long)shape.w * shape.c, low, to) : low;
        if (from < low) memset(out + (from - first), 0, (low - from) * sizeof *out);
        if (low < high)
            memcpy(out + (low - first),
                   v->source->values + rn_pixel_index(shape, at.image, row, 0) + (left + low - start),
                   (high - low) * sizeof *out);
        if (high < to) memset(out + (high - first), 0, (to - high) * sizeof *out);
    }
}

/* Part of the matrix of windows: in `patch`, unless the source already is that matrix. */
static matrix gather(float *patch, const windows *v, rn_range pixels, rn_range columns) {
    rn_shape shape = v->source->shape;
    if (v->height * v->width * v->stride == 1 && !v->top && !v->left && v->grid.h == shape.h && v->grid.w == shape.w)
        return (matrix){v->source->values + pixels.first * shape.c + columns.first, shape.c};
    for (size_t p = 0; p < pixels.count; p++)
        gather_window(patch + p * columns.count, v, rn_pixel_at(v->grid, pixels.first + p), columns);
    return (matrix){patch, columns.count};
}

static windows input_windows(const rn_host_node *host) {
    rn_conv_shapes shapes = rn_node_conv_shapes(host->graph, host->node);
    int pad = host->node->pad;
    return (windows){&host->in.x, shapes.y, shapes.w.h, shapes.w.w, host->node->stride, -pad, -pad};
}

static float *thread_patch(const rn_cpu_workspace *workspace) {
    return (float *)workspace->data + (size_t)omp_get_thread_num() * THREAD_FLOATS;
}

/* How many parts the pixels and the columns are cut into; each pair of parts is one task. */
typedef struct {
    size_t pixels, columns;
} split;

static size_t parts_for(size_t total, size_t most, size_t multiple) {
    size_t parts = (total + most * multiple - 1) / (most * multiple) * multiple;
    return parts < total ? parts : total;
}

/* Gives each thread as many tiles as the others, and shapes them so that OpenBLAS repacks the fewest values. */
static split split_output(size_t pixels, size_t columns, int threads) {
    split best = {0};
    double least = INFINITY;
    for (int across = 1; across <= threads; across++) {
        if (threads % across) continue;
        split s = {parts_for(pixels, TILE_PIXELS, threads / across), parts_for(columns, TILE_COLUMNS, across)};
        double idle = fmax(1, threads / (double)(s.pixels * s.columns));
        double packed = idle * (double)(pixels * s.columns + columns * s.pixels);
        if (packed < least) least = packed, best = s;
    }
    return best;
}

static void start_output(const rn_host_node *host, rn_range pixels, rn_range filters) {
    const float *b = host->in.b.values, *z = host->in.z.values;
    for (size_t p = pixels.first; p < pixels.first + pixels.count; p++) {
        size_t first = p * host->out.y.shape.c + filters.first;
        float *y = host->out.y.values + first;
        for (size_t k = 0; k < filters.count; k++) y[k] = (b ? b[filters.first + k] : 0) + (z ? z[first + k] : 0);
    }
}

static void forward_tile(const rn_host_node *host, float *patch, rn_range pixels, rn_range filters) {
    windows v = input_windows(host);
    size_t stride = host->out.y.shape.c, depth = host->in.w.count / stride;
    float *y = host->out.y.values + pixels.first * stride + filters.first;
    start_output(host, pixels, filters);
    size_t parts = parts_for(depth, PATCH_DEPTH, 1);
    for (size_t part = 0; part < parts; part++) {
        rn_range taps = rn_part(depth, parts, part);
        matrix x = gather(patch, &v, pixels, taps);
        cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasTrans, pixels.count, filters.count, taps.count, 1, x.values,
                    x.stride, host->in.w.values + filters.first * depth + taps.first, depth, 1, y, stride);
    }
    if (!host->node->relu) return;
    for (size_t p = 0; p < pixels.count; p++, y += stride)
        for (size_t k = 0; k < filters.count; k++) y[k] = rn_relu(y[k]);
}

void rn_cpu_conv(const rn_host_node *host, const rn_cpu_workspace *workspace) {
    size_t pixels = rn_pixel_count(host->out.y.shape), filters = host->out.y.shape.c;
    split s = split_output(pixels, filters, workspace->threads);
#pragma omp parallel for schedule(dynamic) num_threads(workspace->threads)
    for (size_t task = 0; task < s.pixels * s.columns; task++)
        forward_tile(host, thread_patch(workspace), rn_part(pixels, s.pixels, task / s.columns),
                     rn_part(filters, s.columns, task % s.columns));
}

/* The input's pixels from (row, column) on, a stride apart. The same taps reach all of them, so no zero is multiplied.
 */
typedef struct {
    int row, column;
    rn_shape grid;
} phase;

static void add_tap(float *tile, float *patch, const rn_host_node *host, const windows *v, const float *tap,
                    rn_range pixels, size_t channels) {
    size_t filters = host->in.w.shape.n, length = host->in.w.count / filters;
    for (size_t first = 0; first < filters; first += TILE_COLUMNS) {
        rn_range some = rn_chunk(first, TILE_COLUMNS, filters);
        matrix dy = gather(patch, v, pixels, some);
        cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, pixels.count, channels, some.count, 1, dy.values,
                    dy.stride, tap + first * length, length, 1, tile, channels);
    }
}

static void dgrad_tile(const rn_host_node *host, float *patch, const phase *ph, rn_range pixels, rn_range channels) {
    const rn_array *w = &host->in.w, *dx = &host->out.dx;
    int stride = host->node->stride, pad = host->node->pad;
    float *tile = patch + TILE_FLOATS;
    memset(tile, 0, pixels.count * channels.count * sizeof *tile);
    for (int r = (ph->row + pad) % stride; r < w->shape.h; r += stride) {
        for (int s = (ph->column + pad) % stride; s < w->shape.w; s += stride) {
            windows v = {
                &host->in.dy, ph->grid, 1, 1, 1, (ph->row + pad - r) / stride, (ph->column + pad - s) / stride};
            add_tap(tile, patch, host, &v, w->values + rn_pixel_index(w->shape, 0, r, s) + channels.first, pixels,
                    channels.count);
        }
    }
    bool adds = host->in.dx.values;
    for (size_t p = 0; p < pixels.count; p++, tile += channels.count) {
        rn_pixel at = rn_pixel_at(ph->grid, pixels.first + p);
        float *out = dx->values + channels.first +
                     rn_pixel_index(dx->shape, at.image, ph->row + at.row * stride, ph->column + at.column * stride);
        for (size_t c = 0; c < channels.count; c++) out[c] = adds ? out[c] + tile[c] : tile[c];
    }
}

void rn_cpu_conv_dgrad(const rn_host_node *host, const rn_cpu_workspace *workspace) {
    rn_shape dx = host->out.dx.shape;
    int stride = host->node->stride;
    for (int i = 0; i < stride * stride; i++) {
        phase ph = {.row = i / stride, .column = i % stride};
        ph.grid = (rn_shape){dx.n, (dx.h - ph.row + stride - 1) / stride, (dx.w - ph.column + stride - 1) / stride, 1};
        size_t pixels = rn_pixel_count(ph.grid);
        if (!pixels) continue;
        split s = split_output(pixels, dx.c, workspace->threads);
#pragma omp parallel for schedule(dynamic) num_threads(workspace->threads)
        for (size_t task = 0; task < s.pixels * s.columns; task++)
            dgrad_tile(host, thread_patch(workspace), &ph, rn_part(pixels, s.pixels, task / s.columns),
                       rn_part(dx.c, s.columns, task % s.columns));
    }
}

/* Here pixels are summed over, so each part of them needs a copy of the gradient: small filters on large images are
 * cut that way, and large filters by their columns. */
static split split_wgrad(rn_conv_shapes shapes, int threads) {
    size_t pixels = rn_pixel_count(shapes.y), filters = shapes.w.n, columns = rn_shape_count(shapes.w) / filters;
    split best = {0};
    double least = INFINITY;
    for (int down = 1; down <= threads; down++) {
        if (threads % down) continue;
        split s = {down, parts_for(columns, TILE_COLUMNS, threads / down)};
        double moved = (double)(filters * (pixels * s.columns + 3 * columns * s.pixels));
        if (moved < least) least = moved, best = s;
    }
    return best;
}

static void wgrad_tile(float *dw, const rn_host_node *host, float *patch, rn_range pixels, rn_range columns) {
    windows v = input_windows(host);
    size_t filters = host->out.dw.shape.n, length = host->out.dw.count / filters, end = pixels.first + pixels.count;
    for (size_t k = 0; k < filters; k++) memset(dw + k * length + columns.first, 0, columns.count * sizeof *dw);
    for (size_t first = pixels.first; first < end; first += TILE_PIXELS) {
        rn_range some = rn_chunk(first, TILE_PIXELS, end);
        matrix x = gather(patch, &v, some, columns);
        cblas_sgemm(CblasRowMajor, CblasTrans, CblasNoTrans, filters, columns.count, some.count, 1,
                    host->in.dy.values + first * filters, filters, x.values, x.stride, 1, dw + columns.first, length);
    }
}

void rn_cpu_conv_wgrad(const rn_host_node *host, const rn_cpu_workspace *workspace) {
    const rn_array *dw = &host->out.dw;
    size_t pixels = rn_pixel_count(host->in.dy.shape), length = dw->count / dw->shape.n;
    split s = split_wgrad(rn_node_conv_shapes(host->graph, host->node), workspace->threads);
    float *copies = (float *)workspace->data + (size_t)workspace->threads * THREAD_FLOATS;
#pragma omp parallel for schedule(dynamic) num_threads(workspace->threads)
    for (size_t task = 0; task < s.pixels * s.columns; task++) {
        size_t part = task / s.columns;
        wgrad_tile(part ? copies + (part - 1) * dw->count : dw->values, host, thread_patch(workspace),
                   rn_part(pixels, s.pixels, part), rn_part(length, s.columns, task % s.columns));
    }
    if (s.pixels == 1) return;
#pragma omp parallel for num_threads(workspace->threads)
    for (size_t first = 0; first < dw->count; first += length)
        for (size_t copy = 0; copy < s.pixels - 1; copy++)
            for (size_t i = first; i < first + length; i++) dw->values[i] += copies[copy * dw->count + i];
}

size_t rn_cpu_conv_bytes(const rn_graph *graph, const rn_node *node, int threads) {
    rn_conv_shapes shapes = rn_node_conv_shapes(graph, node);
    size_t copies = node->out.dw ? split_wgrad(shapes, threads).pixels - 1 : 0;
    return ((size_t)threads * THREAD_FLOATS + copies * rn_shape_count(shapes.w)) * sizeof(float);
}
