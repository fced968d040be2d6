/* Flags whose promise a run cannot keep. They are refused, because ignoring one would let its user believe that it had
 * been obeyed. */
#pragma once

#include "base/options.h"

/* Fails with "--NAME has no effect WHY" if the command line has any of `names`, which ends in NULL. A suite's keys are
 * passed over, as flags may have narrowed it to cases that do not need them. */
rs_status rn_flags_refuse(const rs_args *args, const char *const *names, const char *why, rs_error *err);

#define RN_FLAGS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Fails if --image-size was given as `wanted`, and the images in `path` have another size. */
rs_status rn_flags_check_image_size(const rs_args *args, int wanted, const char *path, int height, int width,
                                    rs_error *err);
