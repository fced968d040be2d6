#include "base/scratch.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdbool.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/progress.h"

/* Made once the folder is locked. A folder without it is still being set up, or is none of ours. */
#define MARKER ".relspeed-scratch"

static int open_folder(const char *path) { return open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC); }

/* A lock ends with its process, so a marked folder that can be locked has lost its job. */
static void remove_if_abandoned(const char *path) {
    int folder = open_folder(path);
    if (folder < 0) return;
    struct stat info;
    bool ours = fstat(folder, &info) == 0 && info.st_uid == geteuid() && faccessat(folder, MARKER, F_OK, 0) == 0;
    if (ours && flock(folder, LOCK_EX | LOCK_NB) == 0) rs_path_remove(path, &(rs_error){0});
    close(folder);
}

static void sweep_beside(const rs_path *own) {
    rs_path parent, sibling;
    rs_error ignored;
    DIR *listing = rs_path_join(&parent, own->text, "..", &ignored) == RS_OK ? opendir(parent.text) : NULL;
    if (!listing) return;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        if (fnmatch("relspeed-??????", entry->d_name, 0) != 0) continue;
        if (rs_path_join(&sibling, parent.text, entry->d_name, &ignored) == RS_OK) remove_if_abandoned(sibling.text);
    }
    closedir(listing);
}

rs_status rs_scratch_open(rs_scratch *scratch, rs_error *err) {
    RS_TRY(rs_path_make_scratch(&scratch->path, err));
    sweep_beside(&scratch->path);
    scratch->lock = open_folder(scratch->path.text);
    if (scratch->lock >= 0 && flock(scratch->lock, LOCK_EX) == 0) mknodat(scratch->lock, MARKER, S_IFREG | 0600, 0);
    return RS_OK;
}

void rs_scratch_close(rs_scratch *scratch) {
    if (!scratch->path.text[0]) return;
    rs_error left;
    if (rs_path_remove(scratch->path.text, &left) != RS_OK) rs_note("%s", left.message);
    if (scratch->lock >= 0) close(scratch->lock);
    scratch->path.text[0] = '\0';
}
