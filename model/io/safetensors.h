/* The safetensors format. A tensor of four dimensions is (n, c, h, w) in a file, as PyTorch has it, and (n, h, w, c)
 * in memory, as the graph has it. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "base/error.h"

enum { RN_MAX_RANK = 8 };

typedef struct {
    int rank;
    size_t sizes[RN_MAX_RANK]; /* in the file's order */
} rn_dims;

size_t rn_dims_count(const rn_dims *dims);

typedef struct {
    char text[22 * RN_MAX_RANK + 3];
} rn_dims_text;

/* "[64, 3, 7, 7]" */
rn_dims_text rn_dims_format(const rn_dims *dims);

typedef struct {
    FILE *stream;
    char *piped;                   /* all that a pipe held, which `stream` then reads */
    size_t data_start, data_bytes; /* of what follows the header */
    json_t *header;                /* name to description, without the metadata */
    json_t *metadata;              /* may be NULL */
} rn_safetensors;

/* A tensor whose description has been checked against the file, which must stay open. */
typedef struct {
    const char *name;
    int type; /* private */
    bool is_integer;
    rn_dims dims;
    FILE *stream;
    size_t start;
} rn_stored;

/* Reads the header alone, unless `path` is a pipe. Close `file`, which starts zeroed, whether or not this succeeds.
 * Errors name the path; those of the functions that read tensors leave that to the caller. */
rs_status rn_safetensors_open(rn_safetensors *file, const char *path, rs_error *err);
void rn_safetensors_close(rn_safetensors *file);

rs_status rn_safetensors_find(rn_stored *out, const rn_safetensors *file, const char *name, rs_error *err);
/* `count` entries of the first dimension, from `first` on. */
rn_stored rn_stored_rows(const rn_stored *tensor, size_t first, size_t count);
/* From F32, F16, BF16 or F64. Refuses a value that is not finite. */
rs_status rn_stored_read_floats(float *out, const rn_stored *tensor, rs_error *err);
/* From I64 or I32. */
rs_status rn_stored_read_integers(int64_t *out, const rn_stored *tensor, rs_error *err);

/* Stored as I64 if `integers` is set, else as F32. */
typedef struct {
    char name[128];
    rn_dims dims;
    const float *floats;
    const int64_t *integers;
} rn_to_store;

/* Replaces `path` atomically. `metadata` is an object of strings, or NULL. */
rs_status rn_safetensors_save(const char *path, const rn_to_store *tensors, size_t count, json_t *metadata,
                              rs_error *err);
/* The start of such a file, for a caller that writes the values itself as they come. */
rs_status rn_safetensors_write_header(FILE *stream, const rn_to_store *tensors, size_t count, json_t *metadata,
                                      rs_error *err);
