#include "reporter/git/ownership.h"

#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "reporter/git/git.h"

static void include(rs_text *config, const char *folder, const char *name) {
    rs_text_addf(config, "[include]\n\tpath = \"%s%s\"\n", folder, name);
}

/* Before 2.38, git takes safe.directory from no `-c` and no GIT_CONFIG_COUNT, so this needs a file. */
rs_status rs_git_trust_checkout(rs_scratch *scratch, rs_error *err) {
    rs_error refusal;
    if (rs_git(NULL, NULL, RS_GIT_ARGS("rev-parse", "--git-dir"), &refusal) == RS_OK ||
        !strstr(refusal.message, "safe.directory"))
        return RS_OK;
    rs_path path;
    RS_TRY(rs_scratch_open(scratch, err));
    RS_TRY(rs_path_join(&path, scratch->path.text, "gitconfig", err));
    rs_text config = {0};
    const char *named = getenv("GIT_CONFIG_GLOBAL"), *xdg = getenv("XDG_CONFIG_HOME"), *home = getenv("HOME");
    if (named) include(&config, named, "");
    if (!named && (xdg || home)) include(&config, xdg ? xdg : home, xdg ? "/git/config" : "/.config/git/config");
    if (!named && home) include(&config, home, "/.gitconfig");
    rs_text_add(&config, "[safe]\n\tdirectory = *\n");
    rs_status status = config.failed ? rs_fail_memory(err) : rs_file_write(path.text, config.data, config.size, err);
    rs_text_free(&config);
    RS_TRY(status);
    return setenv("GIT_CONFIG_GLOBAL", path.text, 1) == 0 ? RS_OK : rs_fail_memory(err);
}
