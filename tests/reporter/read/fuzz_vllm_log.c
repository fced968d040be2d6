#include "tests/reporter/read/promises.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    return check_text_format(&rs_format_vllm_log, data, size);
}
