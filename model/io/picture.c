#include "model/io/picture.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "model/io/codecs.h"

enum { MAX_FILE_BYTES = 1 << 30, MAX_PIXELS = 1 << 28 };

rs_status rn_picture_allocate(rn_picture *picture, size_t width, size_t height, rs_error *err) {
    if (!width || !height || width > MAX_PIXELS / height)
        return rs_fail(err, RS_UNSUPPORTED, "the picture has %zux%zu pixels; scale it down to %d million or fewer",
                       width, height, MAX_PIXELS / 1000000);
    *picture = (rn_picture){(int)width, (int)height, calloc(width * height, 3)};
    return picture->rgb ? RS_OK : rs_fail_memory(err);
}

static size_t tiff_number(const uint8_t *tiff, size_t at, int bytes) {
    size_t number = 0;
    for (int i = 0; i < bytes; i++) number = number << 8 | tiff[at + (tiff[0] == 'M' ? i : bytes - 1 - i)];
    return number;
}

int rn_exif_orientation(const uint8_t *tiff, size_t size) {
    enum { HEADER_BYTES = 8, ENTRY_BYTES = 12, ORIENTATION_TAG = 0x112 };
    if (size < HEADER_BYTES) return 1;
    size_t directory = tiff_number(tiff, 4, 4);
    if (directory + 2 > size) return 1;
    size_t entries = tiff_number(tiff, directory, 2);
    for (size_t at = directory + 2; entries-- && at + ENTRY_BYTES <= size; at += ENTRY_BYTES) {
        size_t value = tiff_number(tiff, at + 8, 2);
        if (tiff_number(tiff, at, 2) == ORIENTATION_TAG && value >= 1 && value <= 8) return (int)value;
    }
    return 1;
}

static rs_status turn_upright(rn_picture *picture, int orientation, rs_error *err) {
    /* How to find an upright pixel among the stored ones. */
    static const struct {
        bool swap, from_right, from_bottom;
    } turns[] = {[2] = {0, 1, 0}, {0, 1, 1}, {0, 0, 1}, {1, 0, 0}, {1, 0, 1}, {1, 1, 1}, {1, 1, 0}};
    bool swap = turns[orientation].swap;
    rn_picture upright;
    RS_TRY(rn_picture_allocate(&upright, swap ? picture->height : picture->width,
                               swap ? picture->width : picture->height, err));
    uint8_t *next = upright.rgb;
    for (int y = 0; y < upright.height; y++) {
        for (int x = 0; x < upright.width; x++, next += 3) {
            size_t column = swap ? y : x, row = swap ? x : y;
            if (turns[orientation].from_right) column = picture->width - 1 - column;
            if (turns[orientation].from_bottom) row = picture->height - 1 - row;
            memcpy(next, &picture->rgb[3 * (row * picture->width + column)], 3);
        }
    }
    free(picture->rgb);
    *picture = upright;
    return RS_OK;
}

static bool has_mark(const uint8_t *bytes, size_t size, size_t at, const char *mark) {
    return size >= at + strlen(mark) && !memcmp(bytes + at, mark, strlen(mark));
}

static rs_status decode(rn_picture *picture, int *orientation, const uint8_t *bytes, size_t size, rs_error *err) {
    static const struct {
        size_t at;
        const char *mark, *kind;
    } others[] = {{0, "GIF8", "GIF"},     {8, "WEBP", "WebP"},      {0, "BM", "BMP"},         {0, "II*", "TIFF"},
                  {0, "MM", "TIFF"},      {4, "ftypavi", "AVIF"},   {4, "ftyphei", "HEIC"},   {4, "ftypmif1", "HEIC"},
                  {4, "JXL ", "JPEG XL"}, {0, "\xff\n", "JPEG XL"}, {4, "jP  ", "JPEG 2000"}, {0, "%PDF", "PDF"},
                  {0, "<svg", "SVG"}};
    if (has_mark(bytes, size, 0, "\xff\xd8")) return rn_jpeg_decode(picture, orientation, bytes, size, err);
    if (has_mark(bytes, size, 0, "\x89PNG")) return rn_png_decode(picture, orientation, bytes, size, err);
    for (size_t i = 0; i < RS_COUNT(others); i++)
        if (has_mark(bytes, size, others[i].at, others[i].mark))
            return rs_fail(err, RS_UNSUPPORTED, "this is %s; convert it to JPEG or PNG", others[i].kind);
    return rs_fail(err, RS_INVALID, size ? "this is not a JPEG or PNG picture" : "the file is empty");
}

rs_status rn_picture_load(rn_picture *picture, const char *path, rs_error *err) {
    char *bytes;
    size_t size;
    int orientation = 1;
    *picture = (rn_picture){0};
    RS_TRY(rs_file_read(&bytes, &size, path, MAX_FILE_BYTES, err));
    rs_status status = decode(picture, &orientation, (const uint8_t *)bytes, size, err);
    free(bytes);
    if (status == RS_OK && orientation != 1) status = turn_upright(picture, orientation, err);
    if (status == RS_OK) return RS_OK;
    free(picture->rgb);
    *picture = (rn_picture){0};
    rs_error_prefix(err, "%s", path);
    return status;
}
