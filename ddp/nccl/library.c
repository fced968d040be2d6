#include "ddp/nccl/library.h"

#include <dlfcn.h>

rn_nccl_library rn_nccl;

rs_status rn_nccl_check(ncclResult_t result, const char *what, rs_error *err) {
    if (result == ncclSuccess) return RS_OK;
    const char *detail = rn_nccl.GetLastError ? rn_nccl.GetLastError(NULL) : "";
    return rs_fail(err, RS_DEVICE, "NCCL failed in %s: %s%s%s", what, rn_nccl.GetErrorString(result),
                   *detail ? ": " : "", detail);
}

rs_status rn_nccl_load(rs_error *err) {
    void *library = dlopen("libnccl.so.2", RTLD_NOW);
    if (!library)
        return rs_fail(err, RS_UNSUPPORTED,
                       "ranks on GPUs need NCCL: %s; install it, or add its folder to LD_LIBRARY_PATH", dlerror());
#define FIND(name) (*(void **)&rn_nccl.name = dlsym(library, "nccl" #name))
#define REQUIRE(name)                                                                                                  \
    if (!FIND(name)) return rs_fail(err, RS_UNSUPPORTED, "this NCCL lacks nccl" #name "; install 2.10 or later");
    RN_NCCL_FUNCTIONS(REQUIRE)
    FIND(GetLastError);
    FIND(CommQueryProperties);
    RS_TRY(rn_nccl_check(rn_nccl.GetVersion(&rn_nccl.version), "ncclGetVersion", err));
    if (rn_nccl.version >= NCCL_VERSION(2, 10, 0)) return RS_OK;
    return rs_fail(err, RS_UNSUPPORTED, "this NCCL (version code %d) has no bf16; install 2.10 or later",
                   rn_nccl.version);
}
