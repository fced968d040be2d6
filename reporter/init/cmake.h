/* Benchmark programs among the targets of a CMake project. */
#pragma once

#include "base/error.h"
#include "reporter/init/benchmark.h"

#define RS_CMAKE_CONFIGURE "cmake -S . -B build -DCMAKE_BUILD_TYPE=Release"
#define RS_CMAKE_BUILD "cmake --build build -j \"$(nproc)\""
#define RS_NVBENCH_FLAGS "--json \"$RELSPEED_OUTPUT\""
#define RS_GBENCH_FLAGS "--benchmark_out=\"$RELSPEED_OUTPUT\" --benchmark_filter=\"${RELSPEED_FILTER:-.}\""

/* Takes the first that links Google Benchmark or nvbench, and names the others on stderr. */
rs_status rs_find_cmake_benchmark(rs_benchmark *found, rs_error *err);
