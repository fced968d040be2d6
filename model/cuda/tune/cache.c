#include "model/cuda/tune/cache.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/json.h"
#include "base/path.h"

/* The format's version is in the folder's name, so that builds of any age can share one cache. */
#define LAYOUT "v2"
enum { LOCK_DEADLINE_S = 600 };

static rs_status blame_cache(rs_status status, rs_error *err) {
    if (status != RS_OK) rs_error_set(err, "the tuning cache: %s; name another folder in RN50_CACHE", err->message);
    return status;
}

static rs_status find_folder(char **folder, const rn_gpu *gpu, bool deterministic, rs_error *err) {
    char model[sizeof gpu->name] = "";
    for (size_t i = 0; gpu->name[i]; i++) model[i] = isalnum((unsigned char)gpu->name[i]) ? gpu->name[i] : '-';
    rs_path root;
    RS_TRY(blame_cache(rs_path_of_tuning_cache(&root, err), err));
    return rs_string_format(folder, err, "%s/" LAYOUT "/%s-%dsm%s", root.text, model, gpu->sms,
                            deterministic ? "-deterministic" : "");
}

rs_status rn_cache_open(rn_cache *cache, const rn_gpu *gpu, bool deterministic, rs_error *err) {
    cache->files = json_object();
    cache->pending = json_object();
    return cache->files && cache->pending ? find_folder(&cache->folder, gpu, deterministic, err) : rs_fail_memory(err);
}

void rn_cache_close(rn_cache *cache) {
    if (cache->lock) close(cache->lock - 1);
    json_decref(cache->files);
    json_decref(cache->pending);
    free(cache->folder);
    *cache = (rn_cache){0};
}

static rs_status lock_folder(rn_cache *cache, rs_error *err) {
    RS_TRY(rs_make_folders(cache->folder, err));
    cache->lock = 1 + open(cache->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (!cache->lock) return rs_fail(err, RS_IO, "%s: %s", cache->folder, strerror(errno));
    /* A file system without locks still gets whole files. */
    double start = rs_now_s();
    while (flock(cache->lock - 1, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
        if (rs_now_s() - start > LOCK_DEADLINE_S)
            return rs_fail(err, RS_TIMEOUT, "another process has locked %s for %d s", cache->folder, LOCK_DEADLINE_S);
        rs_sleep_s(0.002);
    }
    return RS_OK;
}

rs_status rn_cache_lock(rn_cache *cache, rs_error *err) {
    json_object_clear(cache->files);
    return blame_cache(lock_folder(cache, err), err);
}

bool rn_cache_is_writable(const rn_cache *cache) { return access(cache->folder, W_OK) == 0 || errno == ENOENT; }

static rs_status find_file(rs_path *path, const rn_cache *cache, const char *problem, rs_error *err) {
    char name[NAME_MAX + 1];
    snprintf(name, sizeof name, "%s.json", problem);
    return rs_path_join(path, cache->folder, name, err);
}

/* NULL only without memory. */
static json_t *rows_of(rn_cache *cache, const char *problem) {
    json_t *rows = json_object_get(cache->files, problem);
    if (rows) return rows;
    rs_path path;
    rs_error ignored;
    if (find_file(&path, cache, problem, &ignored) == RS_OK) rows = json_load_file(path.text, 0, NULL);
    if (!json_is_object(rows)) {
        json_decref(rows);
        rows = json_object();
    }
    return json_object_set_new(cache->files, problem, rows) ? NULL : rows;
}

const json_t *rn_cache_get(rn_cache *cache, const char *problem, const char *key) {
    const json_t *row = json_object_get(rows_of(cache, problem), key);
    return json_is_object(row) ? row : NULL;
}

bool rn_cache_is_provisional(const json_t *row) { return json_is_true(json_object_get(row, "provisional")); }

rs_status rn_cache_put(rn_cache *cache, const char *problem, const char *key, json_t *row, rs_error *err) {
    RS_ASSERT(cache->lock);
    if (!json_object_get(cache->pending, problem)) json_object_set_new(cache->pending, problem, json_array());
    bool failed = json_array_append(json_object_get(cache->pending, problem), row);
    failed |= json_object_set_new(rows_of(cache, problem), key, row);
    return failed ? rs_fail_memory(err) : RS_OK;
}

rs_status rn_cache_commit(rn_cache *cache, bool provisional, rs_error *err) {
    const char *problem;
    json_t *rows;
    json_object_foreach(cache->pending, problem, rows) {
        for (size_t i = 0; provisional && i < json_array_size(rows); i++)
            if (json_object_set_new(json_array_get(rows, i), "provisional", json_true())) return rs_fail_memory(err);
        rs_path path;
        RS_TRY(blame_cache(find_file(&path, cache, problem, err), err));
        RS_TRY(blame_cache(rs_json_save(path.text, rows_of(cache, problem), err), err));
    }
    json_object_clear(cache->pending);
    return RS_OK;
}
