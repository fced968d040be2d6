/* Finding the benchmark of the repository in the current folder. */
#pragma once

#include "base/error.h"
#include "reporter/init/benchmark.h"

/* Fails if there is none whose command it can tell, and then says what it saw. Free `*found` either way. */
rs_status rs_find_benchmark(rs_benchmark *found, rs_error *err);
void rs_benchmark_free(rs_benchmark *benchmark);

/* The usual build of such a project, for a benchmark that the user names; or NULL. */
const char *rs_guess_build(void);

/* Whether pip can install the project. */
bool rs_is_python_project(void);
