#include "reporter/history/branch.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/interrupt.h"
#include "base/random.h"
#include "reporter/git/git.h"

#define MARKER_PATH ".relspeed-history"
#define MARKER_CONTENT "1\n"

enum {
    MAX_ATTEMPTS = 60,
    MAX_ATTEMPTS_IN_VAIN = 4, /* in a row, while nobody else wrote either: the cause is then no race */
    BATCH_BYTES = 16 << 20,   /* of the records that are read at once */
    MAX_REF_BYTES = 512,
};

typedef struct {
    const rs_history_place *place;
    char local[MAX_REF_BYTES];   /* the branch, here and on the remote */
    char fetched[MAX_REF_BYTES]; /* our copy of the remote's */
} branch;

static rs_status open_branch(branch *b, const rs_history_place *place, rs_error *err) {
    b->place = place;
    snprintf(b->local, sizeof b->local, "refs/heads/%s", place->branch);
    int size = snprintf(b->fetched, sizeof b->fetched, "refs/relspeed/%s", place->branch);
    if (size >= MAX_REF_BYTES || rs_git(NULL, NULL, RS_GIT_ARGS("check-ref-format", b->local), err) == RS_INVALID)
        return rs_fail(err, RS_INVALID, "--history-branch \"%.100s\" is no name for a branch", place->branch);
    return RS_OK;
}

/* Sets `*tip` to "" where the branch does not exist yet. */
static rs_status find_tip(char **tip, const branch *b, rs_error *err) {
    const char *remote = b->place->remote;
    if (!remote) RS_TRY(rs_git(tip, NULL, RS_GIT_ARGS("for-each-ref", "--format=%(objectname)", b->local), err));
    if (remote) RS_TRY(rs_remote_git(tip, &b->place->access, RS_GIT_ARGS("ls-remote", "--", remote, b->local), err));
    (*tip)[strcspn(*tip, "\t\n")] = '\0';
    return RS_OK;
}

static rs_status fetch(const branch *b, rs_error *err) {
    char refspec[2 * MAX_REF_BYTES + 2];
    snprintf(refspec, sizeof refspec, "+%s:%s", b->local, b->fetched);
    return rs_remote_git(NULL, &b->place->access,
                         RS_GIT_ARGS("fetch", "--quiet", "--no-tags", "--no-write-fetch-head",
                                     "--no-recurse-submodules", "--refmap=", "--", b->place->remote, refspec),
                         err);
}

/* RS_UNSUPPORTED, since trying again cannot help. */
static rs_status check_marker(const branch *b, const char *tip, rs_error *err) {
    char name[MAX_REF_BYTES], *version = NULL;
    snprintf(name, sizeof name, "%s:" MARKER_PATH, tip);
    rs_status status = rs_git(&version, NULL, RS_GIT_ARGS("cat-file", "blob", name), err);
    if (status == RS_INVALID)
        status = rs_fail(err, RS_UNSUPPORTED, "the branch %s is not a history; choose another --history-branch",
                         b->place->branch);
    if (status == RS_OK && strcmp(version, "1") != 0)
        status =
            rs_fail(err, RS_UNSUPPORTED, "the history on %s has a newer layout; upgrade relspeed", b->place->branch);
    free(version);
    return status;
}

static rs_status stage(const rs_git_context *indexed, const char *path, const char *content, rs_error *err) {
    char *blob;
    rs_git_context fed = {.input = content, .input_size = strlen(content)};
    RS_TRY(rs_git(&blob, &fed, RS_GIT_ARGS("hash-object", "-w", "--stdin"), err));
    rs_status status = rs_git(
        NULL, indexed,
        RS_GIT_ARGS("-c", "core.splitIndex=false", "update-index", "--add", "--cacheinfo", "100644", blob, path), err);
    free(blob);
    return status;
}

typedef struct {
    const char *path, *content, *message;
    rs_git_context indexed; /* runs git on a private index */
    char *tip;              /* as the last attempt found it */
} addition;

