#include "reporter/measure/baseline_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "reporter/judge/hardware.h"

rs_status rs_baseline_load(rs_result *baseline, const char *path, rs_baseline_mode mode, rs_error *err) {
    *baseline = (rs_result){0};
    struct stat info;
    if (stat(path, &info) != 0 || !S_ISREG(info.st_mode) || !info.st_size) return RS_OK;
    json_t *json = NULL;
    rs_status status = rs_json_load(&json, path, err);
    if (status == RS_OK) status = rs_result_from_json(baseline, json, err);
    json_decref(json);
    if (status == RS_OK && !json_array_size(baseline->sittings))
        status = rs_fail(err, RS_INVALID, "`relspeed record` did not write it");
    if (status == RS_OK) return RS_OK;
    rs_result_free(baseline);
    if (status == RS_INVALID && mode == RS_BASELINE_REPLACE) return RS_OK;
    rs_error_prefix(err, "%s: cannot add to it, and only --replace writes over it", path);
    return status;
}

rs_status rs_baseline_check_hardware(const rs_result *baseline, const json_t *environment, rs_error *err) {
    if (rs_same_hardware(baseline->environment, environment)) return RS_OK;
    return rs_fail(err, RS_INVALID, "the baseline is of %s, and this machine has %s; record into another file",
                   rs_other_hardware(baseline->environment, environment),
                   rs_other_hardware(environment, baseline->environment));
}

typedef struct {
    const rs_result *sitting, *before;
    rs_baseline_mode mode;
} update;

static bool stays(const rs_case *c, const json_t *sitting, const void *context) {
    const update *u = context;
    const rs_case *measured = rs_result_find(u->sitting, c->name);
    if (u->mode == RS_BASELINE_APPEND || (u->mode == RS_BASELINE_UPDATE && !(measured && measured->n_samples)))
        return true;
    for (size_t i = 0; i < json_array_size(u->before->sittings); i++)
        if (json_equal(sitting, json_array_get(u->before->sittings, i))) return false;
    return true;
}

static rs_status update_file(rs_result *saved, const char *path, const update *u, rs_error *err) {
    rs_result held;
    RS_TRY(rs_baseline_load(&held, path, u->mode, err));
    rs_status status = rs_baseline_add_sittings(saved, &held, stays, u, err);
    rs_result_free(&held);
    RS_TRY(status);
    if (!json_array_size(saved->sittings)) rs_result_free(saved); /* nothing that was measured is left of it */
    RS_TRY(rs_baseline_check_hardware(saved, u->sitting->environment, err));
    RS_TRY(rs_baseline_add_sittings(saved, u->sitting, NULL, NULL, err));
    return rs_result_save(path, saved, err);
}

/* The holder removes the file before it lets go, so a lock on a file that is gone by then counts for nothing. */
static rs_status take_lock(int *lock, const char *path, rs_error *err) {
    for (struct stat held, named;; close(*lock)) {
        *lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
        if (*lock < 0 || flock(*lock, LOCK_EX) != 0 || fstat(*lock, &held) != 0) break;
        if (stat(path, &named) == 0 && named.st_ino == held.st_ino) return RS_OK;
    }
    rs_error_set(err, "%s: cannot lock it: %s", path, strerror(errno));
    if (*lock >= 0) close(*lock);
    return RS_IO;
}

rs_status rs_baseline_save(rs_result *saved, const char *path, const rs_result *sitting, const rs_result *before,
                           rs_baseline_mode mode, rs_error *err) {
    const update u = {sitting, before, mode};
    *saved = (rs_result){0};
    struct stat info;
    if (!strcmp(path, "/dev/stdout") || (stat(path, &info) == 0 && !S_ISREG(info.st_mode)))
        return update_file(saved, path, &u, err);
    char *real = realpath(path, NULL), *lock_path = NULL;
    int lock;
    rs_status status;
    RS_CHECK(rs_string_format(&lock_path, err, "%s.lock", real ? real : path));
    RS_CHECK(take_lock(&lock, lock_path, err));
    status = update_file(saved, path, &u, err);
    unlink(lock_path);
    close(lock);
done:
    free(lock_path);
    free(real);
    return status;
}
