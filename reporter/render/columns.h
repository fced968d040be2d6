/* The cells of the table of cases, and the axis of its plot. */
#pragma once

#include "reporter/render/report.h"

/* Fills in the rows and the titles. Leaves a lack of memory to the pool. */
void rs_report_build_table(rs_report *report);

/* A logarithmic axis that holds every speed, interval and minimum of the table, and 1. */
typedef struct {
    double least, most;
} rs_axis;

rs_axis rs_report_axis(const rs_report *report);
/* From 0 at the axis's start to 1 at its end. */
double rs_axis_position(rs_axis axis, double speed);
