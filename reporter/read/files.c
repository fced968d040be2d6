/* A side that is saved as many files: a folder with all that lies below it, or the matches of a pattern. */
#include <errno.h>
#include <fnmatch.h>
#include <fts.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/decode.h"
#include "reporter/read/read.h"
#include "reporter/read/readers.h"

typedef struct {
    rs_reader *reader;
    json_t *kinds_read; /* the set of the extensions of files that held a result */
    json_t *passed;     /* the path of each file that held none, to the reason */
} listing;

static const char *file_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static const char *extension(const char *path) {
    const char *dot = strrchr(file_name(path), '.');
    return dot ? dot : "";
}

/* Triton saves each benchmark as NAME.csv and NAME.png, and its name is in neither. */
static rs_status find_plot_name(char **name, const char *path, rs_error *err) {
    if (strcmp(extension(path), ".csv") != 0) return RS_OK;
    int size = (int)(extension(path) - path);
    RS_TRY(rs_string_format(name, err, "%.*s.png", size, path));
    if (access(*name, F_OK) != 0) return rs_string_set(name, NULL, err);
    return rs_string_format(name, err, "%.*s", (int)(extension(path) - file_name(path)), file_name(path));
}

static rs_status add_listed_file(listing *l, const char *path, rs_error *err) {
    char *text = NULL, *plot = NULL;
    rs_status status;
    RS_CHECK(find_plot_name(&plot, path, err));
    RS_CHECK(rs_load_text(&text, path, err));
    l->reader->title = plot;
    status = rs_reader_add_file(l->reader, text, err);
    l->reader->title = NULL;
    if (status != RS_OK) rs_error_prefix(err, "%s", path);
    if (status == RS_OK) status = rs_json_put(&l->kinds_read, extension(path), json_true(), err);
    if (status == RS_UNSUPPORTED) status = rs_json_put(&l->passed, path, rs_json_string(err->message), err);
done:
    free(plot);
    free(text);
    return status;
}

/* What Triton and LoadGen save beside their results. */
static bool is_by_product(const char *name) {
    static const char *const patterns[] = {
        "*.png", "*.svg", "*.pdf", "*.html", "mlperf_log_detail.txt", "mlperf_log_*.json"};
    for (size_t i = 0; i < RS_COUNT(patterns); i++)
        if (fnmatch(patterns[i], name, FNM_CASEFOLD) == 0) return true;
    return false;
}

static int by_name(const FTSENT **a, const FTSENT **b) { return strverscmp((*a)->fts_name, (*b)->fts_name); }

static rs_status add_trees(listing *l, char *const *roots, rs_error *err) {
    FTS *walk = fts_open(roots, FTS_LOGICAL | FTS_NOCHDIR, by_name);
    if (!walk) return rs_fail(err, RS_IO, "%s: cannot read it: %s", *roots, strerror(errno));
    rs_status status = RS_OK;
    for (FTSENT *entry; status == RS_OK && (entry = fts_read(walk));) {
        if (entry->fts_level > FTS_ROOTLEVEL && entry->fts_name[0] == '.')
            fts_set(walk, entry, FTS_SKIP);
        else if (entry->fts_errno)
            status = rs_fail(err, RS_IO, "%s: cannot read it: %s", entry->fts_path, strerror(entry->fts_errno));
        else if ((entry->fts_info == FTS_F || entry->fts_info == FTS_SLNONE) &&
                 !is_by_product(file_name(entry->fts_path)))
            status = add_listed_file(l, entry->fts_path, err);
    }
    fts_close(walk);
    return status;
}

/* A file without a result that is named like those with one is most likely a run that failed. */
static rs_status account_for_the_rest(const listing *l, const char *path, rs_error *err) {
    const char *file;
    json_t *reason;
    json_object_foreach(l->passed, file, reason) {
        if (!l->kinds_read) return rs_fail(err, RS_UNSUPPORTED, "%s", json_string_value(reason));
        if (json_object_get(l->kinds_read, extension(file)))
            return rs_fail(err, RS_INVALID,
                           "%s. If it is no run, name the runs by a pattern in quotes, like 'runs/run*'",
                           json_string_value(reason));
        RS_TRY(rs_result_note(&l->reader->found.result, err, "%.300s holds no result, and is left out", file));
    }
    return l->kinds_read ? RS_OK : rs_fail(err, RS_UNSUPPORTED, "%s: it holds no results", path);
}

static bool is_folder(const char *path) {
    struct stat info;
    return stat(path, &info) == 0 && S_ISDIR(info.st_mode);
}

/* A file's own name wins over what it would match. Release `matches` with globfree if this is true. */
static bool expand(glob_t *matches, const char *pattern) {
    if (!strpbrk(pattern, "*?[") || access(pattern, F_OK) == 0) return false;
    if (glob(pattern, 0, NULL, matches) == 0) return true;
    globfree(matches);
    return false;
}

bool rs_path_names_runs(const char *path) {
    glob_t matches;
    if (!expand(&matches, path)) return is_folder(path);
    bool has_program = false;
    for (char **match = matches.gl_pathv; *match; match++)
        has_program |= !*extension(*match) && !is_folder(*match) && access(*match, X_OK) == 0;
    globfree(&matches);
    return !has_program;
}

static rs_status add_runs(rs_reader *reader, const char *path, rs_error *err) {
    listing l = {.reader = reader};
    glob_t matches;
    bool is_pattern = expand(&matches, path);
    rs_status status = add_trees(&l, is_pattern ? matches.gl_pathv : (char *const[]){(char *)path, NULL}, err);
    if (status == RS_OK) status = account_for_the_rest(&l, path, err);
    if (is_pattern) globfree(&matches);
    json_decref(l.kinds_read);
    json_decref(l.passed);
    return status;
}

static rs_status add_one_file(rs_reader *reader, const char *path, rs_error *err) {
    char *text;
    RS_TRY(rs_load_text(&text, path, err));
    rs_status status = rs_reader_add_file(reader, text, err);
    free(text);
    if (status != RS_OK) rs_error_prefix(err, "%s", path);
    return status;
}

rs_status rs_read_path(rs_reading *out, const char *path, const json_t *tables, rs_error *err) {
    rs_reader reader;
    rs_status read = rs_reader_open(&reader, tables, err);
    if (read == RS_OK)
        read = rs_path_names_runs(path) ? add_runs(&reader, path, err) : add_one_file(&reader, path, err);
    rs_status status = rs_reader_close(out, &reader, read, err);
    if (status != read) rs_error_prefix(err, "%s", path);
    return status;
}
