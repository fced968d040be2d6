/* JPEG and PNG files, and their way into the network. */
#pragma once

#include <stdint.h>

#include "base/error.h"

typedef struct {
    int width, height;
    uint8_t *rgb; /* rows from the top; the caller frees it */
} rn_picture;

/* Recognises the kind by content. The picture is turned upright as its EXIF data says; alpha is dropped, as Pillow
 * does, and so are the low bits of 16. Errors name the path. */
rs_status rn_picture_load(rn_picture *picture, const char *path, rs_error *err);

typedef enum { RN_BILINEAR, RN_BICUBIC } rn_interpolation;

typedef struct {
    int resize; /* the shorter side, before the crop; at least `crop` */
    int crop;
    rn_interpolation interpolation;
} rn_preprocessing;

/* torchvision's Resize with antialiasing, CenterCrop, and Normalize by ImageNet's mean and deviation.
 * `out` gets crop x crop x 3 values. */
rs_status rn_picture_preprocess(float *out, const rn_picture *picture, const rn_preprocessing *how, rs_error *err);
