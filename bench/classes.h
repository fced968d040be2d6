/* The names of the classes, and an image's likeliest ones. */
#pragma once

#include "base/text.h"
#include "model/model.h"

/* Zeroed, it leaves the classes as numbers. */
typedef struct {
    char *text;
    const char *names[RN_IMAGENET_CLASSES];
} rn_classes;

/* One name a line. Free `classes` whether or not this succeeds. */
rs_status rn_classes_load(rn_classes *classes, const char *path, rs_error *err);
void rn_classes_free(rn_classes *classes);

/* `title` on a line, then a line for each of the top five: class, probability and name. */
void rn_classes_write_top(rs_text *out, const char *title, const float logits[RN_IMAGENET_CLASSES],
                          const rn_classes *classes);
