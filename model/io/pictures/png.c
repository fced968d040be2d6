#include "model/io/pictures/codecs.h"

#include <png.h>
#include <string.h>

#include "model/io/pictures/exif.h"

typedef struct {
    const uint8_t *bytes;
    size_t size;
} source;

static void fail(png_structp png, const char *cause) {
    rs_error_set(png_get_error_ptr(png), "cannot decode this PNG: %s", cause);
    png_longjmp(png, 1);
}

static void ignore_warning(png_structp png, const char *cause) { (void)png, (void)cause; }

static void read_bytes(png_structp png, png_bytep out, size_t size) {
    source *left = png_get_io_ptr(png);
    if (size > left->size) png_error(png, "the file is truncated");
    memcpy(out, left->bytes, size);
    *left = (source){left->bytes + size, left->size - size};
}

static rs_status read_pixels(rn_pixels *pixels, int *orientation, png_structp png, png_infop info, rs_error *err) {
    png_read_info(png, info);
    RS_TRY(rn_pixels_allocate(pixels, png_get_image_width(png, info), png_get_image_height(png, info), err));
    png_set_expand(png);
    png_set_strip_16(png);
    png_set_strip_alpha(png);
    png_set_gray_to_rgb(png);
    int passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);
    while (passes--)
        for (int y = 0; y < pixels->height; y++) png_read_row(png, pixels->rgb + (size_t)3 * pixels->width * y, NULL);
    png_read_end(png, info);
    png_bytep exif;
    png_uint_32 exif_size;
    if (png_get_eXIf_1(png, info, &exif_size, &exif)) *orientation = rn_exif_orientation(exif, exif_size);
    return RS_OK;
}

static rs_status read_guarded(rn_pixels *pixels, int *orientation, png_structp png, png_infop info, rs_error *err) {
    if (setjmp(png_jmpbuf(png))) return RS_INVALID;
    return read_pixels(pixels, orientation, png, info, err);
}

rs_status rn_png_decode(rn_pixels *pixels, int *orientation, const uint8_t *bytes, size_t size, rs_error *err) {
    png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, err, fail, ignore_warning);
    png_infop info = png_create_info_struct(png);
    source left = {bytes, size};
    png_set_read_fn(png, &left, read_bytes);
    rs_status status = info ? read_guarded(pixels, orientation, png, info, err) : rs_fail_memory(err);
    png_destroy_read_struct(&png, &info, NULL);
    return status;
}
