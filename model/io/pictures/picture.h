/* JPEG and PNG files. */
#pragma once

#include <stdbool.h>

#include "model/io/pictures/pixels.h"

/* Recognises the kind by content. The picture is turned upright as its EXIF data says; alpha is dropped, as Pillow
 * does, and so are the low bits of 16. Errors name the path. */
rs_status rn_picture_load(rn_pixels *pixels, const char *path, rs_error *err);

/* Whether a file in a folder is meant as a picture: it has the extension of some picture format, which may be one that
 * rn_picture_load refuses, or it starts as a JPEG or a PNG does. */
bool rn_picture_is_one(const char *path);
