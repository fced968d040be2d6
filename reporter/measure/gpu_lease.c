#include "reporter/measure/gpu_lease.h"

#include <errno.h>
#include <fcntl.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/interrupt.h"
#include "base/options.h"
#include "base/path.h"
#include "base/progress.h"
#include "base/text.h"

/* A display server is no compute process, and its load is measured at the lowest clock. */
enum { IDLE_DISPLAY_PERCENT = 20 };

static rs_status plan_list(rs_gpu_lease *lease, const rs_gpu *visible, size_t n_visible, const char *list,
                           rs_error *err) {
    do {
        int length = (int)strcspn(list, ",");
        const rs_gpu *gpu = rs_gpu_named(visible, n_visible, list, (size_t)length);
        if (!gpu)
            return rs_fail(err, RS_INVALID,
                           "--gpus: \"%.*s\" is no visible GPU; use auto, auto:N, or the indices or UUIDs of "
                           "`nvidia-smi -L` that CUDA_VISIBLE_DEVICES allows",
                           length, list);
        if (rs_gpu_named(lease->gpus, lease->n_candidates, gpu->uuid, strlen(gpu->uuid)))
            return rs_fail(err, RS_INVALID, "--gpus names GPU %d twice", gpu->index);
        lease->gpus[lease->n_candidates++] = *gpu;
        list += length;
    } while (*list++);
    lease->n_wanted = lease->n_candidates;
    return RS_OK;
}

rs_status rs_gpu_lease_plan(rs_gpu_lease *lease, const char *request, rs_error *err) {
    *lease = (rs_gpu_lease){0};
    rs_gpu visible[RS_MAX_GPUS];
    size_t n_visible = rs_gpu_list(visible);
    if (n_visible == 0)
        return rs_fail(err, RS_INVALID, "--gpus %s: %s; use --gpus none", request,
                       rs_gpu_driver_version() ? "no GPU is visible" : "no NVIDIA driver (libnvidia-ml.so.1) answers");
    const char *count = strcmp(request, "auto") == 0 ? "1" : rs_after(request, "auto:");
    if (!count) return plan_list(lease, visible, n_visible, request, err);
    int n_wanted;
    rs_option range = {.type = RS_OPTION_INT, .min = 1, .max = (double)n_visible};
    if (rs_option_parse(&n_wanted, &range, count, err) != RS_OK)
        return rs_fail(err, RS_INVALID, "--gpus %s: %zu GPUs are visible, and the count %s", request, n_visible,
                       err->message);
    memcpy(lease->gpus, visible, n_visible * sizeof *visible);
    lease->n_candidates = n_visible;
    lease->n_wanted = (size_t)n_wanted;
    return RS_OK;
}

void rs_gpu_lease_extend(rs_gpu_lease *lease, const rs_gpu *gpu) {
    rs_gpu_lease_release(lease);
    lease->gpus[lease->n_candidates++] = *gpu;
    lease->n_wanted++;
}

/* The file belongs to whichever user came first, in a folder that all can write. */
static rs_status open_lock(int *fd, const rs_gpu *gpu, rs_error *err) {
    const char *folder = getenv("RELSPEED_LOCK_DIR");
    char name[sizeof gpu->uuid + 16];
    snprintf(name, sizeof name, "relspeed-%s.lock", gpu->uuid);
    rs_path path;
    RS_TRY(rs_path_join(&path, folder && *folder ? folder : "/tmp", name, err));
    int flags = O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC;
    mode_t mask = umask(0);
    *fd = open(path.text, flags | O_CREAT | O_EXCL, 0666);
    umask(mask);
    if (*fd < 0 && errno == EEXIST) *fd = open(path.text, flags); /* Linux denies O_CREAT on another user's file here */
    const char *problem = *fd < 0 ? strerror(errno) : "it is no plain file";
    struct stat info;
    if (*fd >= 0 && fstat(*fd, &info) == 0 && S_ISREG(info.st_mode) && info.st_nlink == 1) return RS_OK;
    if (*fd >= 0) close(*fd);
    return rs_fail(err, RS_IO, "%s: cannot use this lock: %s; remove it, or set RELSPEED_LOCK_DIR", path.text, problem);
}

