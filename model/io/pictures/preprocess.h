/* From pictures to the network's input: resizing, a crop at the centre, and normalising. */
#pragma once

#include <stdbool.h>

#include "model/io/pictures/pixels.h"

#define RN_INTERPOLATION_CHOICES "bilinear|bicubic"

typedef enum { RN_BILINEAR, RN_BICUBIC } rn_interpolation;

typedef struct {
    int resize; /* the shorter side, before the crop; at least `crop` */
    int crop;
    rn_interpolation interpolation;
    bool squash;                 /* the longer side becomes `resize` too */
    bool rounds_down;            /* where an odd margin puts the crop: torchvision rounds to even, transformers down */
    float mean[3], deviation[3]; /* of red, green and blue, on a scale of 0 to 1 */
} rn_preprocessing;

/* `out` gets crop x crop x 3 values. */
rs_status rn_preprocess(float *out, const rn_pixels *pixels, const rn_preprocessing *how, rs_error *err);

typedef struct {
    const char *path;
    rs_status status;
    rs_error error;
} rn_picture_file;

/* Loads and preprocesses files on all cores, one after another into `out`. Each gets its own status, and one that
 * fails leaves its part of `out` as it was. */
void rn_preprocess_files(float *out, rn_picture_file *files, int count, const rn_preprocessing *how);
