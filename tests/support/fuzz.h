/* What the libFuzzer targets share. A target aborts where the code under test breaks a promise. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static inline void require(bool promise) {
    if (!promise) abort();
}

/* The input up to its first NUL. The caller frees it. */
static inline char *input_as_text(const uint8_t *data, size_t size) {
    char *text = strndup((const char *)data, size);
    require(text);
    return text;
}

/* The path of a file in memory that holds the input until the next call. */
static inline const char *input_as_file(const void *data, size_t size) {
    static int file = -1;
    static char path[32];
    if (file < 0) file = memfd_create("input", 0);
    require(ftruncate(file, 0) == 0 && pwrite(file, data, size, 0) == (ssize_t)size);
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    return path;
}
