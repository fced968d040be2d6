#include "model/io/pictures/codecs.h"

#include <setjmp.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include <jpeglib.h>

#include <jerror.h>

#include "model/io/pictures/exif.h"

typedef struct {
    struct jpeg_error_mgr manager;
    jmp_buf escape;
    rs_error *err;
} failure;

static void fail(j_common_ptr jpeg) {
    failure *f = (failure *)jpeg->err;
    char cause[JMSG_LENGTH_MAX];
    jpeg->err->format_message(jpeg, cause);
    rs_error_set(f->err, "cannot decode this JPEG: %s", cause);
    longjmp(f->escape, 1);
}

/* libjpeg only warns where pixels are lost, and makes up the rest. Its other warnings are about harmless flaws. */
static void warn(j_common_ptr jpeg, int level) {
    int code = jpeg->err->msg_code;
    if (level < 0 &&
        (code == JWRN_JPEG_EOF || code == JWRN_HIT_MARKER || code == JWRN_HUFF_BAD_CODE || code == JWRN_MUST_RESYNC))
        fail(jpeg);
}

static int find_orientation(const struct jpeg_decompress_struct *jpeg) {
    static const char exif[] = RN_EXIF_MARK;
    for (jpeg_saved_marker_ptr marker = jpeg->marker_list; marker; marker = marker->next)
        if (marker->data_length > sizeof exif && !memcmp(marker->data, exif, sizeof exif))
            return rn_exif_orientation(marker->data + sizeof exif, marker->data_length - sizeof exif);
    return 1;
}

/* JPEG files hold inks inverted, as Photoshop began doing. */
static void from_inks(uint8_t *rgb, const uint8_t *cmyk, int pixels) {
    for (int x = 0; x < pixels; x++, cmyk += 4)
        for (int c = 0; c < 3; c++) *rgb++ = (uint8_t)((cmyk[c] * cmyk[3] + 127) / 255);
}

static rs_status read_pixels(rn_pixels *pixels, struct jpeg_decompress_struct *jpeg, rs_error *err) {
    RS_TRY(rn_pixels_allocate(pixels, jpeg->image_width, jpeg->image_height, err));
    bool inks = jpeg->num_components == 4;
    jpeg->out_color_space = inks ? JCS_CMYK : JCS_RGB;
    jpeg_start_decompress(jpeg);
    JSAMPARRAY cmyk = jpeg->mem->alloc_sarray((j_common_ptr)jpeg, JPOOL_IMAGE, 4 * jpeg->output_width, 1);
    while (jpeg->output_scanline < jpeg->output_height) {
        JSAMPROW row = pixels->rgb + (size_t)3 * pixels->width * jpeg->output_scanline;
        jpeg_read_scanlines(jpeg, inks ? cmyk : &row, 1);
        if (inks) from_inks(row, cmyk[0], pixels->width);
    }
    return RS_OK;
}

rs_status rn_jpeg_decode(rn_pixels *pixels, int *orientation, const uint8_t *bytes, size_t size, rs_error *err) {
    failure f = {.err = err};
    struct jpeg_decompress_struct jpeg = {.err = jpeg_std_error(&f.manager)};
    f.manager.error_exit = fail;
    f.manager.emit_message = warn;
    if (setjmp(f.escape)) {
        jpeg_destroy_decompress(&jpeg);
        return RS_INVALID;
    }
    jpeg_create_decompress(&jpeg);
    jpeg_mem_src(&jpeg, bytes, size);
    jpeg_save_markers(&jpeg, JPEG_APP0 + 1, UINT16_MAX);
    jpeg_read_header(&jpeg, TRUE);
    *orientation = find_orientation(&jpeg);
    rs_status status = read_pixels(pixels, &jpeg, err);
    jpeg_destroy_decompress(&jpeg);
    return status;
}
