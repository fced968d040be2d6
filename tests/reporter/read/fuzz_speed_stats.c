#include "tests/reporter/read/promises.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    return check_line_reader(rs_read_speed_stats, data, size);
}
