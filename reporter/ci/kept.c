#include "reporter/ci/kept.h"

#include <dirent.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"
#include "base/progress.h"
#include "base/random.h"

/* A name is "pull-HASH-COMMIT-HASH.json", of the pull request and of the config. With the commit's id in the name, no
 * commit can hold a file that passes for its own. */
enum { PULL_BYTES = sizeof "pull-0123456789abcdef" - 1, KEPT_S = 14 * 24 * 3600 };

static uint64_t hash_of(rs_text *text) {
    uint64_t hash = rs_hash_text(rs_text_view(text));
    rs_text_free(text);
    return hash;
}

rs_path rs_kept_path(const rs_kept_key *key) {
    rs_path cache, usual, path = {0};
    rs_error ignored;
    if (!key->pull) return path;
    if (!key->folder && !key->work_dir && rs_path_in_cache(&cache, "relspeed", &ignored) != RS_OK) return path;
    if (!key->folder &&
        rs_path_join(&usual, key->work_dir ? key->work_dir : cache.text, "comparisons", &ignored) != RS_OK)
        return path;
    rs_text pull = {0}, config = {0};
    rs_text_addf(&pull, "%s\n%s\n%ld", key->repo ? key->repo : "", key->suite ? key->suite : "", key->pull);
    if (key->config) rs_json_write_line(&config, key->config);
    char name[192];
    snprintf(name, sizeof name, "pull-%016" PRIx64 "-%s-%016" PRIx64 ".json", hash_of(&pull), key->sha,
             hash_of(&config));
    if (rs_path_join(&path, key->folder ? key->folder : usual.text, name, &ignored) != RS_OK) path.text[0] = '\0';
    return path;
}

static void remove_outdated(const char *folder, const char *name) {
    DIR *listing = opendir(folder);
    if (!listing) return;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        struct stat info;
        if (fnmatch("pull-*-*-*.json", entry->d_name, 0) != 0 || fstatat(dirfd(listing), entry->d_name, &info, 0) != 0)
            continue;
        if (!strncmp(entry->d_name, name, PULL_BYTES) || time(NULL) - info.st_mtime > KEPT_S)
            unlinkat(dirfd(listing), entry->d_name, 0);
    }
    closedir(listing);
}

void rs_kept_save(const rs_path *path, const rs_comparison *comparison) {
    if (!path->text[0]) return;
    rs_path folder = *path;
    char *slash = strrchr(folder.text, '/');
    *slash = '\0';
    remove_outdated(folder.text, slash + 1);
    rs_error err;
    if (comparison &&
        (rs_make_folders(folder.text, &err) != RS_OK || rs_comparison_save(comparison, path->text, &err) != RS_OK))
        rs_note("relspeed: the comparison is not kept for the label's job: %s", err.message);
}
