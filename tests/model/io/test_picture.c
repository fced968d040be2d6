#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "model/io/pictures/exif.h"
#include "model/io/pictures/picture.h"
#include "model/io/pictures/preprocess.h"
#include "tests/support/unit.h"

#ifdef RN_HAVE_PICTURES

#include <jpeglib.h>
#include <png.h>

enum { WIDTH = 48, HEIGHT = 32 };

static rs_error err;
static char path[] = "/tmp/rn50-picture-XXXXXX";

/* Smooth, so that JPEG keeps it well, and different in every channel and corner. */
static int shade(int x, int y, int channel) {
    return channel == 0 ? 20 + 4 * x : channel == 1 ? 30 + 6 * y : 200 - x - y;
}

typedef struct {
    uint8_t bytes[28];
} exif_marker;

enum { TIFF_START = 6 };

static exif_marker make_exif(int orientation) {
    return (exif_marker){
        {'E', 'x', 'i', 'f', 0, 0, 'M', 'M', 0, 42, 0, 0, 0, 8, 0, 1, 1, 0x12, 0, 3, 0, 0, 0, 1, 0, orientation}};
}

static void write_jpeg(J_COLOR_SPACE space, int channels, bool progressive, int orientation) {
    struct jpeg_error_mgr manager;
    struct jpeg_compress_struct jpeg = {.err = jpeg_std_error(&manager)};
    FILE *file = fopen(path, "wb");
    jpeg_create_compress(&jpeg);
    jpeg_stdio_dest(&jpeg, file);
    jpeg.image_width = WIDTH, jpeg.image_height = HEIGHT, jpeg.input_components = channels, jpeg.in_color_space = space;
    jpeg_set_defaults(&jpeg);
    jpeg_set_quality(&jpeg, 100, TRUE);
    if (progressive) jpeg_simple_progression(&jpeg);
    jpeg_start_compress(&jpeg, TRUE);
    exif_marker exif = make_exif(orientation);
    jpeg_write_marker(&jpeg, JPEG_APP0 + 1, exif.bytes, sizeof exif);
    for (int y = 0; y < HEIGHT; y++) {
        JSAMPLE row[4 * WIDTH], *rows = row;
        for (int i = 0; i < channels * WIDTH; i++)
            row[i] = i % channels == 3 ? 255 : shade(i / channels, y, i % channels);
        jpeg_write_scanlines(&jpeg, &rows, 1);
    }
    jpeg_finish_compress(&jpeg);
    jpeg_destroy_compress(&jpeg);
    fclose(file);
}

static void write_png(int type, int depth, int interlace, int orientation) {
    FILE *file = fopen(path, "wb");
    png_structp png = png_create_write_struct(PNG_LIBPNG_VER_STRING, NULL, NULL, NULL);
    png_infop info = png_create_info_struct(png);
    png_init_io(png, file);
    png_set_IHDR(png, info, WIDTH, HEIGHT, depth, type, interlace, 0, 0);
    png_color greys[256];
    for (int i = 0; i < 256; i++) greys[i] = (png_color){i, i, i};
    if (type == PNG_COLOR_TYPE_PALETTE) png_set_PLTE(png, info, greys, 256);
    exif_marker exif = make_exif(orientation);
    png_set_eXIf_1(png, info, sizeof exif - TIFF_START, exif.bytes + TIFF_START);
    png_write_info(png, info);
    int channels = png_get_channels(png, info);
    png_byte pixels[HEIGHT][8 * WIDTH] = {0}, *rows[HEIGHT];
    for (int y = 0; y < HEIGHT; y++) {
        rows[y] = pixels[y];
        for (int i = 0; i < channels * WIDTH; i++) pixels[y][i * depth / 8] = shade(i / channels, y, i % channels);
    }
    png_write_image(png, rows);
    png_write_end(png, NULL);
    png_destroy_write_struct(&png, &info);
    fclose(file);
}

static void assert_pixels(bool grey, int tolerance) {
    rn_pixels picture;
    assert_ok(rn_picture_load(&picture, path, &err));
    assert_int_equal(picture.width, WIDTH);
    assert_int_equal(picture.height, HEIGHT);
    for (int i = 0; i < 3 * WIDTH * HEIGHT; i++)
        assert_in_range(abs(picture.rgb[i] - shade(i / 3 % WIDTH, i / 3 / WIDTH, grey ? 0 : i % 3)), 0, tolerance);
    free(picture.rgb);
}

static void reads_every_kind_of_jpeg(void **unused) {
    (void)unused;
    static const struct {
        J_COLOR_SPACE space;
        int channels;
    } kinds[] = {{JCS_RGB, 3}, {JCS_GRAYSCALE, 1}, {JCS_CMYK, 4}};
    for (size_t i = 0; i < 2 * RS_COUNT(kinds); i++) {
        write_jpeg(kinds[i / 2].space, kinds[i / 2].channels, i % 2, 1);
        assert_pixels(kinds[i / 2].channels == 1, 6);
    }
}

static void reads_every_kind_of_png(void **unused) {
    (void)unused;
    static const int types[] = {PNG_COLOR_TYPE_RGB, PNG_COLOR_TYPE_RGBA, PNG_COLOR_TYPE_GRAY, PNG_COLOR_TYPE_GA};
    for (size_t i = 0; i < 4 * RS_COUNT(types); i++) {
        write_png(types[i / 4], i & 1 ? 16 : 8, i & 2 ? PNG_INTERLACE_ADAM7 : PNG_INTERLACE_NONE, 1);
        assert_pixels(!(types[i / 4] & PNG_COLOR_MASK_COLOR), 0);
    }
    write_png(PNG_COLOR_TYPE_PALETTE, 8, PNG_INTERLACE_NONE, 1);
    assert_pixels(true, 0);
}

