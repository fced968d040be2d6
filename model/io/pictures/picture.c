#include "model/io/pictures/picture.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/file.h"
#include "model/io/pictures/codecs.h"

#define JPEG_MARK "\xff\xd8"
#define PNG_MARK "\x89PNG"

enum { MAX_FILE_BYTES = 1 << 30 };

static bool has_mark(const uint8_t *bytes, size_t size, size_t at, const char *mark) {
    return size >= at + strlen(mark) && !memcmp(bytes + at, mark, strlen(mark));
}

static rs_status decode(rn_pixels *pixels, int *orientation, const uint8_t *bytes, size_t size, rs_error *err) {
    static const struct {
        size_t at;
        const char *mark, *kind;
    } others[] = {{0, "GIF8", "GIF"},     {8, "WEBP", "WebP"},      {0, "BM", "BMP"},         {0, "II*", "TIFF"},
                  {0, "MM", "TIFF"},      {4, "ftypavi", "AVIF"},   {4, "ftyphei", "HEIC"},   {4, "ftypmif1", "HEIC"},
                  {4, "JXL ", "JPEG XL"}, {0, "\xff\n", "JPEG XL"}, {4, "jP  ", "JPEG 2000"}, {0, "%PDF", "PDF"},
                  {0, "<svg", "SVG"}};
    if (has_mark(bytes, size, 0, JPEG_MARK)) return rn_jpeg_decode(pixels, orientation, bytes, size, err);
    if (has_mark(bytes, size, 0, PNG_MARK)) return rn_png_decode(pixels, orientation, bytes, size, err);
    for (size_t i = 0; i < RS_COUNT(others); i++)
        if (has_mark(bytes, size, others[i].at, others[i].mark))
            return rs_fail(err, RS_UNSUPPORTED, "this is %s; convert it to JPEG or PNG", others[i].kind);
    return rs_fail(err, RS_INVALID, size ? "this is not a JPEG or PNG picture" : "the file is empty");
}

rs_status rn_picture_load(rn_pixels *pixels, const char *path, rs_error *err) {
    char *bytes;
    size_t size;
    int orientation = 1;
    *pixels = (rn_pixels){0};
    RS_TRY(rs_file_read(&bytes, &size, path, MAX_FILE_BYTES, err));
    rs_status status = decode(pixels, &orientation, (const uint8_t *)bytes, size, err);
    free(bytes);
    if (status == RS_OK && orientation != 1) status = rn_pixels_turn_upright(pixels, orientation, err);
    if (status == RS_OK) return RS_OK;
    free(pixels->rgb);
    *pixels = (rn_pixels){0};
    rs_error_prefix(err, "%s", path);
    return status;
}

bool rn_picture_is_one(const char *path) {
    static const char *const extensions[] = {".jpg",  ".jpeg", ".png",  ".gif", ".webp", ".bmp", ".tif", ".tiff",
                                             ".avif", ".heic", ".heif", ".jxl", ".jp2",  ".ppm", ".pgm"};
    const char *dot = strrchr(path, '.');
    for (size_t i = 0; dot && i < RS_COUNT(extensions); i++)
        if (!strcasecmp(dot, extensions[i])) return true;
    uint8_t start[sizeof PNG_MARK];
    FILE *file = fopen(path, "rbe");
    if (!file) return false;
    size_t size = fread(start, 1, sizeof start, file);
    fclose(file);
    return has_mark(start, size, 0, JPEG_MARK) || has_mark(start, size, 0, PNG_MARK);
}
