#include "model/io/pictures/pixels.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_PIXELS = 1 << 28 };

rs_status rn_pixels_allocate(rn_pixels *pixels, size_t width, size_t height, rs_error *err) {
    if (!width || !height || width > MAX_PIXELS / height)
        return rs_fail(err, RS_UNSUPPORTED, "the picture has %zux%zu pixels; scale it down to %d million or fewer",
                       width, height, MAX_PIXELS / 1000000);
    *pixels = (rn_pixels){(int)width, (int)height, calloc(width * height, 3)};
    return pixels->rgb ? RS_OK : rs_fail_memory(err);
}

rs_status rn_pixels_turn_upright(rn_pixels *pixels, int orientation, rs_error *err) {
    /* How to find an upright pixel among the stored ones. */
    static const struct {
        bool swap, from_right, from_bottom;
    } turns[] = {[2] = {0, 1, 0}, {0, 1, 1}, {0, 0, 1}, {1, 0, 0}, {1, 0, 1}, {1, 1, 1}, {1, 1, 0}};
    bool swap = turns[orientation].swap;
    rn_pixels upright;
    RS_TRY(rn_pixels_allocate(&upright, swap ? pixels->height : pixels->width, swap ? pixels->width : pixels->height,
                              err));
    uint8_t *next = upright.rgb;
    for (int y = 0; y < upright.height; y++) {
        for (int x = 0; x < upright.width; x++, next += 3) {
            size_t column = swap ? y : x, row = swap ? x : y;
            if (turns[orientation].from_right) column = pixels->width - 1 - column;
            if (turns[orientation].from_bottom) row = pixels->height - 1 - row;
            memcpy(next, &pixels->rgb[3 * (row * pixels->width + column)], 3);
        }
    }
    free(pixels->rgb);
    *pixels = upright;
    return RS_OK;
}
