/* Resizes as Pillow does, on which ImageNet's pretrained weights were scored: rows first, then columns, rounding to
 * bytes after each, with a filter as much wider as the picture shrinks. */
#include "model/io/pictures/preprocess.h"

#include <math.h>
#include <stdlib.h>

#include "model/io/pictures/picture.h"

enum { UNIT_WEIGHT = 1 << 22 };

/* How the pixels of the crop are made along one axis: pixel i is a weighted sum of counts[i] source pixels. */
typedef struct {
    int *firsts, *counts;
    int32_t *weights; /* `stride` for each pixel */
    size_t stride;
} axis;

static double filter(rn_interpolation interpolation, double distance) {
    double x = fabs(distance);
    if (interpolation == RN_BILINEAR) return fmax(1 - x, 0);
    return x < 1 ? (1.5 * x - 2.5) * x * x + 1 : x < 2 ? ((2.5 - 0.5 * x) * x - 4) * x + 2 : 0; /* Catmull-Rom */
}

static void find_weights(int32_t *weights, int count, double start, double stretch, rn_interpolation interpolation) {
    double total = 0;
    for (int i = 0; i < count; i++) total += filter(interpolation, (start + i) / stretch);
    for (int i = 0; i < count; i++)
        weights[i] = (int32_t)lround(filter(interpolation, (start + i) / stretch) / total * UNIT_WEIGHT);
}

/* For a side of `length` pixels. Free `a` whether or not this succeeds. */
static rs_status make_axis(axis *a, int length, int shorter, const rn_preprocessing *how, rs_error *err) {
    double resized = how->squash ? how->resize : floor((double)how->resize * length / shorter);
    double margin = (how->rounds_down ? floor : nearbyint)((resized - how->crop) / 2);
    double scale = length / resized, stretch = fmax(scale, 1);
    double reach = (how->interpolation == RN_BILINEAR ? 1 : 2) * stretch;
    a->stride = (size_t)(2 * reach) + 2;
    a->firsts = calloc(how->crop, sizeof *a->firsts);
    a->counts = calloc(how->crop, sizeof *a->counts);
    a->weights = calloc(how->crop, a->stride * sizeof *a->weights);
    if (!a->firsts || !a->counts || !a->weights) return rs_fail_memory(err);
    for (int i = 0; i < how->crop; i++) {
        double centre = (margin + i + 0.5) * scale;
        a->firsts[i] = (int)fmax(centre - reach + 0.5, 0);
        a->counts[i] = (int)fmin(centre + reach + 0.5, length) - a->firsts[i];
        find_weights(a->weights + i * a->stride, a->counts[i], a->firsts[i] + 0.5 - centre, stretch,
                     how->interpolation);
    }
    return RS_OK;
}

static void free_axis(axis *a) {
    free(a->firsts);
    free(a->counts);
    free(a->weights);
}

/* Pixel `index` of the crop, from the source pixels that start at `first` and lie `stride` bytes apart. */
static void resample(uint8_t out[3], const uint8_t *first, size_t stride, const axis *a, int index) {
    const int32_t *weights = a->weights + index * a->stride;
    int32_t sums[3] = {UNIT_WEIGHT / 2, UNIT_WEIGHT / 2, UNIT_WEIGHT / 2};
    for (int i = 0; i < a->counts[index]; i++)
        for (int c = 0; c < 3; c++) sums[c] += weights[i] * first[i * stride + c];
    for (int c = 0; c < 3; c++)
        out[c] = sums[c] < 0 ? 0 : sums[c] / UNIT_WEIGHT > UINT8_MAX ? UINT8_MAX : sums[c] / UNIT_WEIGHT;
}

static rs_status resize(float *out, const rn_pixels *pixels, const axis *across, const axis *down,
                        const rn_preprocessing *how, rs_error *err) {
    int top = down->firsts[0], rows = down->firsts[how->crop - 1] + down->counts[how->crop - 1] - top;
    size_t source_row = (size_t)3 * pixels->width, row = (size_t)3 * how->crop;
    uint8_t *narrow = calloc(rows, row);
    if (!narrow) return rs_fail_memory(err);
    for (int y = 0; y < rows; y++)
        for (int x = 0; x < how->crop; x++)
            resample(&narrow[y * row + 3 * x], &pixels->rgb[(top + y) * source_row + 3 * across->firsts[x]], 3, across,
                     x);
    for (int y = 0; y < how->crop; y++) {
        for (int x = 0; x < how->crop; x++) {
            uint8_t rgb[3];
            resample(rgb, &narrow[(down->firsts[y] - top) * row + 3 * x], row, down, y);
            for (int c = 0; c < 3; c++) *out++ = ((float)rgb[c] / UINT8_MAX - how->mean[c]) / how->deviation[c];
        }
    }
    free(narrow);
    return RS_OK;
}

rs_status rn_preprocess(float *out, const rn_pixels *pixels, const rn_preprocessing *how, rs_error *err) {
    int shorter = pixels->width < pixels->height ? pixels->width : pixels->height;
    axis across = {0}, down = {0};
    rs_status status;
    RS_CHECK(make_axis(&across, pixels->width, shorter, how, err));
    RS_CHECK(make_axis(&down, pixels->height, shorter, how, err));
    status = resize(out, pixels, &across, &down, how, err);
done:
    free_axis(&across);
    free_axis(&down);
    return status;
}

void rn_preprocess_files(float *out, rn_picture_file *files, int count, const rn_preprocessing *how) {
#pragma omp parallel for schedule(dynamic)
    for (int i = 0; i < count; i++) {
        rn_picture_file *file = &files[i];
        rn_pixels pixels;
        file->status = rn_picture_load(&pixels, file->path, &file->error);
        if (file->status != RS_OK) continue;
        file->status = rn_preprocess(out + (size_t)i * how->crop * how->crop * 3, &pixels, how, &file->error);
        if (file->status != RS_OK) rs_error_prefix(&file->error, "%s", file->path);
        free(pixels.rgb);
    }
}
