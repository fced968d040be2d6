/* Finds the compiled code of our own kernels inside the program. It needs no GPU. */
#pragma once

#include <stdint.h>

/* A hash of the instructions of a __global__ function, for every GPU that it was compiled for, and of its static shared
 * memory. Its name, its source lines and the other kernels of its file are no part of it. */
uint64_t rn_machine_code_hash(const void *kernel);
