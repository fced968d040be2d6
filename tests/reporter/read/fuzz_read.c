/* Every reader, through the door that a runner's output takes. */
#include "tests/reporter/read/promises.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    rs_error err;
    rs_reading reading;
    if (rs_read_bytes(&reading, (const char *)data, size, NULL, &err) == RS_OK) check_reading(&reading);
    return 0;
}