static void sign_lock(int fd) {
    const struct passwd *user = getpwuid(geteuid());
    if (ftruncate(fd, 0) == 0)
        dprintf(fd, "%s (process %d) since %s", user ? user->pw_name : "a user", getpid(), rs_now_utc().text);
}

static bool lock_or_explain(int fd, const rs_gpu *gpu, rs_text *why) {
    if (flock(fd, LOCK_EX | LOCK_NB) == 0) return true;
    char holder[128];
    ssize_t size = pread(fd, holder, sizeof holder, 0);
    rs_text_addf(why, "%sGPU %d is locked by ", why->size ? "; " : "", gpu->index);
    if (size > 0)
        rs_text_add_utf8(why, holder, (size_t)size);
    else
        rs_text_add(why, "another job");
    return false;
}

bool rs_gpu_is_idle(const rs_gpu_status *status) {
    return status->utilisation_percent <= (status->n_processes ? RS_IDLE_PROCESS_PERCENT : IDLE_DISPLAY_PERCENT);
}

static bool is_idle_or_explain(const rs_gpu *gpu, rs_text *why) {
    rs_gpu_status status;
    rs_gpu_read(&status, gpu);
    if (rs_gpu_is_idle(&status)) return true;
    rs_text_addf(why, "%sGPU %d is in use", why->size ? "; " : "", gpu->index);
    for (size_t i = 0; i < status.n_processes; i++) rs_text_addf(why, i ? " or %d" : " by process %d", status.pids[i]);
    rs_text_addf(why, " (%d%% load)", status.utilisation_percent);
    return false;
}

/* Takes all that are wanted or none, and lists in `why` those that are not free. */
static rs_status try_to_take(rs_gpu_lease *lease, rs_text *why, bool must_be_idle, rs_error *err) {
    size_t chosen[RS_MAX_GPUS] = {0};
    for (size_t i = 0; i < lease->n_candidates && lease->count < lease->n_wanted; i++) {
        const rs_gpu *gpu = &lease->gpus[i];
        int fd;
        RS_TRY(open_lock(&fd, gpu, err));
        if (lock_or_explain(fd, gpu, why) && (!must_be_idle || is_idle_or_explain(gpu, why))) {
            chosen[lease->count] = i;
            lease->locks[lease->count++] = fd;
        } else {
            close(fd);
        }
    }
    if (lease->count < lease->n_wanted) rs_gpu_lease_release(lease);
    for (size_t i = 0; i < lease->count; i++) {
        lease->gpus[i] = lease->gpus[chosen[i]];
        sign_lock(lease->locks[i]);
    }
    return RS_OK;
}

/* Leaves `why` empty once the GPUs are ready for use. */
static rs_status try_to_get_ready(rs_gpu_lease *lease, rs_text *why, bool must_be_idle, rs_error *err) {
    if (lease->count == lease->n_wanted) {
        for (size_t i = 0; must_be_idle && i < lease->count; i++) is_idle_or_explain(&lease->gpus[i], why);
        return RS_OK;
    }
    RS_TRY(try_to_take(lease, why, must_be_idle, err));
    if (lease->count) rs_text_free(why);
    return why->failed ? rs_fail_memory(err) : RS_OK;
}

rs_status rs_gpu_lease_take(rs_gpu_lease *lease, double *wait_s, bool must_be_idle, rs_error *err) {
    rs_status status = RS_OK;
    rs_text why = {0};
    for (bool first = true;; first = false) {
        double start_s = rs_now_s();
        RS_CHECK(try_to_get_ready(lease, &why, must_be_idle, err));
        if (!why.size) break;
        if (*wait_s <= 0)
            RS_CHECK(rs_fail(err, RS_TIMEOUT, "the GPU stayed busy: %s; see --gpu-wait", rs_text_view(&why)));
        if (first) rs_note("waiting up to %s: %s", rs_duration(*wait_s).text, rs_text_view(&why));
        rs_text_free(&why);
        rs_sleep_s(0.2);
        *wait_s -= rs_now_s() - start_s;
        RS_CHECK(rs_interrupt_check(err));
    }
done:
    rs_text_free(&why);
    return status;
}

void rs_gpu_lease_release(rs_gpu_lease *lease) {
    while (lease->count) close(lease->locks[--lease->count]);
}
