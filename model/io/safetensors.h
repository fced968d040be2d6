/* The safetensors format. A tensor of four dimensions is (n, c, h, w) in a file, as PyTorch has it, and (n, h, w, c)
 * in memory, as the graph has it. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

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
    char *bytes;
    const char *data; /* what follows the header */
    size_t data_bytes;
    json_t *header; /* name to description, without the metadata */
} rn_safetensors;

/* A tensor whose description has been checked against the file, into which it points. */
typedef struct {
    const char *name;
    int type; /* private */
    bool is_integer;
    rn_dims dims;
    const char *data;
} rn_stored;

/* Reads the whole file. Close `file`, which starts zeroed, whether or not this succeeds. Errors name the path; those
 * of the three functions that follow leave that to the caller. */
rs_status rn_safetensors_open(rn_safetensors *file, const char *path, rs_error *err);
void rn_safetensors_close(rn_safetensors *file);

rs_status rn_safetensors_find(rn_stored *out, const rn_safetensors *file, const char *name, rs_error *err);
/* From F32, F16, BF16 or F64. Refuses a value that is not finite. */
rs_status rn_stored_read_floats(float *out, const rn_stored *tensor, rs_error *err);
/* From I64 or I32. */
rs_status rn_stored_read_integers(int64_t *out, const rn_stored *tensor, rs_error *err);

/* Exactly one of `floats` and `integers` is set. */
typedef struct {
    char name[96];
    rn_dims dims;
    const float *floats;
    const int64_t *integers;
} rn_to_store;

/* Replaces `path` atomically. */
rs_status rn_safetensors_save(const char *path, const rn_to_store *tensors, size_t count, rs_error *err);
