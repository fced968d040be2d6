#include "model/cuda/tune/cache.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/json.h"
#include "base/path.h"

/* The format's version is in the folder's name, so that builds of any age can share one cache. */
#define LAYOUT "v1"
enum { LOCK_DEADLINE_S = 600, KEY_BYTES = 96 + RN_KERNEL_NAME_BYTES };

static rs_status blame_cache(rs_status status, rs_error *err) {
    if (status != RS_OK) rs_error_set(err, "the tuning cache: %s; name another folder in RN50_CACHE", err->message);
    return status;
}

static rs_status find_folder(char **folder, const rn_gpu *gpu, rs_error *err) {
    char model[sizeof gpu->name] = "";
    for (size_t i = 0; gpu->name[i]; i++) model[i] = isalnum((unsigned char)gpu->name[i]) ? gpu->name[i] : '-';
    rs_path root;
    RS_TRY(blame_cache(rs_path_of_tuning_cache(&root, err), err));
    return rs_string_format(folder, err, "%s/" LAYOUT "/%s-%dsm", root.text, model, gpu->processors);
}

static rs_status load(rn_cache *cache, rs_error *err) {
    json_decref(cache->root);
    cache->root = json_load_file(cache->path, 0, NULL);
    if (json_is_object(cache->root)) return RS_OK;
    json_decref(cache->root);
    cache->root = json_object();
    return cache->root ? RS_OK : rs_fail_memory(err);
}

rs_status rn_cache_open(rn_cache *cache, const rn_gpu *gpu, const char *problem, rs_error *err) {
    RS_TRY(find_folder(&cache->folder, gpu, err));
    RS_TRY(rs_string_format(&cache->path, err, "%s/%s.json", cache->folder, problem));
    return load(cache, err);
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
    RS_TRY(blame_cache(lock_folder(cache, err), err));
    return load(cache, err);
}

rs_status rn_cache_save(const rn_cache *cache, rs_error *err) {
    return blame_cache(rs_json_save(cache->path, cache->root, err), err);
}

void rn_cache_close(rn_cache *cache) {
    if (cache->lock) close(cache->lock - 1);
    json_decref(cache->root);
    free(cache->folder);
    free(cache->path);
    *cache = (rn_cache){0};
}

/* Our kernels' times hold for their code and compiler; a library's, for its version and our way of calling it. */
static void family_key(char key[KEY_BYTES], int index, const char *field) {
    const rn_family *family = rn_families[index];
    if (family->library_version) {
        snprintf(key, KEY_BYTES, "%s %zu %s %s", family->name, family->library_version(), family->code, field);
    } else {
        snprintf(key, KEY_BYTES, "%s %s %s %s", family->name, RN_NVCC_VERSION, family->code, field);
    }
}

double rn_cache_time_us(const rn_cache *cache, const rn_candidate *candidate) {
    char key[KEY_BYTES];
    family_key(key, candidate->family, "us");
    const json_t *time = json_object_get(json_object_get(cache->root, key), candidate->name);
    return json_is_null(time) ? INFINITY : json_number_value(time) > 0 ? json_number_value(time) : NAN;
}

static json_t *table_at(rn_cache *cache, const char *key) {
    if (!json_is_object(json_object_get(cache->root, key))) json_object_set_new(cache->root, key, json_object());
    return json_object_get(cache->root, key);
}

void rn_cache_set_time(rn_cache *cache, const rn_candidate *candidate, double time_us) {
    char key[KEY_BYTES];
    family_key(key, candidate->family, "us");
    json_object_set_new(table_at(cache, key), candidate->name, rs_json_number(ceil(time_us * 100) / 100));
}

typedef struct {
    char text[2 * KEY_BYTES + 2];
} choice_key;

static choice_key key_of(const rn_choice *choice) {
    char parts[2][KEY_BYTES] = {""};
    for (int i = 0; i < 2 && choice->candidates[i].name[0]; i++)
        family_key(parts[i], choice->candidates[i].family, choice->candidates[i].name);
    choice_key key;
    snprintf(key.text, sizeof key.text, "%s%s%s", parts[0], parts[1][0] ? ", " : "", parts[1]);
    return key;
}

double rn_cache_gain(const rn_cache *cache, const rn_choice *first, const rn_choice *rival) {
    choice_key table = key_of(first), row = key_of(rival);
    const json_t *gain = json_object_get(json_object_get(cache->root, table.text), row.text);
    return json_is_number(gain) ? json_number_value(gain) : NAN;
}

void rn_cache_set_gain(rn_cache *cache, const rn_choice *first, const rn_choice *rival, double gain) {
    choice_key table = key_of(first), row = key_of(rival);
    json_object_set_new(table_at(cache, table.text), row.text, rs_json_number(round(gain * 1e5) / 1e5));
}

/* An offer is stored as [name, unordered, settings...], without the zeros at the end. */
static bool read_offer(rn_offers *offers, const json_t *row) {
    size_t size = json_array_size(row);
    const char *name = json_string_value(json_array_get(row, 0));
    if (!name || !json_is_boolean(json_array_get(row, 1)) || size > 2 + RN_MAX_SETTINGS) return false;
    rn_candidate *candidate = rn_offer(offers, "%s", name);
    if (!candidate) return false;
    candidate->unordered = json_is_true(json_array_get(row, 1));
    for (size_t i = 2; i < size; i++) {
        if (!json_is_integer(json_array_get(row, i))) return false;
        candidate->settings[i - 2] = (int)json_integer_value(json_array_get(row, i));
    }
    return true;
}

bool rn_cache_offers(rn_offers *offers, const rn_cache *cache, int family) {
    char key[KEY_BYTES];
    family_key(key, family, "offers");
    const json_t *rows = json_object_get(cache->root, key);
    int first = offers->count;
    bool whole = json_is_array(rows);
    for (size_t i = 0; whole && i < json_array_size(rows); i++) whole = read_offer(offers, json_array_get(rows, i));
    if (!whole) offers->count = first;
    return whole;
}

void rn_cache_set_offers(rn_cache *cache, int family, const rn_offers *offers, int first) {
    json_t *rows = json_array();
    for (int i = first; i < offers->count; i++) {
        const rn_candidate *candidate = &offers->items[i];
        json_t *row = json_pack("[sb]", candidate->name, candidate->unordered);
        int used = RN_MAX_SETTINGS;
        while (used > 0 && !candidate->settings[used - 1]) used--;
        for (int j = 0; j < used; j++) json_array_append_new(row, json_integer(candidate->settings[j]));
        json_array_append_new(rows, row);
    }
    char key[KEY_BYTES];
    family_key(key, family, "offers");
    json_object_set_new(cache->root, key, rows);
}