static rs_status make_commit(char **commit, const addition *a, rs_error *err) {
    bool first = !*a->tip;
    RS_TRY(rs_git(NULL, &a->indexed,
                  RS_GIT_ARGS("-c", "core.splitIndex=false", "read-tree", first ? "--empty" : a->tip), err));
    if (first) RS_TRY(stage(&a->indexed, MARKER_PATH, MARKER_CONTENT, err));
    RS_TRY(stage(&a->indexed, a->path, a->content, err));
    char *tree;
    RS_TRY(rs_git(&tree, &a->indexed, RS_GIT_ARGS("write-tree"), err));
    rs_status status =
        rs_git(commit, &a->indexed,
               RS_GIT_ARGS("commit-tree", "--no-gpg-sign", "-m", a->message, tree, first ? NULL : "-p", a->tip), err);
    free(tree);
    return status;
}

/* Both ways fail if the branch has moved since `tip`. */
static rs_status publish(const branch *b, const char *commit, const char *tip, rs_error *err) {
    if (!b->place->remote) return rs_git(NULL, NULL, RS_GIT_ARGS("update-ref", b->local, commit, tip), err);
    char refspec[2 * MAX_REF_BYTES];
    snprintf(refspec, sizeof refspec, "%s:%s", commit, b->local);
    RS_TRY(rs_remote_git(NULL, &b->place->access,
                         RS_GIT_ARGS("push", "--quiet", "--no-verify", "--no-follow-tags", "--recurse-submodules=no",
                                     "--", b->place->remote, refspec),
                         err));
    rs_git(NULL, NULL, RS_GIT_ARGS("update-ref", b->fetched, commit), &(rs_error){0}); /* only saves a fetch */
    return RS_OK;
}

static rs_status attempt(bool *moved, const branch *b, addition *a, rs_error *err) {
    char *tip, *commit;
    *moved = false;
    RS_TRY(find_tip(&tip, b, err));
    *moved = a->tip && strcmp(a->tip, tip) != 0;
    free(a->tip);
    a->tip = tip;
    if (*tip && b->place->remote) RS_TRY(fetch(b, err));
    if (*tip) RS_TRY(check_marker(b, tip, err));
    RS_TRY(make_commit(&commit, a, err));
    rs_status status = publish(b, commit, tip, err);
    free(commit);
    return status;
}

static rs_status add_with_retries(const branch *b, addition *a, rs_error *err) {
    rs_random jitter = {rs_hash_text(a->path)};
    for (int attempts = 1, in_vain = 0;; attempts++) {
        bool moved;
        rs_status status = attempt(&moved, b, a, err);
        in_vain = moved ? 0 : in_vain + 1;
        if (status != RS_INVALID || attempts == MAX_ATTEMPTS || in_vain == MAX_ATTEMPTS_IN_VAIN) return status;
        rs_sleep_s(fmin(0.1 * (1 << (attempts < 5 ? attempts : 5)), 3) * rs_random_uniform(&jitter));
        RS_TRY(rs_interrupt_check(err));
    }
}

rs_status rs_branch_add(const rs_history_place *place, const char *path, const rs_text *content, const char *message,
                        rs_error *err) {
    if (content->failed) return rs_fail_memory(err);
    branch b;
    char *folder, *setting = NULL;
    RS_TRY(open_branch(&b, place, err));
    RS_TRY(rs_git(&folder, NULL, RS_GIT_ARGS("rev-parse", "--absolute-git-dir"), err));
    rs_status status = rs_string_format(&setting, err, "GIT_INDEX_FILE=%s/relspeed-index-%016llx", folder,
                                        (unsigned long long)rs_hash_text(path));
    if (status == RS_OK) {
        /* A CI job seldom has an identity of its own. */
        addition a = {path, content->data, message,
                      .indexed.environment =
                          RS_GIT_ARGS(setting, "GIT_AUTHOR_NAME=relspeed", "GIT_AUTHOR_EMAIL=relspeed@localhost",
                                      "GIT_COMMITTER_NAME=relspeed", "GIT_COMMITTER_EMAIL=relspeed@localhost")};
        status = add_with_retries(&b, &a, err);
        unlink(strchr(setting, '=') + 1);
        free(a.tip);
    }
    free(setting);
    free(folder);
    return status;
}

