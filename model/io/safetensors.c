/* A file is the header's length as 8 bytes, the header as JSON, and the tensors' bytes. All is little-endian. */
#include "model/io/safetensors.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/json.h"
#include "model/dtype.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "tensors are copied as they are stored");

#define MAX_FILE_BYTES ((size_t)64 << 30)

enum { LENGTH_BYTES = 8, MAX_HEADER_BYTES = 100 << 20 };

enum { F32, F16, BF16, F64, I64, I32, TYPE_COUNT };
static const struct {
    const char *name;
    size_t bytes;
} types[TYPE_COUNT] = {{"F32", 4}, {"F16", 2}, {"BF16", 2}, {"F64", 8}, {"I64", 8}, {"I32", 4}};

size_t rn_dims_count(const rn_dims *dims) {
    size_t count = 1;
    for (int i = 0; i < dims->rank; i++) count *= dims->sizes[i];
    return count;
}

rn_dims_text rn_dims_format(const rn_dims *dims) {
    rn_dims_text out = {"["};
    size_t at = 1;
    for (int i = 0; i < dims->rank; i++)
        at += snprintf(out.text + at, sizeof out.text - at, "%s%zu", i ? ", " : "", dims->sizes[i]);
    out.text[at] = ']';
    return out;
}

/* A tensor as a stack of matrices that are transposed between the file and memory. */
typedef struct {
    size_t matrices, channels, pixels;
} layout;

static layout layout_of(const rn_dims *dims) {
    if (dims->rank != 4) return (layout){1, 1, rn_dims_count(dims)};
    return (layout){dims->sizes[0], dims->sizes[1], dims->sizes[2] * dims->sizes[3]};
}

static rs_status refuse_format(const char *bytes, size_t size, rs_error *err) {
    if (!size) return rs_fail(err, RS_INVALID, "the file is empty");
    if (rs_after(bytes, "PK\3\4") || rs_after(bytes, "\x80\2"))
        return rs_fail(err, RS_INVALID,
                       "this is a zip file or a pickle, as torch.save writes, not safetensors; "
                       "convert it with safetensors.torch.save_file(torch.load(OLD), NEW)");
    if (rs_after(bytes, "version https://git-lfs"))
        return rs_fail(err, RS_INVALID, "this is a Git LFS pointer; fetch the file itself with `git lfs pull`");
    return rs_fail(err, RS_INVALID, "this is not a safetensors file");
}

static rs_status require_all_data(const rn_safetensors *file, rs_error *err) {
    const char *name;
    json_t *entry;
    double needed = 0;
    json_object_foreach(file->header, name, entry) needed =
        fmax(needed, json_number_value(json_array_get(json_object_get(entry, "data_offsets"), 1)));
    if (needed <= (double)file->data_bytes) return RS_OK;
    return rs_fail(err, RS_INVALID, "the file is truncated: it holds %zu of its tensors' %.0f bytes; fetch it again",
                   file->data_bytes, needed);
}

static rs_status parse(rn_safetensors *file, size_t size, rs_error *err) {
    uint64_t length = 0;
    if (size > LENGTH_BYTES) memcpy(&length, file->bytes, LENGTH_BYTES);
    if (!length || length > MAX_HEADER_BYTES || file->bytes[LENGTH_BYTES] != '{')
        return refuse_format(file->bytes, size, err);
    if (length > size - LENGTH_BYTES)
        return rs_fail(err, RS_INVALID, "the file is truncated: it ends inside its header; fetch it again");
    file->data = file->bytes + LENGTH_BYTES + length;
    file->data_bytes = size - LENGTH_BYTES - length;
    char *text = strndup(file->bytes + LENGTH_BYTES, length);
    if (!text) return rs_fail_memory(err);
    rs_status status = rs_json_parse(&file->header, text, err);
    free(text);
    if (status != RS_OK) {
        rs_error_prefix(err, "the header is damaged");
        return status;
    }
    json_object_del(file->header, "__metadata__");
    return require_all_data(file, err);
}

rs_status rn_safetensors_open(rn_safetensors *file, const char *path, rs_error *err) {
    size_t size;
    RS_TRY(rs_file_read(&file->bytes, &size, path, MAX_FILE_BYTES, err));
    rs_status status = parse(file, size, err);
    if (status != RS_OK) rs_error_prefix(err, "%s", path);
    return status;
}

void rn_safetensors_close(rn_safetensors *file) {
    free(file->bytes);
    json_decref(file->header);
    *file = (rn_safetensors){0};
}

static bool read_sizes(rn_dims *out, const json_t *array) {
    if (!json_is_array(array) || json_array_size(array) > RN_MAX_RANK) return false;
    out->rank = (int)json_array_size(array);
    for (int i = 0; i < out->rank; i++) {
        const json_t *size = json_array_get(array, i);
        if (!json_is_integer(size) || json_integer_value(size) < 0) return false;
        out->sizes[i] = (size_t)json_integer_value(size);
    }
    return true;
}

static bool fills(const rn_stored *tensor, size_t begin, size_t end) {
    size_t bytes = types[tensor->type].bytes;
    for (int i = 0; i < tensor->dims.rank; i++)
        if (__builtin_mul_overflow(bytes, tensor->dims.sizes[i], &bytes)) return false;
    return begin <= end && end - begin == bytes;
}

