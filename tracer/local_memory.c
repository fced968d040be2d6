#include "tracer/local_memory.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>

#include "tracer/log.h"

enum { LOCAL_SIZE_ATTRIBUTE = 3, RECENT_KERNELS = 1021, SLOTS = 65521 };

static struct {
    int (*function_attribute)(int *value, int attribute, void *function);
    int (*kernel_attribute)(int *value, int attribute, void *kernel, int device);
    int (*current_device)(int *device);
} driver;

/* A slot holds a key in its upper half and bytes in its lower. A new entry replaces whatever is there. Kernels of one
 * name can differ, as Triton's do, so the call is the better key. */
static _Atomic uint64_t by_call[SLOTS], by_name[SLOTS];

static void put(_Atomic uint64_t *table, uint32_t key, uint32_t bytes) {
    table[key % SLOTS] = (uint64_t)key << 32 | bytes;
}

static bool get(uint32_t *bytes, _Atomic uint64_t *table, uint32_t key) {
    uint64_t slot = table[key % SLOTS];
    if (slot >> 32 == key) *bytes = (uint32_t)slot;
    return slot >> 32 == key;
}

static void find_driver(void) {
    void *library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    if (!library) return;
    driver.function_attribute = dlsym(library, "cuFuncGetAttribute");
    driver.kernel_attribute = dlsym(library, "cuKernelGetAttribute");
    driver.current_device = dlsym(library, "cuCtxGetDevice");
}

static uint32_t ask_driver(void *kernel) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_driver);
    if (!driver.function_attribute || !driver.kernel_attribute || !driver.current_device) return 0;
    int bytes = 0, device = 0;
    if (driver.function_attribute(&bytes, LOCAL_SIZE_ATTRIBUTE, kernel) != 0 && driver.current_device(&device) == 0)
        driver.kernel_attribute(&bytes, LOCAL_SIZE_ATTRIBUTE, kernel, device);
    return (uint32_t)bytes;
}

void tracer_note_local_memory(const cupti_call *call, void *kernel) {
    static _Thread_local struct recent_kernel {
        void *kernel;
        uint32_t name, bytes;
    } recent[RECENT_KERNELS];
    struct recent_kernel *known = &recent[(uintptr_t)kernel % RECENT_KERNELS];
    if (known->kernel != kernel)
        *known =
            (struct recent_kernel){kernel, (uint32_t)tracer_hash(call->symbol ? call->symbol : ""), ask_driver(kernel)};
    put(by_call, call->correlation, known->bytes);
    put(by_name, known->name, known->bytes);
}

uint32_t tracer_local_bytes(uint32_t correlation, const char *name) {
    uint32_t bytes = 0;
    if (!get(&bytes, by_call, correlation)) get(&bytes, by_name, (uint32_t)tracer_hash(name));
    return bytes;
}
