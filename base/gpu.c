#include "base/gpu.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/error.h"
#include "base/gpu_order.h"
#include "base/process_tree.h"

/* The little of nvml.h that is needed, so that building takes no CUDA. Every function returns 0 for success. */
enum { CLOCK_SM = 1, CLOCK_MEMORY = 2, SENSOR_GPU = 0, INSUFFICIENT_SIZE = 7 };
enum { REASON_HARDWARE = 0x8, REASON_THERMAL = 0x20 | 0x40, REASON_POWER_BRAKE = 0x80 };
typedef struct {
    unsigned long long total, free, used;
} nvml_memory;
typedef struct {
    unsigned gpu, memory;
} nvml_utilisation;
typedef struct {
    unsigned pid;
    unsigned long long memory_bytes;
    unsigned gpu_instance, compute_instance;
} nvml_process;
typedef struct {
    unsigned pid;
    unsigned long long time_us;
    unsigned sm, memory, encoder, decoder;
} nvml_process_sample;

static struct {
    int (*init)(void);
    int (*driver_version)(char *text, unsigned size);
    int (*count)(unsigned *count);
    int (*by_index)(unsigned index, void **device);
    int (*uuid)(void *device, char *text, unsigned size);
    int (*name)(void *device, char *text, unsigned size);
    int (*memory)(void *device, nvml_memory *memory);
    int (*power_limit)(void *device, unsigned *milliwatts);
    int (*power)(void *device, unsigned *milliwatts);
    int (*default_clock)(void *device, int clock, unsigned *mhz);
    int (*max_clock)(void *device, int clock, unsigned *mhz);
    int (*clock)(void *device, int clock, unsigned *mhz);
    int (*temperature)(void *device, int sensor, unsigned *celsius);
    int (*utilisation)(void *device, nvml_utilisation *percent);
    int (*reasons)(void *device, unsigned long long *bits);
    int (*processes)(void *device, unsigned *count, nvml_process *processes);
    int (*process_samples)(void *device, nvml_process_sample *samples, unsigned *count, unsigned long long since_us);
} nvml;

/* True if this driver has the function and the call succeeds. */
#define NVML(function, ...) (nvml.function && nvml.function(__VA_ARGS__) == 0)

static bool load_nvml(void) {
    static const struct {
        void *function;
        const char *name, *older_name;
    } symbols[] = {
        {&nvml.init, "nvmlInit_v2", NULL},
        {&nvml.driver_version, "nvmlSystemGetDriverVersion", NULL},
        {&nvml.count, "nvmlDeviceGetCount_v2", NULL},
        {&nvml.by_index, "nvmlDeviceGetHandleByIndex_v2", NULL},
        {&nvml.uuid, "nvmlDeviceGetUUID", NULL},
        {&nvml.name, "nvmlDeviceGetName", NULL},
        {&nvml.memory, "nvmlDeviceGetMemoryInfo", NULL},
        {&nvml.power_limit, "nvmlDeviceGetEnforcedPowerLimit", NULL},
        {&nvml.power, "nvmlDeviceGetPowerUsage", NULL},
        {&nvml.default_clock, "nvmlDeviceGetDefaultApplicationsClock", NULL},
        {&nvml.max_clock, "nvmlDeviceGetMaxClockInfo", NULL},
        {&nvml.clock, "nvmlDeviceGetClockInfo", NULL},
        {&nvml.temperature, "nvmlDeviceGetTemperature", NULL},
        {&nvml.utilisation, "nvmlDeviceGetUtilizationRates", NULL},
        {&nvml.reasons, "nvmlDeviceGetCurrentClocksEventReasons", "nvmlDeviceGetCurrentClocksThrottleReasons"},
        {&nvml.processes, "nvmlDeviceGetComputeRunningProcesses_v3", "nvmlDeviceGetComputeRunningProcesses_v2"},
        {&nvml.process_samples, "nvmlDeviceGetProcessUtilization", NULL},
    };
    static bool tried, ready;
    if (tried) return ready;
    tried = true;
    void *library = dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!library) return false;
    for (size_t i = 0; i < RS_COUNT(symbols); i++) {
        void *address = dlsym(library, symbols[i].name);
        if (!address && symbols[i].older_name) address = dlsym(library, symbols[i].older_name);
        memcpy(symbols[i].function, &address, sizeof address);
    }
    ready = nvml.init && nvml.init() == 0;
    return ready;
}

static bool describe(rs_gpu *gpu, unsigned index) {
    *gpu = (rs_gpu){.index = (int)index};
    if (!NVML(by_index, index, &gpu->handle) || !NVML(uuid, gpu->handle, gpu->uuid, sizeof gpu->uuid)) return false;
    if (!NVML(name, gpu->handle, gpu->name, sizeof gpu->name)) gpu->name[0] = '\0';
    nvml_memory memory;
    unsigned value;
    if (NVML(memory, gpu->handle, &memory)) gpu->memory_bytes = memory.total;
    if (NVML(power_limit, gpu->handle, &value)) gpu->power_limit_w = value / 1e3;
    if (NVML(default_clock, gpu->handle, CLOCK_SM, &value) || NVML(max_clock, gpu->handle, CLOCK_SM, &value))
        gpu->nominal_sm_mhz = (int)value;
    return true;
}

