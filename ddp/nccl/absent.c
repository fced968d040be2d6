#include "ddp/engine.h"

rs_status rn_nccl_engine(const rn_engine **out, rs_error *err) {
    *out = NULL;
    return rs_fail(err, RS_UNSUPPORTED,
                   "this rn50 was built without NCCL; install its headers (libnccl-dev) and run cmake again");
}