static void turns_pictures_upright(void **unused) {
    (void)unused;
    /* The stored corner that belongs at the top left, by EXIF orientation. */
    static const struct {
        int right, bottom;
    } corners[] = {{0, 0}, {1, 0}, {1, 1}, {0, 1}, {0, 0}, {0, 1}, {1, 1}, {1, 0}};
    for (int i = 0; i < 16; i++) {
        int orientation = 1 + i / 2;
        i % 2 ? write_png(PNG_COLOR_TYPE_RGB, 8, 0, orientation) : write_jpeg(JCS_RGB, 3, false, orientation);
        rn_pixels picture;
        assert_ok(rn_picture_load(&picture, path, &err));
        assert_int_equal(picture.width, orientation >= 5 ? HEIGHT : WIDTH);
        for (int c = 0; c < 3; c++)
            assert_in_range(abs(picture.rgb[c] -
                                shade(corners[i / 2].right * (WIDTH - 1), corners[i / 2].bottom * (HEIGHT - 1), c)),
                            0, 6);
        free(picture.rgb);
    }
}

static void passes_over_damaged_exif(void **unused) {
    (void)unused;
    static const uint8_t little[] = {'I', 'I', 42, 0, 8, 0, 0, 0, 9, 0, 0x12, 1, 3, 0, 1, 0, 0, 0, 6, 0, 0, 0};
    for (size_t size = 0; size <= sizeof little; size++)
        assert_int_equal(rn_exif_orientation(little, size), size == sizeof little ? 6 : 1);
    assert_int_equal(rn_exif_orientation(make_exif(9).bytes + TIFF_START, sizeof little), 1);
}

static void refuses_a_picture_cut_anywhere(void **unused) {
    (void)unused;
    for (int kind = 0; kind < 3; kind++) {
        kind == 2 ? write_png(PNG_COLOR_TYPE_RGB, 8, 0, 1) : write_jpeg(JCS_RGB, 3, kind, 1);
        char *bytes;
        size_t size;
        assert_ok(rs_file_read(&bytes, &size, path, 1 << 20, &err));
        free(bytes);
        rn_pixels picture;
        for (off_t left = (off_t)size - 8; left >= 0; left -= 7) {
            assert_int_equal(truncate(path, left), 0);
            assert_refused(rn_picture_load(&picture, path, &err), path);
        }
    }
}

static void refuses_absurd_sizes(void **unused) {
    (void)unused;
    assert_refused(rn_pixels_allocate(&(rn_pixels){0}, 65000, 65000, &err), "65000x65000");
}

/* The red bytes of the crop's diagonal are those of torchvision's Resize and CenterCrop on a Pillow image; where it
 * rounds down, the crop is that of transformers. */
static void preprocesses_as_torchvision_does(void **unused) {
    (void)unused;
    enum { CROP = 8 };
    static const struct {
        int width, height;
        rn_preprocessing how;
        int diagonal[CROP];
    } cases[] = {
        {48, 31, {9, CROP, .interpolation = RN_BILINEAR}, {132, 99, 131, 120, 123, 136, 95, 122}},
        {29, 47, {11, CROP, .interpolation = RN_BICUBIC}, {122, 104, 80, 152, 129, 139, 136, 136}},
        {5, 3, {10, CROP, .interpolation = RN_BILINEAR}, {8, 36, 85, 151, 152, 88, 41, 14}},
        {6, 7, {8, CROP, .interpolation = RN_BICUBIC}, {0, 115, 90, 17, 199, 45, 108, 197}},
        {48, 20, {10, CROP, RN_BICUBIC, .squash = true}, {125, 79, 135, 109, 123, 125, 100, 137}},
        {29, 47, {11, CROP, RN_BICUBIC, .rounds_down = true}, {150, 117, 44, 120, 116, 112, 114, 109}},
    };
    for (size_t i = 0; i < RS_COUNT(cases); i++) {
        uint8_t rgb[3 * WIDTH * HEIGHT];
        for (size_t j = 0; j < sizeof rgb; j++) rgb[j] = j * j % 251;
        float out[CROP][CROP][3];
        rn_preprocessing how = cases[i].how;
        how.mean[0] = 0.5f;
        for (int c = 0; c < 3; c++) how.deviation[c] = 0.25f;
        assert_ok(rn_preprocess(**out, &(rn_pixels){cases[i].width, cases[i].height, rgb}, &how, &err));
        for (int j = 0; j < CROP; j++)
            assert_float_equal((out[j][j][0] * 0.25 + 0.5) * 255, cases[i].diagonal[j], 0.01);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_every_kind_of_jpeg),        cmocka_unit_test(reads_every_kind_of_png),
        cmocka_unit_test(turns_pictures_upright),          cmocka_unit_test(passes_over_damaged_exif),
        cmocka_unit_test(refuses_a_picture_cut_anywhere),  cmocka_unit_test(refuses_absurd_sizes),
        cmocka_unit_test(preprocesses_as_torchvision_does)};
    close(mkstemp(path));
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    unlink(path);
    return failed;
}

#else

int main(void) { return EXIT_SKIPPED; }

#endif
