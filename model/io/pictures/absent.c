#include "model/io/pictures/codecs.h"

rs_status rn_jpeg_decode(rn_pixels *pixels, int *orientation, const uint8_t *bytes, size_t size, rs_error *err) {
    (void)pixels, (void)orientation, (void)bytes, (void)size;
    return rs_fail(
        err, RS_UNSUPPORTED,
        "this rn50 was built without pictures; install libjpeg-dev, libpng-dev and libexif-dev, and build it again");
}

rs_status rn_png_decode(rn_pixels *pixels, int *orientation, const uint8_t *bytes, size_t size, rs_error *err) {
    return rn_jpeg_decode(pixels, orientation, bytes, size, err);
}
