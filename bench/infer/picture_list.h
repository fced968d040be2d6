/* The pictures that files, folders and lists stand for, each perhaps with its true class. */
#pragma once

#include "bench/infer/classes.h"

enum { RN_NO_LABEL = -1 };

typedef struct {
    char *path;
    int label;
} rn_listed_picture;

/* Starts zeroed. */
typedef struct {
    rn_listed_picture *items;
    size_t count;
} rn_picture_list;

/* A folder gives all pictures under it that are not hidden, in the order of their names, and says on stderr what its
 * subfolders were taken for. Any other path is taken for a picture, whether or not it can be read. */
rs_status rn_picture_list_add(rn_picture_list *list, const char *path, const rn_classes *classes, rs_error *err);

/* From a text file with a path on each line, and perhaps the number of its class after that. */
rs_status rn_picture_list_read(rn_picture_list *list, const char *file, const rn_classes *classes, rs_error *err);

void rn_picture_list_free(rn_picture_list *list);
