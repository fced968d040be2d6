/* MPI's engine is a module of its own, so that rn50 starts, and runs on GPUs, where MPI is not installed. */
#include "ddp/engine.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "ddp/launch.h"

rs_status rn_mpi_engine(const rn_engine **out, rs_error *err) {
    char *path;
    RS_TRY(rn_own_path(&path, err));
    *strrchr(path, '/') = '\0';
    rs_status status = rs_string_format(&path, err, "%s/rn50-mpi.so", path);
    /* MPI's own plug-ins look for its symbols in the global scope. */
    void *module = status == RS_OK ? dlopen(path, RTLD_NOW | RTLD_GLOBAL) : NULL;
    free(path);
    RS_TRY(status);
    *out = module ? dlsym(module, "rn_mpi_module") : NULL;
    if (*out) return RS_OK;
    return rs_fail(
        err, RS_UNSUPPORTED,
        "ranks on CPUs need MPI: %s; install it (on Debian or Ubuntu: apt install libopenmpi-dev openmpi-bin) "
        "and build again",
        dlerror());
}
