/* The data branch as a set of files that only grows. A file's name is unique, so two writers never conflict: the loser
 * of a race adds its file again on top of the winner's commit. */
#pragma once

#include "base/json.h"
#include "reporter/history/place.h"

/* Adds one file, creating the branch if need be. Never forces a push, and refuses a branch that holds anything else. */
rs_status rs_branch_add(const rs_history_place *place, const char *path, const rs_text *content, const char *message,
                        rs_error *err);

/* An object from the path of each file to its blob's id, over the local branch and its remote copies. Fetches first if
 * `place` has a remote. Empty where there is no such branch. */
rs_status rs_branch_list(json_t **files, const rs_history_place *place, rs_error *err);

/* Calls `visit` with the content of each of `blobs`, in order. */
typedef rs_status rs_blob_visitor(void *context, size_t index, const char *content, rs_error *err);
rs_status rs_branch_read(const char *const *blobs, size_t count, rs_blob_visitor *visit, void *context, rs_error *err);
