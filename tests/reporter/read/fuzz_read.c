/* Every reader, through the door that a runner's output takes. */
#include "tests/reporter/read/promises.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    rs_error err;
    rs_reading reading;
    if (rs_read_bytes(&reading, (const char *)data, size, &err) != RS_OK) return 0;
    check_result(&reading.result);
    check_result(&reading.reference);
    rs_reading_free(&reading);
    return 0;
}
