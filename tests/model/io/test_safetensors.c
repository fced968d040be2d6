#include <unistd.h>

#include "base/file.h"
#include "model/io/inputs.h"
#include "model/io/safetensors.h"
#include "tests/support/unit.h"

static rs_error err;
static char path[] = "/tmp/rn50-tensors-XXXXXX";

#define TENSOR(name, type, shape, range)                                                                               \
    "\"" name "\":{\"dtype\":\"" type "\",\"shape\":[" shape "],\"data_offsets\":[" range "]}"
#define ONE_IMAGE TENSOR("images", "F16", "1,3,1,1", "0,6")

static void write_file(const char *header, const void *data, size_t size) {
    uint64_t length = strlen(header);
    FILE *file = fopen(path, "wb");
    fwrite(&length, sizeof length, 1, file);
    fputs(header, file);
    fwrite(data, 1, size, file);
    fclose(file);
}

static float loaded[12];

static rs_status load(rn_inputs *inputs) {
    RS_TRY(rn_inputs_open(inputs, path, &err));
    for (int i = 0; i < inputs->shape.n; i++) RS_TRY(rn_inputs_read_images(loaded + 6 * i, inputs, i, 1, &err));
    return rn_inputs_read_labels(inputs, 1000, &err);
}

static void reads_each_type_at_any_alignment(void **unused) {
    (void)unused;
    static const char header[] = "{" TENSOR("a", "F16", "1", "1,3") "," TENSOR("b", "BF16", "1", "3,5") "," TENSOR(
        "c", "F32", "", "5,9") "," TENSOR("d", "F64", "1,1", "9,17") "}";
    static const uint8_t data[] = {9, 0, 0xbe, 0xc0, 0xbf, 0, 0, 0xc0, 0xbf, 0, 0, 0, 0, 0, 0, 0xf8, 0xbf};
    write_file(header, data, sizeof data);
    rn_safetensors file = {0};
    assert_ok(rn_safetensors_open(&file, path, &err));
    for (char name[] = "a"; *name <= 'd'; ++*name) {
        rn_stored stored;
        float value;
        assert_ok(rn_safetensors_find(&stored, &file, name, &err));
        assert_ok(rn_stored_read_floats(&value, &stored, &err));
        assert_float_equal(value, -1.5, 0);
    }
    rn_safetensors_close(&file);
}

static void stores_channels_first_and_loads_them_last(void **unused) {
    (void)unused;
    static const float images[] = {0, 2, 4, 1, 3, 5, 6, 8, 10, 7, 9, 11};
    static const int64_t labels[] = {999, 0};
    const rn_to_store tensors[] = {{"labels", {1, {2}}, .integers = labels},
                                   {"images", {4, {2, 3, 1, 2}}, .floats = images}};
    assert_ok(rn_safetensors_save(path, tensors, RS_COUNT(tensors), NULL, &err));
    char *bytes;
    size_t size;
    float stored[RS_COUNT(images)];
    assert_ok(rs_file_read(&bytes, &size, path, 1 << 20, &err));
    assert_int_equal(bytes[0] % 8, 0);
    memcpy(stored, bytes + size - sizeof stored, sizeof stored);
    free(bytes);
    for (size_t i = 0; i < RS_COUNT(stored); i++) assert_float_equal(stored[i], i, 0);

    rn_inputs inputs = {0};
    assert_ok(load(&inputs));
    assert_memory_equal(&inputs.shape, &((rn_shape){2, 1, 2, 3}), sizeof inputs.shape);
    assert_memory_equal(loaded, images, sizeof images);
    assert_int_equal(inputs.labels[0], 999);
    rn_inputs_close(&inputs);

    for (off_t left = (off_t)size - 1; left >= 0; left--) {
        assert_int_equal(truncate(path, left), 0);
        assert_refused(load(&inputs), left > 8 ? "truncated" : left ? "not a safetensors" : "empty");
        rn_inputs_close(&inputs);
    }
}

static void names_what_is_wrong(void **unused) {
    (void)unused;
    static const struct {
        const char *header, *words;
    } cases[] = {
        {"[]", "not a safetensors file"},
        {"{\"images\":", "header is damaged"},
        {"{" ONE_IMAGE "," ONE_IMAGE "}", "header is damaged"},
        {"{}", "no tensor \"images\""},
        {"{\"images\":3}", "lacks a valid"},
        {"{" TENSOR("images", "F16", "1,3,-1,1", "0,6") "}", "lacks a valid"},
        {"{" TENSOR("images", "F16", "1,1,1,1,1,1,1,1,3", "0,6") "}", "lacks a valid"},
        {"{" TENSOR("images", "F16", "1,3,1,1", "6,0") "}", "do not fit"},
        {"{" TENSOR("images", "F16", "1,3,1,2", "0,6") "}", "do not fit"},
        {"{" TENSOR("images", "F32", "1,3,4294967296,4294967296", "0,0") "}", "do not fit"},
        {"{" TENSOR("images", "F16", "1,3,1,1", "1000,1006") "}", "truncated"},
        {"{" TENSOR("images", "U8", "1,3,1,1", "0,3") "}", "type U8"},
        {"{" TENSOR("images", "I32", "1,3,1,1", "0,12") "}", "holds integers"},
        {"{" TENSOR("images", "F16", "1,1,1,3", "0,6") "}", "[1, 1, 1, 3]; use [N, 3, H, W]"},
        {"{" TENSOR("images", "F16", "0,3,1,1", "0,0") "}", "use [N, 3, H, W]"},
        {"{" TENSOR("images", "F16", "1,3,1,1", "10,16") "}", "NaN"},
        {"{" ONE_IMAGE "}", "no tensor \"labels\""},
        {"{" ONE_IMAGE "," TENSOR("labels", "I32", "2", "0,8") "}", "one for each image"},
        {"{" ONE_IMAGE "," TENSOR("labels", "F32", "1", "0,4") "}", "use I64"},
        {"{" ONE_IMAGE "," TENSOR("labels", "I32", "1", "8,12") "}", "label 0 is 1000"},
        {"{" ONE_IMAGE "," TENSOR("labels", "I32", "1", "12,16") "}", "label 0 is -1"},
    };
    static const int32_t data[] = {0, 0, 1000, -1};
    for (size_t i = 0; i < RS_COUNT(cases); i++) {
        write_file(cases[i].header, data, sizeof data);
        rn_inputs inputs = {0};
        assert_refused(load(&inputs), cases[i].words);
        assert_non_null(strstr(err.message, path));
        rn_inputs_close(&inputs);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(reads_each_type_at_any_alignment),
                                       cmocka_unit_test(stores_channels_first_and_loads_them_last),
                                       cmocka_unit_test(names_what_is_wrong)};
    close(mkstemp(path));
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    unlink(path);
    return failed;
}