size_t rs_gpu_list_all(rs_gpu gpus[RS_MAX_GPUS]) {
    unsigned n_devices;
    size_t count = 0;
    if (!load_nvml() || !NVML(count, &n_devices)) return 0;
    for (unsigned i = 0; i < n_devices && count < RS_MAX_GPUS; i++) count += describe(&gpus[count], i);
    return count;
}

const rs_gpu *rs_gpu_named(const rs_gpu *gpus, size_t count, const char *word, size_t length) {
    char *end;
    long index = strtol(word, &end, 10);
    for (size_t i = 0; i < count && length; i++)
        if (end == word + length ? gpus[i].index == index : length > 4 && !strncmp(gpus[i].uuid, word, length))
            return &gpus[i];
    return NULL;
}

static bool are_alike(const rs_gpu *gpus, size_t count) {
    for (size_t i = 1; i < count; i++)
        if (strcmp(gpus[i].name, gpus->name) != 0) return false;
    return true;
}

size_t rs_gpu_list(rs_gpu gpus[RS_MAX_GPUS]) {
    rs_gpu all[RS_MAX_GPUS];
    size_t n_all = rs_gpu_list_all(all), count = 0;
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    /* Starting CUDA can take seconds, so it is asked only where its order can matter. */
    const char *of_cuda = n_all > 1 && (visible || !are_alike(all, n_all)) ? rs_cuda_device_uuids() : NULL;
    if (of_cuda) visible = of_cuda;
    if (!visible) return rs_gpu_list_all(gpus);
    while (*visible && count < n_all) {
        size_t length = strcspn(visible, ",");
        const rs_gpu *gpu = rs_gpu_named(all, n_all, visible, length);
        if (!gpu) break; /* as CUDA does */
        gpus[count++] = *gpu;
        visible += length + (visible[length] == ',');
    }
    return count;
}

const char *rs_gpu_driver_version(void) {
    static char version[80];
    return load_nvml() && NVML(driver_version, version, sizeof version) ? version : NULL;
}

static void read_processes(rs_gpu_status *status, const rs_gpu *gpu) {
    nvml_process processes[RS_MAX_GPU_PROCESSES] = {0};
    unsigned count = RS_MAX_GPU_PROCESSES;
    int result = nvml.processes ? nvml.processes(gpu->handle, &count, processes) : -1;
    if (result != 0 && result != INSUFFICIENT_SIZE) return;
    status->n_processes = count < RS_MAX_GPU_PROCESSES ? count : RS_MAX_GPU_PROCESSES;
    for (size_t i = 0; i < status->n_processes; i++) status->pids[i] = (int)processes[i].pid;
}

void rs_gpu_read(rs_gpu_status *status, const rs_gpu *gpu) {
    *status = (rs_gpu_status){0};
    unsigned value;
    unsigned long long reasons;
    nvml_utilisation utilisation;
    nvml_memory memory;
    if (NVML(clock, gpu->handle, CLOCK_SM, &value)) status->sm_mhz = (int)value;
    if (NVML(clock, gpu->handle, CLOCK_MEMORY, &value)) status->memory_mhz = (int)value;
    if (NVML(temperature, gpu->handle, SENSOR_GPU, &value)) status->temperature_c = (int)value;
    if (NVML(power, gpu->handle, &value)) status->power_w = value / 1e3;
    if (NVML(utilisation, gpu->handle, &utilisation)) status->utilisation_percent = (int)utilisation.gpu;
    if (NVML(reasons, gpu->handle, &reasons)) status->clock_reasons = reasons;
    if (NVML(memory, gpu->handle, &memory)) status->used_memory_bytes = memory.used;
    read_processes(status, gpu);
}

int rs_gpu_process_load(const rs_gpu *gpu, int pid, double seconds) {
    nvml_process_sample samples[1024];
    unsigned count = RS_COUNT(samples), highest = 0;
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    double since_us = ((double)now.tv_sec - seconds) * 1e6 + (double)now.tv_nsec / 1e3;
    if (!NVML(process_samples, gpu->handle, samples, &count, (unsigned long long)since_us)) return 0;
    for (unsigned i = 0; i < count; i++)
        if ((int)samples[i].pid == pid && samples[i].sm > highest) highest = samples[i].sm;
    return (int)highest;
}

const char *rs_gpu_throttle(const rs_gpu_status *status) {
    if (status->clock_reasons & REASON_THERMAL) return "thermal slowdown";
    if (status->clock_reasons & REASON_POWER_BRAKE) return "power brake";
    return status->clock_reasons & REASON_HARDWARE ? "hardware slowdown" : NULL;
}

size_t rs_gpu_count_strangers(const rs_gpu_status *status) {
    size_t ours = 0, others = 0;
    for (size_t i = 0; i < status->n_processes; i++) {
        rs_pid_relation relation = status->pids[i] > 0 ? rs_process_relation(status->pids[i]) : RS_PID_ABSENT;
        ours += relation == RS_PID_OURS;
        others += relation == RS_PID_OTHER;
    }
    return ours ? others : 0;
}
