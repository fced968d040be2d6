/* A model's classes: their names, and which of them the subfolders of a labelled folder stand for. */
#pragma once

#include "model/io/pretrained.h"

typedef struct {
    int count;
    const char **names; /* NULL where the classes are only numbers */
    char *text;         /* private */
} rn_classes;

/* Takes the names from the file `labels`, one a line; or if that is NULL, from the config, which must outlive them.
 * Free `classes`, which starts zeroed, whether or not this succeeds. */
rs_status rn_classes_load(rn_classes *classes, int count, const char *labels, const rn_pretrained *pretrained,
                          rs_error *err);
void rn_classes_free(rn_classes *classes);

/* Fills `labels` with the class of each of `count` subfolders, which are sorted, and `*rule` with words for how it was
 * told. Fails, saying why, if they do not stand for classes. */
rs_status rn_classes_of_folders(int *labels, const char **rule, const char *const *folders, int count,
                                const rn_classes *classes, rs_error *err);
