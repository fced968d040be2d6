/* Resizes as Pillow does, on which ImageNet's pretrained weights were scored: rows first, then columns, rounding to
 * bytes after each, with a filter as much wider as the picture shrinks. */
#include <math.h>
#include <stdlib.h>

#include "model/io/picture.h"

enum { UNIT_WEIGHT = 1 << 22 };

static const float imagenet_mean[] = {0.485f, 0.456f, 0.406f}, imagenet_deviation[] = {0.229f, 0.224f, 0.225f};

typedef struct {
    rn_interpolation interpolation;
    int length;    /* of the source */
    double scale;  /* source pixels for each resized one */
    double offset; /* resized pixels before the crop */
} axis;

static axis make_axis(int length, int shorter, const rn_preprocessing *how) {
    double resized = floor((double)how->resize * length / shorter);
    return (axis){how->interpolation, length, length / resized, nearbyint((resized - how->crop) / 2)};
}

static double filter(rn_interpolation interpolation, double distance) {
    double x = fabs(distance);
    if (interpolation == RN_BILINEAR) return fmax(1 - x, 0);
    return x < 1 ? (1.5 * x - 2.5) * x * x + 1 : x < 2 ? ((2.5 - 0.5 * x) * x - 4) * x + 2 : 0; /* Catmull-Rom */
}

/* The source pixels that make up one pixel of the crop. */
typedef struct {
    int first, count;
    int32_t *weights; /* room for a whole line */
} taps;

static void find_taps(taps *t, const axis *a, int index) {
    double centre = (a->offset + index + 0.5) * a->scale, stretch = fmax(a->scale, 1);
    double reach = (a->interpolation == RN_BILINEAR ? 1 : 2) * stretch, total = 0;
    t->first = (int)fmax(centre - reach + 0.5, 0);
    t->count = (int)fmin(centre + reach + 0.5, a->length) - t->first;
    double start = t->first + 0.5 - centre;
    for (int i = 0; i < t->count; i++) total += filter(a->interpolation, (start + i) / stretch);
    for (int i = 0; i < t->count; i++)
        t->weights[i] = (int32_t)lround(filter(a->interpolation, (start + i) / stretch) / total * UNIT_WEIGHT);
}

/* From a line of source values that lie `stride` bytes apart. */
static uint8_t resample(const uint8_t *line, size_t stride, const taps *t) {
    int64_t sum = UNIT_WEIGHT / 2;
    for (int i = 0; i < t->count; i++) sum += (int64_t)t->weights[i] * line[(t->first + i) * stride];
    return sum < 0 ? 0 : sum / UNIT_WEIGHT > UINT8_MAX ? UINT8_MAX : sum / UNIT_WEIGHT;
}

static void resize(float *out, uint8_t *narrow, taps *t, const rn_picture *picture, const rn_preprocessing *how) {
    int shorter = picture->width < picture->height ? picture->width : picture->height;
    axis across = make_axis(picture->width, shorter, how), down = make_axis(picture->height, shorter, how);
    size_t source_row = (size_t)3 * picture->width, row = (size_t)3 * how->crop;
    for (int x = 0; x < how->crop; x++) {
        find_taps(t, &across, x);
        for (int y = 0; y < picture->height; y++)
            for (int c = 0; c < 3; c++) narrow[y * row + 3 * x + c] = resample(&picture->rgb[y * source_row + c], 3, t);
    }
    for (int y = 0; y < how->crop; y++) {
        find_taps(t, &down, y);
        for (size_t i = 0; i < row; i++)
            *out++ =
                ((float)resample(&narrow[i], row, t) / UINT8_MAX - imagenet_mean[i % 3]) / imagenet_deviation[i % 3];
    }
}

rs_status rn_picture_preprocess(float *out, const rn_picture *picture, const rn_preprocessing *how, rs_error *err) {
    uint8_t *narrow = calloc(picture->height, (size_t)3 * how->crop);
    taps t = {.weights = calloc(picture->width + picture->height, sizeof *t.weights)};
    rs_status status = narrow && t.weights ? RS_OK : rs_fail_memory(err);
    if (status == RS_OK) resize(out, narrow, &t, picture, how);
    free(t.weights);
    free(narrow);
    return status;
}
