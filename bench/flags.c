#include "bench/flags.h"

rs_status rn_flags_refuse(const rs_args *args, const char *const *names, const char *why, rs_error *err) {
    for (; *names; names++)
        if (rs_args_source(args, *names) == RS_FROM_FLAG)
            return rs_fail(err, RS_INVALID, "--%s has no effect %s", *names, why);
    return RS_OK;
}

rs_status rn_flags_check_image_size(const rs_args *args, int wanted, const char *path, int height, int width,
                                    rs_error *err) {
    if (rs_args_source(args, "image-size") == RS_FROM_DEFAULT || (height == wanted && width == wanted)) return RS_OK;
    return rs_fail(err, RS_INVALID,
                   "--image-size is %d, but the images of %s are %dx%d and are not resized; leave it out", wanted, path,
                   height, width);
}