rs_status rn_safetensors_find(rn_stored *out, const rn_safetensors *file, const char *name, rs_error *err) {
    void *found = json_object_iter_at(file->header, name);
    if (!found) return rs_fail(err, RS_INVALID, "there is no tensor \"%s\"", name);
    const json_t *entry = json_object_iter_value(found);
    const char *type = rs_json_get_string(entry, "dtype");
    *out = (rn_stored){.name = json_object_iter_key(found)};
    rn_dims range;
    if (!type || !read_sizes(&out->dims, json_object_get(entry, "shape")) ||
        !read_sizes(&range, json_object_get(entry, "data_offsets")) || range.rank != 2)
        return rs_fail(err, RS_INVALID, "the header is damaged: \"%s\" lacks a valid dtype, shape or data_offsets",
                       name);
    while (out->type < TYPE_COUNT && strcmp(types[out->type].name, type) != 0) out->type++;
    if (out->type == TYPE_COUNT)
        return rs_fail(err, RS_UNSUPPORTED, "\"%s\" has the type %.16s; use F32, F16 or BF16, and I64 for integers",
                       name, type);
    if (!fills(out, range.sizes[0], range.sizes[1]))
        return rs_fail(err, RS_INVALID, "the header is damaged: the bytes of \"%s\" do not fit its shape %s", name,
                       rn_dims_format(&out->dims).text);
    out->is_integer = out->type == I64 || out->type == I32;
    out->data = file->data + range.sizes[0];
    return RS_OK;
}

/* Tensors need not be aligned in a file. */
static float float_at(const char *data, int type) {
    union {
        float f32;
        double f64;
        uint16_t half;
    } stored;
    float value;
    switch (type) {
    case F32: memcpy(&stored, data, sizeof stored.f32); return stored.f32;
    case F64: memcpy(&stored, data, sizeof stored.f64); return (float)stored.f64;
    default:
        memcpy(&stored, data, sizeof stored.half);
        rn_to_float(&value, &stored.half, type == F16 ? RN_F16 : RN_BF16, 1);
        return value;
    }
}

rs_status rn_stored_read_floats(float *out, const rn_stored *tensor, rs_error *err) {
    if (tensor->is_integer)
        return rs_fail(err, RS_INVALID, "\"%s\" holds integers; use F32, F16 or BF16", tensor->name);
    layout l = layout_of(&tensor->dims);
    const char *data = tensor->data;
    for (size_t n = 0; n < l.matrices; n++, out += l.channels * l.pixels) {
        for (size_t c = 0; c < l.channels; c++) {
            for (size_t p = 0; p < l.pixels; p++, data += types[tensor->type].bytes) {
                float value = float_at(data, tensor->type);
                if (!isfinite(value))
                    return rs_fail(err, RS_INVALID, "\"%s\" holds a NaN or an infinity", tensor->name);
                out[p * l.channels + c] = value;
            }
        }
    }
    return RS_OK;
}

rs_status rn_stored_read_integers(int64_t *out, const rn_stored *tensor, rs_error *err) {
    size_t count = rn_dims_count(&tensor->dims);
    if (!tensor->is_integer)
        return rs_fail(err, RS_INVALID, "\"%s\" has the type %s; use I64", tensor->name, types[tensor->type].name);
    if (tensor->type == I64) memcpy(out, tensor->data, count * sizeof *out);
    for (size_t i = 0; tensor->type == I32 && i < count; i++) {
        int32_t value;
        memcpy(&value, tensor->data + i * sizeof value, sizeof value);
        out[i] = value;
    }
    return RS_OK;
}

static rs_status write_header(FILE *stream, const rn_to_store *tensors, size_t count, rs_error *err) {
    rs_text text = {0};
    rs_text_add(&text, "{\"__metadata__\":{\"format\":\"pt\"}");
    for (size_t i = 0, offset = 0; i < count; i++) {
        int type = tensors[i].floats ? F32 : I64;
        size_t end = offset + rn_dims_count(&tensors[i].dims) * types[type].bytes;
        rs_text_addf(&text, ",\"%s\":{\"dtype\":\"%s\",\"shape\":%s,\"data_offsets\":[%zu,%zu]}", tensors[i].name,
                     types[type].name, rn_dims_format(&tensors[i].dims).text, offset, end);
        offset = end;
    }
    rs_text_addf(&text, "}%*s", (int)(7 - text.size % 8), ""); /* aligns the data */
    uint64_t length = text.size;
    char *header;
    RS_TRY(rs_text_take(&header, &text, err));
    fwrite(&length, sizeof length, 1, stream);
    fputs(header, stream);
    free(header);
    return RS_OK;
}

static void write_floats(FILE *stream, const float *values, layout l) {
    for (size_t n = 0; n < l.matrices; n++, values += l.channels * l.pixels) {
        if (l.channels == 1 || l.pixels == 1) {
            fwrite(values, sizeof *values, l.channels * l.pixels, stream);
            continue;
        }
        for (size_t c = 0; c < l.channels; c++)
            for (size_t p = 0; p < l.pixels; p++)
                fwrite_unlocked(&values[p * l.channels + c], sizeof *values, 1, stream);
    }
}

rs_status rn_safetensors_save(const char *path, const rn_to_store *tensors, size_t count, rs_error *err) {
    rs_atomic_file file = {0};
    rs_status status;
    RS_CHECK(rs_atomic_open(&file, path, err));
    RS_CHECK(write_header(file.stream, tensors, count, err));
    for (const rn_to_store *tensor = tensors; tensor < tensors + count; tensor++) {
        if (tensor->floats) {
            write_floats(file.stream, tensor->floats, layout_of(&tensor->dims));
        } else {
            fwrite(tensor->integers, sizeof *tensor->integers, rn_dims_count(&tensor->dims), file.stream);
        }
    }
    status = rs_atomic_commit(&file, err);
done:
    rs_atomic_discard(&file);
    return status;
}
