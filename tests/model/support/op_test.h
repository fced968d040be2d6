/* Runs a row of the op table on a back end, against the reference. */
#pragma once

#include "model/backend.h"
#include "tests/model/support/op_rows.h"

typedef struct {
    const rn_backend *backend;
    bool skip_library; /* leave out the run in which the tuner chooses among the library's kernels */
    bool own_only;     /* leave out the library's kernels altogether */
    bool quiet;
    int kernels, failures; /* so far */
    int only_candidate;    /* counts from 1; 0 for all */
} op_test;

/* Tries each of our own kernels for the row, the first of the library's, and the library's best. Prints one line for
 * each failure and goes on. */
void op_test_row(op_test *test, const op_row *row, rn_precision precision);
