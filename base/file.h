/* Whole files: reading them with a size limit, and replacing them atomically. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include "base/error.h"

/* Reads a file or pipe of at most `max_bytes`. The caller frees `*data`, which has a NUL after its `*size` bytes.
 * RS_INVALID means that it holds more. */
rs_status rs_file_read(char **data, size_t *size, const char *path, size_t max_bytes, rs_error *err);

/* A hash of the content, to tell files apart; not a cryptographic one. False if the file cannot be read. */
bool rs_file_hash(uint64_t *hash, const char *path);

/* A file being replaced: readers see the old content, whole, until the commit, and a kill or a full disk leaves it
 * so. A symbolic link is followed. What is no regular file, such as /dev/stdout, is written in place. */
typedef struct {
    FILE *stream; /* write the content here */
    char *path, *temporary;
    bool is_named; /* `temporary` exists; where the file system allows, it does so only during the commit */
} rs_atomic_file;

rs_status rs_atomic_open(rs_atomic_file *file, const char *path, rs_error *err);
/* Reports any write that failed since the open. Releases `file` either way. */
rs_status rs_atomic_commit(rs_atomic_file *file, rs_error *err);
/* Drops what was written. Harmless on a zeroed, committed or discarded `file`. */
void rs_atomic_discard(rs_atomic_file *file);

/* Open, write and commit in one. */
rs_status rs_file_write(const char *path, const void *data, size_t size, rs_error *err);

/* Fails as a later write to `path` would: call it before long work whose result goes there. It also removes any
 * temporary file that a killed writer of `path` left. */
rs_status rs_file_check_writable(const char *path, rs_error *err);

/* Creates a folder and its parents. */
rs_status rs_make_folders(const char *path, rs_error *err);
