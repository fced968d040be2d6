#include "reporter/init/search.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "reporter/git/git.h"

#define NOT_IN(folder) ":(exclude,glob,icase)**/" folder "/**"

bool rs_is_present(const char *path) { return access(path, F_OK) == 0; }

char *rs_files_with(const char *expression, const char *files) {
    char *listing, *path;
    if (rs_git(&listing, NULL,
               RS_GIT_ARGS("-c", "core.quotePath=false", "grep", "--untracked", "-IlEe", expression, "--", files,
                           NOT_IN("*third*party"), NOT_IN("3rd*party"), NOT_IN("vendor"), NOT_IN("extern*"),
                           NOT_IN("*deps"), NOT_IN("*-packages"), NOT_IN("node_modules")),
               &(rs_error){0}) != RS_OK)
        return NULL;
    rs_text usable = {0};
    for (char *cursor = listing; (path = rs_next_line(&cursor));)
        if (!strchr("-\"", *path)) rs_text_addf(&usable, "%s%s", usable.size ? "\n" : "", path);
    free(listing);
    return usable.data;
}

bool rs_any_file_has(const char *expression, const char *files) {
    char *found = rs_files_with(expression, files);
    bool any = found;
    free(found);
    return any;
}
