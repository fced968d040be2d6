/* The decoders behind rn_picture_load. A build without their libraries has absent.c in their place. */
#pragma once

#include "model/io/pictures/pixels.h"

/* `*orientation` is EXIF's, 1 to 8. The caller frees `pixels->rgb`, even after a failure. */
rs_status rn_jpeg_decode(rn_pixels *pixels, int *orientation, const uint8_t *bytes, size_t size, rs_error *err);
rs_status rn_png_decode(rn_pixels *pixels, int *orientation, const uint8_t *bytes, size_t size, rs_error *err);
