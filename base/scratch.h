/* A job's temporary folder. One that a killed job left behind is removed by the next job. */
#pragma once

#include "base/path.h"

typedef struct {
    rs_path path; /* empty while there is none */
    int lock;     /* tells other jobs that the folder is in use */
} rs_scratch;

rs_status rs_scratch_open(rs_scratch *scratch, rs_error *err);
/* Removes the folder. Harmless on a zeroed `scratch`. */
void rs_scratch_close(rs_scratch *scratch);
