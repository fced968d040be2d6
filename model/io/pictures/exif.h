/* The way in which a camera was held. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* What stands before the TIFF data in a JPEG's EXIF marker. With its two NULs it has six bytes. */
#define RN_EXIF_MARK "Exif\0"

/* From EXIF data that starts at its TIFF header: 1 to 8, and 1, upright, if it tells nothing valid. */
int rn_exif_orientation(const uint8_t *tiff, size_t size);