/* Reads lines of "100644 blob ID\tPATH". */
static rs_status list_tree(json_t **files, const char *tip, rs_error *err) {
    char *listing;
    RS_TRY(rs_git(&listing, NULL, RS_GIT_ARGS("ls-tree", "-r", "--full-tree", tip), err));
    rs_status status = RS_OK;
    for (char *cursor = listing, *path; status == RS_OK && (path = rs_next_line(&cursor));) {
        const char *blob = rs_after(strsep(&path, "\t"), "100644 blob ");
        if (blob && path) status = rs_json_put(files, path, json_string(blob), err);
    }
    free(listing);
    return status;
}

rs_status rs_branch_list(json_t **files, const rs_history_place *place, rs_error *err) {
    branch b;
    char *tip = NULL, *tips = NULL, tracking[MAX_REF_BYTES + 8];
    rs_status status;
    *files = NULL;
    RS_CHECK(open_branch(&b, place, err));
    if (place->remote) RS_CHECK(find_tip(&tip, &b, err));
    if (tip && *tip) RS_CHECK(fetch(&b, err));
    snprintf(tracking, sizeof tracking, "refs/remotes/*/%s", place->branch);
    RS_CHECK(
        rs_git(&tips, NULL, RS_GIT_ARGS("for-each-ref", "--format=%(objectname)", b.local, b.fetched, tracking), err));
    for (char *cursor = tips, *line; (line = rs_next_line(&cursor));) {
        RS_CHECK(check_marker(&b, line, err));
        RS_CHECK(list_tree(files, line, err));
    }
done:
    free(tip);
    free(tips);
    return status;
}

/* Reads "ID blob SIZE\nCONTENT\n" for each. */
static rs_status visit_batch(char *output, size_t first, size_t end, rs_blob_visitor *visit, void *context,
                             rs_error *err) {
    const char *limit = output + strlen(output);
    for (size_t i = first; i < end; i++) {
        const char *header = rs_next_line(&output), *kind = header ? strstr(header, " blob ") : NULL;
        size_t size = kind ? strtoull(kind + strlen(" blob "), NULL, 10) : 0;
        if (!kind || !output || size > (size_t)(limit - output))
            return rs_fail(err, RS_INVALID, "the history holds a file that is missing or is not text");
        output[size] = '\0';
        RS_TRY(visit(context, i, output, err));
        output += size + (output + size < limit);
    }
    return RS_OK;
}

/* Gives the ids of `blobs` to `git cat-file`. The caller frees `*output`. */
static rs_status ask_git(char **output, const char *question, const char *const *blobs, size_t count, rs_error *err) {
    rs_text request = {0};
    for (size_t i = 0; i < count; i++) rs_text_addf(&request, "%s\n", blobs[i]);
    rs_git_context fed = {.input = request.data, .input_size = request.size};
    rs_status status =
        request.failed ? rs_fail_memory(err) : rs_git(output, &fed, RS_GIT_ARGS("cat-file", question, "--buffer"), err);
    rs_text_free(&request);
    return status;
}

rs_status rs_branch_read(const char *const *blobs, size_t count, rs_blob_visitor *visit, void *context, rs_error *err) {
    char *sizes;
    RS_TRY(ask_git(&sizes, "--batch-check=%(objectsize)", blobs, count, err));
    char *cursor = sizes;
    rs_status status = RS_OK;
    for (size_t first = 0, end = 0; first < count && status == RS_OK; first = end) {
        for (size_t bytes = 0; end < count && bytes < BATCH_BYTES; end++) {
            const char *size = rs_next_line(&cursor);
            bytes += size ? strtoull(size, NULL, 10) : 0;
        }
        char *output = NULL;
        status = ask_git(&output, "--batch", blobs + first, end - first, err);
        if (status == RS_OK) status = visit_batch(output, first, end, visit, context, err);
        free(output);
    }
    free(sizes);
    return status;
}
