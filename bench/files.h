/* The files that a run names, and the rule that keeps them safe: a run replaces only an earlier file of the kind that
 * it writes, and never one that it also reads or writes under another flag. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

typedef enum {
    RN_FILE_READ,
    RN_FILE_RESULT,
    RN_FILE_TRACE,
    RN_FILE_WEIGHTS,
    RN_FILE_NOISE, /* weights that are random, or were trained on noise */
    RN_FILE_CHECKPOINT,
    RN_FILE_LOGITS,
    RN_FILE_PREDICTIONS
} rn_file_kind;

/* How the JSON of `infer` starts. It may be too large to parse, so this is what it is known by. */
#define RN_PREDICTIONS_START "{\n  \"rn50\": \"infer\""

typedef struct {
    const char *flag;  /* that named it */
    const char *path;  /* NULL if the flag was not given */
    rn_file_kind kind; /* of what the run writes there; RN_FILE_READ if it only reads the file */
} rn_file;

/* Fails unless each file that is to be written can be, with nothing lost. Call it before the work. Two flags may name
 * one file only if they have the same kind. */
rs_status rn_files_check(const rn_file *files, size_t count, rs_error *err);

/* Devices, pipes and our own streams are written to, and not replaced. */
bool rn_file_is_stream(const char *path);
