#include "reporter/git/worktree.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/random.h"
#include "base/text.h"
#include "reporter/git/checkout.h"
#include "reporter/git/git.h"

/* A slot is a folder "worktree-KEY-COPY" that holds "tree" and, once that is built, the id of its content in "built".
 * Whoever uses or removes a slot holds a lock on the folder. */
#define SLOT_PREFIX "worktree-"
enum { KEPT_SLOTS = 8, MAX_COPIES = 100 };

/* -1 if another holds it, or removed it while we were opening it. */
static int lock_folder(const char *path) {
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0) return -1;
    struct stat held, named;
    if (flock(fd, LOCK_EX | LOCK_NB) == 0 && fstat(fd, &held) == 0 && stat(path, &named) == 0 &&
        held.st_ino == named.st_ino)
        return fd;
    close(fd);
    return -1;
}

static int is_slot(const struct dirent *entry) { return rs_after(entry->d_name, SLOT_PREFIX) != NULL; }

static double last_used_s(const char *folder, const char *name) {
    rs_path path;
    rs_error ignored;
    struct stat info;
    if (rs_path_join(&path, folder, name, &ignored) != RS_OK || stat(path.text, &info) != 0) return 0;
    return (double)info.st_mtim.tv_sec + 1e-9 * (double)info.st_mtim.tv_nsec;
}

static int newest_first(const void *a, const void *b, void *folder) {
    double first = last_used_s(folder, (*(struct dirent *const *)a)->d_name);
    double second = last_used_s(folder, (*(struct dirent *const *)b)->d_name);
    return (first < second) - (first > second);
}

static void remove_old_slots(char *folder) {
    struct dirent **entries;
    int count = scandir(folder, &entries, is_slot, NULL);
    if (count < 0) return;
    qsort_r(entries, (size_t)count, sizeof(struct dirent *), newest_first, folder);
    for (int i = 0; i < count; i++) {
        rs_path path;
        rs_error ignored;
        bool old = i >= KEPT_SLOTS && rs_path_join(&path, folder, entries[i]->d_name, &ignored) == RS_OK;
        int lock = old ? lock_folder(path.text) : -1;
        if (lock >= 0) {
            unlinkat(lock, "built", 0);
            rs_path_remove(path.text, &ignored);
            close(lock);
        }
        free(entries[i]);
    }
    free(entries);
}

static rs_status take_slot(rs_worktree *worktree, const char *work_dir, const char *key, rs_error *err) {
    rs_path folder, ignore_file;
    RS_TRY(rs_path_join(&folder, work_dir, "worktrees", err));
    RS_TRY(rs_path_join(&ignore_file, folder.text, ".gitignore", err));
    RS_TRY(rs_make_folders(folder.text, err));
    RS_TRY(rs_file_write(ignore_file.text, "*\n", 2, err)); /* in case that it lies inside the checkout */
    for (int copy = 0; copy < MAX_COPIES; copy++) {
        char *slot = NULL;
        RS_TRY(rs_string_format(&slot, err, "%s/" SLOT_PREFIX "%016" PRIx64 "-%02d", folder.text, rs_hash_text(key),
                                copy));
        mkdir(slot, 0777);
        worktree->lock = lock_folder(slot);
        if (worktree->lock >= 0) {
            worktree->slot = slot;
            futimens(worktree->lock, NULL);
            remove_old_slots(folder.text);
            return RS_OK;
        }
        free(slot);
    }
    return rs_fail(err, RS_IO, "%s: cannot lock a worktree here (%s); try another --work-dir", folder.text,
                   strerror(errno));
}

const char *rs_worktree_content(const rs_worktree *worktree) {
    return worktree->changes ? worktree->changes : worktree->commit;
}

static bool stamp_matches(const char *path, const char *expected) {
    char *stamp;
    size_t size;
    rs_error ignored;
    if (rs_file_read(&stamp, &size, path, 256, &ignored) != RS_OK) return false;
    bool matches = !strcmp(stamp, expected);
    free(stamp);
    return matches;
}

