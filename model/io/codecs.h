/* The decoders behind rn_picture_load. Each exists in every build, and says so if its library was absent. */
#pragma once

#include <stddef.h>

#include "model/io/picture.h"

/* `*orientation` is EXIF's, 1 to 8. The caller frees `picture->rgb`, even after a failure. */
rs_status rn_jpeg_decode(rn_picture *picture, int *orientation, const uint8_t *bytes, size_t size, rs_error *err);
rs_status rn_png_decode(rn_picture *picture, int *orientation, const uint8_t *bytes, size_t size, rs_error *err);

/* Refuses a size that no photo has. */
rs_status rn_picture_allocate(rn_picture *picture, size_t width, size_t height, rs_error *err);

/* From EXIF data that starts at its TIFF header; 1, upright, if it tells nothing valid. */
int rn_exif_orientation(const uint8_t *tiff, size_t size);
