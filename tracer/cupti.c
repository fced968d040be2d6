/* Finds CUPTI at run time: in the process, in pip's packages or in a CUDA toolkit. */
#include "tracer/cupti.h"

#include <dlfcn.h>
#include <glob.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tracer/log.h"

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

cupti_functions cupti;

/* The newest comes first. One that is too new for the driver says so, and the next is tried. */
static const char *const file_names[] = {"libcupti.so.13", "libcupti.so.12"};

/* Where those lie in a toolkit, a conda environment or a Python installation, as patterns. */
static const char *const places[] = {"lib64", "lib", "extras/CUPTI/lib64", "lib/python3*/*-packages/nvidia/*/lib"};

typedef struct {
    cupti_callback *callback;
    char misfit[PATH_MAX]; /* the first CUPTI that could not be used */
    int result;            /* of its subscription */
} search;

static bool find_functions(void *library) {
    const struct {
        const char *name;
        void *field;
    } functions[] = {
        {"cuptiGetResultString", &cupti.result_string},
        {"cuptiSubscribe", &cupti.subscribe},
        {"cuptiGetCallbackName", &cupti.callback_name},
        {"cuptiEnableCallback", &cupti.enable_callback},
        {"cuptiActivityRegisterTimestampCallback", &cupti.set_clock},
        {"cuptiActivityRegisterCallbacks", &cupti.set_buffers},
        {"cuptiActivityEnable", &cupti.enable_activity},
        {"cuptiActivityGetNextRecord", &cupti.next_record},
        {"cuptiActivityGetNumDroppedRecords", &cupti.count_dropped},
        {"cuptiActivityFlushAll", &cupti.flush},
    };
    for (size_t i = 0; i < COUNT(functions); i++) {
        void *address = dlsym(library, functions[i].name);
        if (!address) return false;
        memcpy(functions[i].field, &address, sizeof address);
    }
    return true;
}

static bool try_file(search *s, const char *path, int flags) {
    if (s->result == CUPTI_HAS_SUBSCRIBER) return false;
    void *library = dlopen(path, RTLD_LAZY | flags);
    if (!library) return false;
    int result =
        find_functions(library) ? cupti.subscribe(&cupti.subscriber, s->callback, NULL) : CUPTI_NOT_INITIALIZED;
    if (result == CUPTI_OK) return true;
    if (!s->misfit[0]) snprintf(s->misfit, sizeof s->misfit, "%s", path);
    if (!s->result || result == CUPTI_HAS_SUBSCRIBER) s->result = result;
    return false;
}

/* Tries the folders that match ROOT/PLACE. */
static bool try_folders(search *s, const char *root, size_t root_size, const char *place) {
    bool found = false;
    for (size_t i = 0; i < COUNT(file_names) && !found; i++) {
        char pattern[PATH_MAX];
        glob_t matches;
        snprintf(pattern, sizeof pattern, "%.*s/%s/%s", (int)root_size, root, place, file_names[i]);
        if (glob(pattern, 0, NULL, &matches) != 0) continue;
        for (size_t m = matches.gl_pathc; m > 0 && !found; m--) found = try_file(s, matches.gl_pathv[m - 1], 0);
        globfree(&matches);
    }
    return found;
}

static bool try_installation(search *s, const char *root, size_t root_size) {
    for (size_t i = 0; i < COUNT(places); i++)
        if (try_folders(s, root, root_size, places[i])) return true;
    return false;
}

static bool try_by_name(search *s, int flags) {
    for (size_t i = 0; i < COUNT(file_names); i++)
        if (try_file(s, file_names[i], flags)) return true;
    return false;
}

/* The folders of Python packages that the process has loaded libraries from. */
typedef struct {
    char *paths[8];
    size_t count;
} package_folders;

static int note_package_folder(struct dl_phdr_info *library, size_t size, void *untyped) {
    (void)size;
    package_folders *folders = untyped;
    const char *end = strstr(library->dlpi_name, "-packages/");
    if (!end || folders->count == COUNT(folders->paths)) return 0;
    size_t length = (size_t)(end - library->dlpi_name) + strlen("-packages");
    for (size_t i = 0; i < folders->count; i++)
        if (strncmp(folders->paths[i], library->dlpi_name, length) == 0) return 0;
    folders->paths[folders->count] = strndup(library->dlpi_name, length);
    folders->count += folders->paths[folders->count] != NULL;
    return 0;
}

static bool try_python_packages(search *s) {
    package_folders folders = {0};
    dl_iterate_phdr(note_package_folder, &folders);
    bool found = false;
    for (size_t i = 0; i < folders.count; i++) {
        found = found || try_folders(s, folders.paths[i], strlen(folders.paths[i]), "nvidia/*/lib");
        free(folders.paths[i]);
    }
    return found;
}

/* Those that the variables name, those with a folder `bin` on the PATH, and the usual ones. */
static bool try_installations(search *s) {
    const char *const named[] = {getenv("CUDA_HOME"), getenv("CUDA_PATH")}, *const usual = "/usr/local/cuda*";
    for (size_t i = 0; i < COUNT(named); i++)
        if (named[i] && named[i][0] == '/' && try_installation(s, named[i], strlen(named[i]))) return true;
    for (const char *entry = getenv("PATH"); entry && *entry; entry += strspn(entry, ":")) {
        size_t size = strcspn(entry, ":"), root_size = size - strlen("/bin");
        bool is_bin = entry[0] == '/' && size > strlen("/bin") && strncmp(entry + root_size, "/bin", 4) == 0;
        if (is_bin && try_installation(s, entry, root_size)) return true;
        entry += size;
    }
    return try_installation(s, usual, strlen(usual));
}

static void explain(const search *s, const char *chosen) {
    if (s->result == CUPTI_HAS_SUBSCRIBER)
        tracer_log_problem("another profiler, such as torch.profiler or nsys, is using CUPTI in the runner");
    else if (s->result)
        tracer_log_problem("%s does not fit the driver (CUPTI error %d); install a CUPTI that is no newer than the "
                           "driver's CUDA, or name one in " RS_TRACE_CUPTI_VARIABLE,
                           s->misfit, s->result);
    else if (chosen)
        tracer_log_problem(RS_TRACE_CUPTI_VARIABLE " names %s, which cannot be loaded", chosen);
    else
        tracer_log_problem("CUPTI was not found; install the CUDA toolkit or pip's nvidia-cuda-cupti "
                           "(nvidia-cuda-cupti-cu12 for CUDA 12), or name libcupti in " RS_TRACE_CUPTI_VARIABLE);
}

bool tracer_load_cupti(cupti_callback *callback) {
    search s = {.callback = callback};
    const char *chosen = getenv(RS_TRACE_CUPTI_VARIABLE);
    if (chosen && !*chosen) chosen = NULL;
    /* The program's own copy comes first, whether it has loaded that already or may do so later. */
    bool found =
        chosen ? try_file(&s, chosen, 0)
               : try_by_name(&s, RTLD_NOLOAD) || try_python_packages(&s) || try_by_name(&s, 0) || try_installations(&s);
    if (!found) explain(&s, chosen);
    return found;
}

bool tracer_check_cupti(int result) {
    if (result == CUPTI_OK) return true;
    const char *text = NULL;
    cupti.result_string(result, &text);
    tracer_log_problem("CUPTI cannot trace with this driver and GPU (%s)", text ? text : "unknown error");
    return false;
}
