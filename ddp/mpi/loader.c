/* MPI's engine is a module of its own, so that rn50 starts, and runs on GPUs, where MPI is not installed. */
#include "ddp/engine.h"

#include <dlfcn.h>
#include <unistd.h>

#include "base/path.h"

#define MODULE "rn50-mpi.so"

rs_status rn_mpi_engine(const rn_engine **out, rs_error *err) {
    rs_path path;
    RS_TRY(rs_path_from_program(&path, ".", MODULE, err));
    if (access(path.text, F_OK) != 0) RS_TRY(rs_path_from_program(&path, "../" RN_MODULE_DIR, MODULE, err));
    /* MPI's own plug-ins look for its symbols in the global scope. */
    void *module = dlopen(path.text, RTLD_NOW | RTLD_GLOBAL);
    *out = module ? dlsym(module, "rn_mpi_module") : NULL;
    if (*out) return RS_OK;
    return rs_fail(err, RS_UNSUPPORTED,
                   "ranks on CPUs need MPI: %s; install the package relspeed-mpi, or MPI itself (on Debian or Ubuntu: "
                   "apt install libopenmpi-dev openmpi-bin) and build again",
                   dlerror());
}
