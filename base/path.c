#include "base/path.h"

#include <errno.h>
#include <fts.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/process.h"

rs_status rs_path_join(rs_path *out, const char *folder, const char *name, rs_error *err) {
    size_t length = strlen(folder);
    const char *slash = length && folder[length - 1] == '/' ? "" : "/";
    if (snprintf(out->text, sizeof out->text, "%s%s%s", folder, slash, name) < (int)sizeof out->text) return RS_OK;
    return rs_fail(err, RS_INVALID, "%.200s...: the path is too long", folder);
}

const char *rs_path_inside(const char *path, const char *folder) {
    size_t length = folder ? strlen(folder) : 0;
    return folder && !strncmp(path, folder, length) && path[length] == '/' ? path + length + 1 : NULL;
}

rs_status rs_path_in_cache(rs_path *out, const char *name, rs_error *err) {
    const char *cache = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    if (cache && *cache) return rs_path_join(out, cache, name, err);
    if (!home || !*home) return rs_fail(err, RS_INVALID, "there is no folder for caches; set HOME or XDG_CACHE_HOME");
    rs_path usual;
    RS_TRY(rs_path_join(&usual, home, ".cache", err));
    return rs_path_join(out, usual.text, name, err);
}

rs_status rs_path_of_tuning_cache(rs_path *out, rs_error *err) {
    const char *named = getenv("RN50_CACHE");
    if (!named || !*named) return rs_path_in_cache(out, "rn50", err);
    if (snprintf(out->text, sizeof out->text, "%s", named) < (int)sizeof out->text) return RS_OK;
    return rs_fail(err, RS_INVALID, "%.200s...: the path is too long", named);
}

rs_status rs_path_of_program(rs_path *out, rs_error *err) {
    if (realpath("/proc/self/exe", out->text)) return RS_OK;
    return rs_fail(err, RS_IO, "cannot find this program's own file: %s", strerror(errno));
}

rs_status rs_path_from_program(rs_path *out, const char *folder, const char *name, rs_error *err) {
    rs_path program, parent;
    RS_TRY(rs_path_of_program(&program, err));
    *strrchr(program.text, '/') = '\0';
    RS_TRY(rs_path_join(&parent, program.text, folder, err));
    return rs_path_join(out, parent.text, name, err);
}

rs_status rs_path_make_scratch(rs_path *out, rs_error *err) {
    const char *parent = getenv("TMPDIR");
    if (!parent || !*parent) parent = "/tmp";
    rs_path pattern;
    RS_TRY(rs_path_join(&pattern, parent, "relspeed-XXXXXX", err));
    if (mkdtemp(pattern.text) && realpath(pattern.text, out->text)) return RS_OK;
    out->text[0] = '\0';
    return rs_fail(err, RS_IO, "%s: cannot create a temporary folder here: %s; set TMPDIR", parent, strerror(errno));
}

rs_status rs_path_copy(const char *to, const char *from, rs_error *err) {
    const char *argv[] = {"cp", "-RLp", "--", from, to, NULL};
    rs_process_result result;
    RS_TRY(rs_process_run(&result, &(rs_process_spec){.argv = argv}, err));
    free(result.output);
    if (rs_process_check(&result, err) == RS_OK) return RS_OK;
    return rs_fail(err, RS_IO, "%s: cannot copy it: cp %s", from, err->message);
}

rs_status rs_path_remove(const char *path, rs_error *err) {
    char *const roots[] = {(char *)path, NULL};
    FTS *walk = fts_open(roots, FTS_PHYSICAL | FTS_NOCHDIR | FTS_XDEV, NULL);
    if (!walk) return rs_fail(err, RS_IO, "%s: cannot remove it: %s", path, strerror(errno));
    rs_status status = RS_OK;
    for (const FTSENT *entry; (entry = fts_read(walk));) {
        if (entry->fts_info == FTS_D)
            chmod(entry->fts_path, S_IRWXU); /* some tools leave their folders read-only */
        else if (remove(entry->fts_path) != 0 && errno != ENOENT && status == RS_OK)
            status = rs_fail(err, RS_IO, "%s: cannot remove it: %s", entry->fts_path, strerror(errno));
    }
    fts_close(walk);
    return status;
}
