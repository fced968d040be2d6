/* Resizes as Pillow does, on which ImageNet's pretrained weights were scored: rows first, then columns, rounding to
 * bytes after each, with a filter as much wider as the picture shrinks. */
#include <math.h>
#include <stdlib.h>

#include "model/io/picture.h"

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

/* Pixel `index` of the crop, from a line of source pixels that lie `stride` bytes apart. */
static void resample(uint8_t out[3], const uint8_t *line, size_t stride, const axis *a, int index) {
    double centre = (a->offset + index + 0.5) * a->scale, stretch = fmax(a->scale, 1);
    double reach = (a->interpolation == RN_BILINEAR ? 1 : 2) * stretch, sums[3] = {0}, total = 0;
    int end = (int)fmin(centre + reach + 0.5, a->length);
    for (int i = (int)fmax(centre - reach + 0.5, 0); i < end; i++) {
        double weight = filter(a->interpolation, (i + 0.5 - centre) / stretch);
        total += weight;
        for (int c = 0; c < 3; c++) sums[c] += weight * line[i * stride + c];
    }
    for (int c = 0; c < 3; c++) out[c] = (uint8_t)fmin(fmax(sums[c] / total + 0.5, 0), UINT8_MAX);
}

rs_status rn_picture_preprocess(float *out, const rn_picture *picture, const rn_preprocessing *how, rs_error *err) {
    int shorter = picture->width < picture->height ? picture->width : picture->height;
    axis across = make_axis(picture->width, shorter, how), down = make_axis(picture->height, shorter, how);
    size_t row_bytes = (size_t)3 * how->crop;
    uint8_t *narrow = calloc(picture->height, row_bytes);
    if (!narrow) return rs_fail_memory(err);
    for (int y = 0; y < picture->height; y++)
        for (int x = 0; x < how->crop; x++)
            resample(&narrow[y * row_bytes + 3 * x], &picture->rgb[(size_t)3 * picture->width * y], 3, &across, x);
    for (int y = 0; y < how->crop; y++) {
        for (int x = 0; x < how->crop; x++) {
            uint8_t pixel[3];
            resample(pixel, &narrow[3 * x], row_bytes, &down, y);
            for (int c = 0; c < 3; c++)
                *out++ = ((float)pixel[c] / UINT8_MAX - imagenet_mean[c]) / imagenet_deviation[c];
        }
    }
    free(narrow);
    return RS_OK;
}
