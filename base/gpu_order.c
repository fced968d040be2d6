#include "base/gpu_order.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/gpu.h"

enum { UUID_BYTES = 16, PATIENCE_S = 60 };

static bool load(void *function, void *library, const char *name) {
    void *address = dlsym(library, name);
    memcpy(function, &address, sizeof address);
    return address;
}

static void print_uuid(int fd, const unsigned char uuid[UUID_BYTES]) {
    dprintf(fd, "GPU");
    for (int i = 0; i < UUID_BYTES; i++)
        dprintf(fd, i == 0 || i == 4 || i == 6 || i == 8 || i == 10 ? "-%02x" : "%02x", uuid[i]);
    dprintf(fd, ",");
}

/* Every function of CUDA's driver returns 0 for success. */
static void print_uuids(int fd) {
    int (*init)(unsigned flags), (*get_device)(int *device, int ordinal), (*get_uuid)(unsigned char *uuid, int device);
    void *cuda = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!cuda || !load(&init, cuda, "cuInit") || !load(&get_device, cuda, "cuDeviceGet")) return;
    if (!load(&get_uuid, cuda, "cuDeviceGetUuid") || init(0) != 0) return;
    unsigned char uuid[UUID_BYTES];
    for (int ordinal = 0, device; ordinal < RS_MAX_GPUS; ordinal++) {
        if (get_device(&device, ordinal) != 0 || get_uuid(uuid, device) != 0) return;
        print_uuid(fd, uuid);
    }
}

const char *rs_cuda_device_uuids(void) {
    static char uuids[RS_MAX_GPUS * sizeof "GPU-xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx" + 1];
    static bool asked;
    int ends[2];
    if (!asked && pipe(ends) == 0) {
        pid_t child = fork();
        if (child == 0) {
            alarm(PATIENCE_S); /* a driver with a dead GPU can hang */
            print_uuids(ends[1]);
            _exit(0);
        }
        close(ends[1]);
        if (child > 0) waitpid(child, NULL, 0);
        if (read(ends[0], uuids, sizeof uuids - 1) <= 0) uuids[0] = '\0';
        close(ends[0]);
    }
    asked = true;
    return uuids[0] ? uuids : NULL;
}
