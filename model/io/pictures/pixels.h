/* A decoded picture. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

typedef struct {
    int width, height;
    uint8_t *rgb; /* rows from the top; the caller frees it */
} rn_pixels;

/* Refuses a size that no photo has. */
rs_status rn_pixels_allocate(rn_pixels *pixels, size_t width, size_t height, rs_error *err);

/* Undoes one of EXIF's orientations, 1 to 8. */
rs_status rn_pixels_turn_upright(rn_pixels *pixels, int orientation, rs_error *err);
