#include "base/host.h"

#include <sched.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/error.h"

__attribute__((format(printf, 3, 4))) static void add(json_t *environment, const char *key, const char *format, ...) {
    if (json_object_get(environment, key)) return;
    va_list args;
    va_start(args, format);
    json_object_set_new(environment, key, json_vsprintf(format, args)); /* text that is not UTF-8 is left out */
    va_end(args);
}

/* Adds what follows `label` on the first line of a file that starts with it. */
static void add_from_file(json_t *environment, const char *key, const char *path, const char *label) {
    FILE *file = fopen(path, "re");
    if (!file) return;
    char line[512];
    while (fgets(line, sizeof line, file)) {
        if (strncmp(line, label, strlen(label)) != 0) continue;
        const char *value = line + strlen(label);
        value += strspn(value, " \t:=\"");
        add(environment, key, "%.*s", (int)strcspn(value, "\"\n"), value);
        break;
    }
    fclose(file);
}

static bool affects_speed(const char *name) {
    static const char *const families[] = {
        "CUDA_",           "CUDNN_",  "CUBLAS",        "NCCL_",  "NVIDIA_TF32_", "OMP_",           "GOMP_",
        "OPENBLAS_",       "MKL_",    "PYTORCH_",      "TORCH_", "XLA_",         "TORCHINDUCTOR_", "LD_PRELOAD",
        "LD_LIBRARY_PATH", "MALLOC_", "GLIBC_TUNABLES"};
    /* Secrets, and what names a place or a job and so differs between any two runs. */
    static const char *const left_out[] = {"TOKEN", "SECRET", "PASS",    "KEY",  "AUTH",
                                           "CRED",  "COOKIE", "COMM_ID", "_DIR", "VISIBLE_DEVICES"};
    for (size_t i = 0; i < RS_COUNT(left_out); i++)
        if (strcasestr(name, left_out[i])) return false;
    for (size_t i = 0; i < RS_COUNT(families); i++)
        if (!strncmp(name, families[i], strlen(families[i]))) return true;
    return false;
}

static void add_variables(json_t *environment) {
    for (char **variable = environ; *variable; variable++) {
        const char *value = strchr(*variable, '=');
        if (!value || strstr(value, "://")) continue; /* a URL can carry a password */
        char key[128];
        snprintf(key, sizeof key, "env.%.*s", (int)(value - *variable), *variable);
        if (affects_speed(key + strlen("env."))) add(environment, key, "%s", value + 1);
    }
}

void rs_host_describe(json_t *environment) {
    add_from_file(environment, "cpu", "/proc/cpuinfo", "model name");
    cpu_set_t cores;
    if (sched_getaffinity(0, sizeof cores, &cores) == 0) add(environment, "cpu_cores", "%d", CPU_COUNT(&cores));
    add_from_file(environment, "cpu_governor", "/sys/devices/system/cpu/cpu0/cpufreq/scaling_governor", "");
    add_from_file(environment, "os", "/etc/os-release", "PRETTY_NAME");
    struct utsname system;
    if (uname(&system) == 0) {
        add(environment, "cpu", "%s", system.machine); /* Arm names no model */
        add(environment, "kernel", "%s %s", system.sysname, system.release);
    }
    add_variables(environment);
}

void rs_host_describe_gpus(json_t *environment, const rs_gpu *gpus, size_t count) {
    if (count == 0) return;
    if (gpus->name[0]) add(environment, "gpu", "%s", gpus->name);
    add(environment, "gpu_count", "%zu", count);
    if (gpus->memory_bytes) add(environment, "gpu_memory", "%.0f GiB", (double)gpus->memory_bytes / (1 << 30));
    if (gpus->power_limit_w > 0) add(environment, "power_limit", "%.0f W", gpus->power_limit_w);
    const char *driver = rs_gpu_driver_version();
    if (driver) add(environment, "driver", "%s", driver);
}

json_t *rs_host_health(const rs_gpu *gpu, const rs_gpu_status *status, size_t other_processes) {
    return json_pack("{s:i, s:i, s:i, s:i, s:i, s:s*, s:o*}", "sm_mhz", status->sm_mhz, "nominal_sm_mhz",
                     gpu->nominal_sm_mhz, "memory_mhz", status->memory_mhz, "temperature_c", status->temperature_c,
                     "power_w", (int)status->power_w, "throttled", rs_gpu_throttle(status), "other_processes",
                     other_processes ? json_integer((json_int_t)other_processes) : NULL);
}
