#include "reporter/git/lfs.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/path.h"
#include "base/progress.h"

#define LIST_LFS_FILES RS_GIT_ARGS("-c", "core.quotePath=false", "ls-files", "--", ":(attr:filter=lfs)")

enum { FETCH_TIMEOUT_S = 2 * 3600 };

typedef enum { ABSENT, POINTER, CONTENT } file_state;

static file_state state_of(const char *folder, const char *name) {
    rs_path path;
    char start[sizeof RS_LFS_POINTER_START] = {0};
    FILE *file = rs_path_join(&path, folder, name, &(rs_error){0}) == RS_OK ? fopen(path.text, "re") : NULL;
    if (!file) return ABSENT;
    bool is_pointer = fread(start, 1, sizeof start - 1, file) > 0 && !strcmp(start, RS_LFS_POINTER_START);
    fclose(file);
    return is_pointer ? POINTER : CONTENT;
}

static bool has_any_content(const char *checkout) {
    char *listing, *name;
    rs_git_context git = {.folder = checkout, .environment = RS_GIT_ARGS(RS_GIT_OWN_REPOSITORY)};
    if (rs_git(&listing, &git, LIST_LFS_FILES, &(rs_error){0}) != RS_OK) return false;
    bool found = false;
    for (char *cursor = listing; !found && (name = rs_next_line(&cursor));)
        found = *name && state_of(checkout, name) == CONTENT;
    free(listing);
    return found;
}

/* git writes only files that are missing or changed, so the pointers go first. */
static rs_status fetch(const rs_git_context *tree, const rs_text *names, const rs_remote *remote, rs_error *err) {
    if (names->failed) return rs_fail_memory(err);
    for (const char *name = names->data; name < names->data + names->size; name += strlen(name) + 1) {
        rs_path path;
        RS_TRY(rs_path_join(&path, tree->folder, name, err));
        unlink(path.text);
    }
    if (!names->size) return RS_OK;
    rs_git_context git = {.folder = tree->folder,
                          .environment = RS_GIT_ARGS(RS_GIT_IN_FOLDER, "GIT_LFS_SKIP_SMUDGE"),
                          .input = names->data,
                          .input_size = names->size,
                          .timeout_s = FETCH_TIMEOUT_S};
    return rs_remote_git_in(NULL, remote, git,
                            RS_GIT_ARGS("-c", "filter.lfs.process=git-lfs filter-process", "-c",
                                        "filter.lfs.required=true", "checkout-index", "--force", "--index", "-z",
                                        "--stdin"),
                            err);
}

rs_status rs_lfs_fill(const rs_git_context *tree, const char *checkout, const rs_remote *remote, rs_error *err) {
    char *listing, *name;
    RS_TRY(rs_git(&listing, tree, LIST_LFS_FILES, err));
    rs_text wanted = {0}, unmatched = {0};
    for (char *cursor = listing; (name = rs_next_line(&cursor));) {
        file_state users = *name && state_of(tree->folder, name) == POINTER ? state_of(checkout, name) : POINTER;
        if (users != POINTER) rs_text_add_bytes(users == CONTENT ? &wanted : &unmatched, name, strlen(name) + 1);
    }
    rs_status status = fetch(tree, &wanted, remote, err);
    if (status != RS_OK) rs_error_prefix(err, "the files in Git LFS");
    /* The change has moved or deleted these, so the checkout cannot tell whether they are needed. */
    rs_error cause;
    if (status == RS_OK && unmatched.size && has_any_content(checkout) &&
        fetch(tree, &unmatched, remote, &cause) != RS_OK)
        rs_note("relspeed: going on without some files in Git LFS, as %s", cause.message);
    rs_text_free(&wanted);
    rs_text_free(&unmatched);
    free(listing);
    return status;
}
