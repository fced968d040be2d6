#include "bench/files.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/result.h"
#include "bench/weights.h"
#include "model/io/checkpoint.h"

static json_t *load_json(const char *path) {
    json_t *json = NULL;
    return rs_json_load(&json, path, &(rs_error){0}) == RS_OK ? json : NULL;
}

/* A baseline or a saved comparison holds many runs, which one run must not take the place of. */
static bool is_result(const char *path) {
    json_t *json = load_json(path);
    bool of_one_run = rs_result_is_native(json) && !json_object_get(json, "kind") &&
                      !json_is_true(json_object_get(json, "per_process"));
    json_decref(json);
    return of_one_run;
}

static bool is_trace(const char *path) {
    json_t *json = load_json(path);
    bool only_events = json_object_size(json) == 1 && json_object_get(json, "traceEvents");
    json_decref(json);
    return only_events;
}

static bool is_weights(const char *path) {
    rn_weights weights = {0};
    bool loads = !rn_checkpoint_is_one(path) && rn_weights_load(&weights, path, &(rs_error){0}) == RS_OK;
    rn_weights_free(&weights);
    return loads;
}

static bool is_noise(const char *path) { return rn_weights_are_noise(path) && is_weights(path); }

static bool is_predictions(const char *path) {
    char start[sizeof RN_PREDICTIONS_START] = "";
    FILE *file = fopen(path, "rbe");
    if (!file) return false;
    bool starts_so = fread(start, sizeof start - 1, 1, file) && !strcmp(start, RN_PREDICTIONS_START);
    fclose(file);
    return starts_so;
}

static bool is_logits(const char *path) {
    rn_safetensors file = {0};
    bool only_logits = rn_safetensors_open(&file, path, &(rs_error){0}) == RS_OK &&
                       json_object_size(file.header) == 1 && json_object_get(file.header, "logits");
    rn_safetensors_close(&file);
    return only_logits;
}

static const struct {
    const char *name;
    bool (*is_in)(const char *path);
} kinds[] = {
    [RN_FILE_RESULT] = {"the result of one run", is_result},
    [RN_FILE_TRACE] = {"a trace of rn50's", is_trace},
    [RN_FILE_WEIGHTS] = {"a ResNet's weights", is_weights},
    [RN_FILE_NOISE] = {"random weights, the only kind that a run without --inputs may replace", is_noise},
    [RN_FILE_CHECKPOINT] = {"a checkpoint of rn50's", rn_checkpoint_is_one},
    [RN_FILE_LOGITS] = {"logits", is_logits},
    [RN_FILE_PREDICTIONS] = {"classes that rn50 infer saved", is_predictions},
};

bool rn_file_is_stream(const char *path) {
    struct stat info;
    return !strcmp(path, "/dev/stdout") || !strcmp(path, "/dev/stderr") ||
           (stat(path, &info) == 0 && !S_ISREG(info.st_mode));
}

/* What tells a file from all others, however its path is spelt: its inode, or while it does not exist, its folder's
 * inode and its name. */
typedef struct {
    struct stat info;
    const char *name;
} identity;

static bool identify(identity *out, const char *path) {
    out->name = "";
    if (stat(path, &out->info) == 0) return true;
    const char *slash = strrchr(path, '/');
    out->name = slash ? slash + 1 : path;
    rs_path folder;
    snprintf(folder.text, sizeof folder.text, "%.*s.", (int)(out->name - path), path);
    return stat(folder.text, &out->info) == 0;
}

static bool is_same_file(const char *first, const char *second) {
    identity a, b;
    return identify(&a, first) && identify(&b, second) && a.info.st_dev == b.info.st_dev &&
           a.info.st_ino == b.info.st_ino && !strcmp(a.name, b.name);
}

static rs_status check_apart(const rn_file *file, const rn_file *all, size_t count, rs_error *err) {
    for (const rn_file *other = all; other < all + count; other++)
        if (other->path && other->kind != file->kind && is_same_file(file->path, other->path))
            return rs_fail(err, RS_INVALID, "%s: %s would replace the file of %s; give %s another name", file->path,
                           file->flag, other->flag, file->flag);
    return RS_OK;
}

static rs_status check_replaceable(const rn_file *file, rs_error *err) {
    struct stat info;
    if (stat(file->path, &info) != 0) return RS_OK;
    /* Renaming a new file over it would take no notice of its permissions. */
    if (access(file->path, W_OK) != 0)
        return rs_fail(err, RS_IO, "%s: cannot write it: %s", file->path, strerror(errno));
    if (!info.st_size || kinds[file->kind].is_in(file->path)) return RS_OK;
    return rs_fail(
        err, RS_INVALID,
        "%s: %s would replace this file, which holds something other than %s; give %s another name, or remove the file",
        file->path, file->flag, kinds[file->kind].name, file->flag);
}

rs_status rn_files_check(const rn_file *files, size_t count, rs_error *err) {
    for (const rn_file *file = files; file < files + count; file++) {
        if (!file->path || file->kind == RN_FILE_READ) continue;
        if (!*file->path) return rs_fail(err, RS_INVALID, "%s is empty; give it a file's name", file->flag);
        if (file->kind == RN_FILE_CHECKPOINT && rn_file_is_stream(file->path))
            return rs_fail(err, RS_INVALID, "%s: this is a folder, a pipe or a device; give %s a file's name",
                           file->path, file->flag);
        if (!rn_file_is_stream(file->path)) {
            RS_TRY(check_apart(file, files, count, err));
            RS_TRY(check_replaceable(file, err));
        }
        RS_TRY(rs_file_check_writable(file->path, err));
    }
    return RS_OK;
}