/* The slot itself stays, since it is the lock. */
static rs_status empty_slot(const char *slot, rs_error *err) {
    DIR *listing = opendir(slot);
    if (!listing) return rs_fail(err, RS_IO, "%s: cannot list it: %s", slot, strerror(errno));
    rs_status status = RS_OK;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        rs_path path;
        if (entry->d_name[0] == '.') continue;
        RS_CHECK(rs_path_join(&path, slot, entry->d_name, err));
        RS_CHECK(rs_path_remove(path.text, err));
    }
done:
    closedir(listing);
    return status;
}

rs_status rs_worktree_fill(rs_worktree *worktree, bool fresh, const rs_remote *remote, rs_error *err) {
    rs_path stamp;
    RS_TRY(rs_path_join(&stamp, worktree->slot, "built", err));
    worktree->built = !fresh && stamp_matches(stamp.text, rs_worktree_content(worktree));
    if (worktree->built) return RS_OK;
    unlink(stamp.text);
    if (fresh || !worktree->changes) RS_TRY(empty_slot(worktree->slot, err));
    RS_TRY(rs_git_check_out(worktree->tree, worktree->checkout, worktree->commit, rs_worktree_content(worktree), remote,
                            err));
    if (access(worktree->folder, F_OK) == 0) return RS_OK;
    return rs_fail(err, RS_INVALID, "%.12s has no folder %s; run from the top of the repository", worktree->commit,
                   worktree->prefix);
}

rs_status rs_worktree_open(rs_worktree *worktree, const rs_worktree_spec *spec, rs_error *err) {
    *worktree = (rs_worktree){0};
    RS_TRY(rs_git(&worktree->checkout, NULL, RS_GIT_ARGS("rev-parse", "--show-toplevel"), err));
    RS_TRY(rs_git(&worktree->prefix, NULL, RS_GIT_ARGS("rev-parse", "--show-prefix"), err));
    RS_TRY(rs_git_resolve(&worktree->commit, NULL, spec->commit ? spec->commit : "HEAD", err));
    if (!spec->commit) RS_TRY(rs_git_snapshot(&worktree->changes, worktree->checkout, spec->scratch, err));
    char *key = NULL;
    RS_TRY(rs_string_format(&key, err, "%s\n%s\n%s\n%s", worktree->checkout, worktree->prefix,
                            worktree->changes ? "" : worktree->commit, spec->recipe));
    rs_status status = take_slot(worktree, spec->work_dir, key, err);
    free(key);
    RS_TRY(status);
    RS_TRY(rs_string_format(&worktree->tree, err, "%s/tree", worktree->slot));
    return rs_string_format(&worktree->folder, err, "%s/%s", worktree->tree, worktree->prefix);
}

rs_status rs_worktree_mark_built(const rs_worktree *worktree, rs_error *err) {
    rs_path stamp;
    RS_TRY(rs_path_join(&stamp, worktree->slot, "built", err));
    return rs_file_write(stamp.text, rs_worktree_content(worktree), strlen(rs_worktree_content(worktree)), err);
}

void rs_worktree_age_files(const rs_worktree *worktree, const json_t *names) {
    rs_error ignored;
    for (size_t i = 0; i < json_array_size(names); i++) {
        rs_path path;
        struct stat info;
        if (rs_path_join(&path, worktree->tree, json_string_value(json_array_get(names, i)), &ignored) != RS_OK ||
            lstat(path.text, &info) != 0)
            continue;
        info.st_mtim.tv_sec -= 2;
        utimensat(AT_FDCWD, path.text, (const struct timespec[]){info.st_atim, info.st_mtim}, AT_SYMLINK_NOFOLLOW);
    }
    rs_git_context in_tree = {.folder = worktree->tree, .environment = RS_GIT_ARGS(RS_GIT_OWN_REPOSITORY)};
    rs_git(NULL, &in_tree, RS_GIT_ARGS("update-index", "-q", "--refresh"), &ignored);
}

void rs_worktree_close(rs_worktree *worktree) {
    if (worktree->slot) close(worktree->lock);
    free(worktree->slot);
    free(worktree->checkout);
    free(worktree->prefix);
    free(worktree->tree);
    free(worktree->folder);
    free(worktree->commit);
    free(worktree->changes);
    *worktree = (rs_worktree){0};
}
