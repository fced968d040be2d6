/* A stand-in for libnvidia-ml.so.1. The file that FAKE_NVML names is read at every call, and has a line for each GPU:
 *   SM_MHZ UTILISATION CLOCK_REASONS [PID...]
 * A process written as PID:LOAD has a load of its own. It has only the older name of the function for clock reasons, as
 * drivers before 535 do. */
#include <stdio.h>
#include <stdlib.h>

#pragma GCC diagnostic ignored "-Wmissing-prototypes"

enum { SUCCESS = 0, DRIVER_NOT_LOADED = 9 };
enum { MAX_GPUS = 8, MAX_FIELDS = 16, FIRST_PID = 3 };

typedef struct {
    unsigned index, n_fields;
    unsigned long fields[MAX_FIELDS], loads[MAX_FIELDS];
} gpu;

typedef struct {
    unsigned pid;
    unsigned long long memory_bytes;
    unsigned gpu_instance, compute_instance;
} process;

typedef struct {
    unsigned pid;
    unsigned long long time_us;
    unsigned sm, memory, encoder, decoder;
} process_sample;

static gpu gpus[MAX_GPUS];

static unsigned refresh(void) {
    const char *path = getenv("FAKE_NVML");
    FILE *file = path ? fopen(path, "r") : NULL;
    if (!file) return 0;
    unsigned count = 0;
    for (char line[256]; count < MAX_GPUS && fgets(line, sizeof line, file); count++) {
        gpu *g = &gpus[count];
        *g = (gpu){.index = count};
        for (char *at = line, *end; g->n_fields < MAX_FIELDS; at = end, g->n_fields++) {
            g->fields[g->n_fields] = strtoul(at, &end, 0);
            if (end == at) break;
            if (*end == ':') g->loads[g->n_fields] = strtoul(end + 1, &end, 0);
        }
    }
    fclose(file);
    return count;
}

static int give(unsigned *out, unsigned long value) {
    *out = (unsigned)value;
    return SUCCESS;
}

int nvmlInit_v2(void) { return refresh() ? SUCCESS : DRIVER_NOT_LOADED; }
int nvmlDeviceGetCount_v2(unsigned *count) { return give(count, refresh()); }
int nvmlSystemGetDriverVersion(char *text, unsigned size) { return snprintf(text, size, "555.12") < 0; }

int nvmlDeviceGetHandleByIndex_v2(unsigned index, gpu **device) {
    *device = &gpus[index];
    return SUCCESS;
}

int nvmlDeviceGetUUID(const gpu *device, char *text, unsigned size) {
    return snprintf(text, size, "GPU-%02x010203-0405-0607-0809-0a0b0c0d0e0f", device->index) < 0;
}

int nvmlDeviceGetName(const gpu *device __attribute__((unused)), char *text, unsigned size) {
    return snprintf(text, size, "Fake G100") < 0;
}

int nvmlDeviceGetMemoryInfo(const gpu *device __attribute__((unused)), unsigned long long total_free_used[3]) {
    total_free_used[0] = 16ULL << 30;
    return SUCCESS;
}

int nvmlDeviceGetEnforcedPowerLimit(const gpu *device __attribute__((unused)), unsigned *milliwatts) {
    return give(milliwatts, 300000);
}

int nvmlDeviceGetMaxClockInfo(const gpu *device __attribute__((unused)), int clock, unsigned *mhz) {
    return give(mhz, clock == 1 ? 2000 : 5000);
}

int nvmlDeviceGetClockInfo(const gpu *device, int clock, unsigned *mhz) {
    refresh();
    return give(mhz, clock == 1 ? device->fields[0] : 5000);
}

int nvmlDeviceGetUtilizationRates(const gpu *device, unsigned gpu_and_memory[2]) {
    return give(gpu_and_memory, device->fields[1]);
}

int nvmlDeviceGetCurrentClocksThrottleReasons(const gpu *device, unsigned long long *reasons) {
    *reasons = device->fields[2];
    return SUCCESS;
}

int nvmlDeviceGetComputeRunningProcesses_v3(const gpu *device, unsigned *count, process *processes) {
    *count = 0;
    for (unsigned i = FIRST_PID; i < device->n_fields; i++)
        processes[(*count)++] = (process){.pid = (unsigned)device->fields[i]};
    return SUCCESS;
}

int nvmlDeviceGetProcessUtilization(const gpu *device, process_sample *samples, unsigned *count,
                                    unsigned long long since_us __attribute__((unused))) {
    *count = 0;
    for (unsigned i = FIRST_PID; i < device->n_fields; i++)
        samples[(*count)++] = (process_sample){.pid = (unsigned)device->fields[i], .sm = (unsigned)device->loads[i]};
    return SUCCESS;
}

/* Under the name libcuda.so.1 this is CUDA's driver too, which numbers the GPUs backwards. It obeys one index in
 * CUDA_VISIBLE_DEVICES. */
int cuInit(unsigned flags __attribute__((unused))) { return nvmlInit_v2(); }

int cuDeviceGet(int *device, int ordinal) {
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    *device = (int)refresh() - 1 - (visible ? (int)strtol(visible, NULL, 10) : ordinal);
    return *device < 0 || (visible && ordinal > 0);
}

int cuDeviceGetUuid(unsigned char uuid[16], int device) {
    for (int i = 0; i < 16; i++) uuid[i] = (unsigned char)(i ? i : device);
    return SUCCESS;
}
