/* A safetensors file: every tensor that its header describes lies inside the file, and is read. */
#include "model/io/safetensors.h"
#include "tests/support/fuzz.h"

static void read_tensor(const rn_safetensors *file, const char *name) {
    rs_error err;
    rn_stored tensor;
    if (rn_safetensors_find(&tensor, file, name, &err) != RS_OK) return;
    size_t count = rn_dims_count(&tensor.dims);
    require(count <= file->data_bytes);
    void *values = malloc(count * (tensor.is_integer ? sizeof(int64_t) : sizeof(float)) + 1);
    require(values);
    rn_stored_read_floats(values, &tensor, &err);
    rn_stored_read_integers(values, &tensor, &err);
    free(values);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    rs_error err;
    rn_safetensors file = {0};
    if (rn_safetensors_open(&file, input_as_file(data, size), &err) == RS_OK) {
        const char *name;
        json_t *entry;
        json_object_foreach(file.header, name, entry) read_tensor(&file, name);
    }
    rn_safetensors_close(&file);
    return 0;
}
