/* One time line of a "Speed stats" text:
 *
 *     rn50 resnet50 time: 4.102ms (= 205.1ms / 50, input_shape=[16, 3, 224, 224], ddp, world size=2)
 */
#pragma once

#include "base/json.h"

typedef struct {
    const char *label, *unit; /* these point into the line */
    double printed;           /* the rounded time, as the ratio line repeats it */
    double value;             /* total / steps, which has more digits */
    double steps;
    char *name;
    json_t *settings, *method;
} rs_speed_line;

/* Cuts `line` up. Leaves `out->name` NULL for a line of any other kind. The caller frees `out`, on failure too. */
rs_status rs_speed_line_parse(rs_speed_line *out, char *line, rs_error *err);
void rs_speed_line_free(rs_speed_line *line);

/* The name that a line with these settings reads back to: "train/tf32/b16/ddp2". A model other than ResNet50 goes in
 * front. Adds nothing unless the settings hold a model, a workload, a precision and an input shape. */
void rs_speed_line_name(rs_text *out, const json_t *settings);
