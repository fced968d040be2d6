#include "reporter/trace/folder.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "tracer/format.h"

static int is_trace(const struct dirent *entry) { return rs_ends_with(entry->d_name, RS_TRACE_SUFFIX); }

static rs_status load_process(rs_trace *trace, const char *folder, const char *name, rs_error *err) {
    const size_t max_bytes = 2 * (size_t)RS_TRACE_FILE_BYTES;
    char *older_path = NULL, *older = NULL, *newer = NULL;
    size_t size;
    rs_path path;
    rs_status status;
    RS_CHECK(rs_path_join(&path, folder, name, err));
    RS_CHECK(rs_string_format(&older_path, err, "%s" RS_TRACE_OLDER_SUFFIX, path.text));
    if (access(older_path, F_OK) == 0) RS_CHECK(rs_file_read(&older, &size, older_path, max_bytes, err));
    RS_CHECK(rs_file_read(&newer, &size, path.text, max_bytes, err));
    RS_CHECK(rs_trace_add_process(trace, older, newer, err));
done:
    free(older_path);
    free(older);
    free(newer);
    return status;
}

rs_status rs_trace_load(rs_trace *trace, const char *folder, rs_error *err) {
    struct dirent **entries;
    int count = scandir(folder, &entries, is_trace, alphasort);
    if (count < 0) return rs_fail(err, RS_IO, "cannot read %s: %s", folder, strerror(errno));
    rs_status status = RS_OK;
    for (int i = 0; i < count; i++) {
        if (status == RS_OK) status = load_process(trace, folder, entries[i]->d_name, err);
        free(entries[i]);
    }
    free(entries);
    return status;
}
