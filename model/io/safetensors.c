/* A file is the header's length as 8 bytes, the header as JSON, and the tensors' bytes. All is little-endian. */
#include "model/io/safetensors.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/json.h"
#include "model/graph/dtype.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "tensors are copied as they are stored");

#define MAX_PIPED_BYTES ((size_t)64 << 30)

enum { LENGTH_BYTES = 8, MAX_HEADER_BYTES = 100 << 20, CHUNK_VALUES = 4096 };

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
                       "\"Converting a PyTorch checkpoint\" in the manual's rn50.md shows how to convert it");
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

static rs_status read_bytes(void *out, FILE *stream, size_t start, size_t size, rs_error *err) {
    bool placed = fseeko(stream, (off_t)start, SEEK_SET) == 0;
    if (placed && fread(out, 1, size, stream) == size) return RS_OK;
    return rs_fail(err, RS_IO, "cannot read it: %s", feof(stream) ? "it was cut short while in use" : strerror(errno));
}

static rs_status parse_header(rn_safetensors *file, const char *text, rs_error *err) {
    rs_status status = rs_json_parse(&file->header, text, err);
    if (status != RS_OK) {
        rs_error_prefix(err, "the header is damaged");
        return status;
    }
    file->metadata = json_incref(json_object_get(file->header, "__metadata__"));
    json_object_del(file->header, "__metadata__");
    return require_all_data(file, err);
}

static rs_status read_header(rn_safetensors *file, size_t size, rs_error *err) {
    char start[32] = "";
    if (size) RS_TRY(read_bytes(start, file->stream, 0, size < sizeof start ? size : sizeof start - 1, err));
    uint64_t length;
    memcpy(&length, start, LENGTH_BYTES);
    if (!length || length > MAX_HEADER_BYTES || start[LENGTH_BYTES] != '{') return refuse_format(start, size, err);
    if (length > size - LENGTH_BYTES)
        return rs_fail(err, RS_INVALID, "the file is truncated: it ends inside its header; fetch it again");
    file->data_start = LENGTH_BYTES + length;
    file->data_bytes = size - file->data_start;
    char *text = calloc(length + 1, 1);
    if (!text) return rs_fail_memory(err);
    rs_status status = read_bytes(text, file->stream, LENGTH_BYTES, length, err);
    if (status == RS_OK) status = parse_header(file, text, err);
    free(text);
    return status;
}

rs_status rn_safetensors_open(rn_safetensors *file, const char *path, rs_error *err) {
    struct stat info;
    size_t size;
    if (stat(path, &info) == 0 && S_ISREG(info.st_mode)) {
        size = (size_t)info.st_size;
        file->stream = fopen(path, "rbe");
    } else { /* tensors are read in any order, and a pipe cannot go back */
        RS_TRY(rs_file_read(&file->piped, &size, path, MAX_PIPED_BYTES, err));
        file->stream = fmemopen(file->piped, size, "r");
    }
    rs_status status =
        file->stream ? read_header(file, size, err) : rs_fail(err, RS_IO, "cannot read it: %s", strerror(errno));
    if (status != RS_OK) rs_error_prefix(err, "%s", path);
    return status;
}

void rn_safetensors_close(rn_safetensors *file) {
    if (file->stream) fclose(file->stream);
    free(file->piped);
    json_decref(file->header);
    json_decref(file->metadata);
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
    out->stream = file->stream;
    out->start = file->data_start + range.sizes[0];
    return RS_OK;
}

rn_stored rn_stored_rows(const rn_stored *tensor, size_t first, size_t count) {
    rn_stored rows = *tensor;
    rows.dims.sizes[0] = 1;
    rows.start += first * rn_dims_count(&rows.dims) * types[rows.type].bytes;
    rows.dims.sizes[0] = count;
    return rows;
}

/* A piece of a tensor, as the file has it. */
typedef union {
    float f32[CHUNK_VALUES];
    double f64[CHUNK_VALUES];
    uint16_t half[CHUNK_VALUES];
    int32_t i32[CHUNK_VALUES];
    int64_t i64[CHUNK_VALUES];
} chunk;

/* Reads as many values as fit, from value number `first` on, and gives their number. */
static rs_status read_chunk(chunk *out, size_t *count, const rn_stored *tensor, size_t first, rs_error *err) {
    size_t left = rn_dims_count(&tensor->dims) - first, width = types[tensor->type].bytes;
    *count = left < CHUNK_VALUES ? left : CHUNK_VALUES;
    return read_bytes(out, tensor->stream, tensor->start + first * width, *count * width, err);
}

static void to_floats(float *out, const chunk *stored, int type, size_t count) {
    if (type == F64)
        for (size_t i = 0; i < count; i++) out[i] = (float)stored->f64[i];
    else
        rn_to_float(out, stored, type == F32 ? RN_F32 : type == F16 ? RN_F16 : RN_BF16, count);
}

rs_status rn_stored_read_floats(float *out, const rn_stored *tensor, rs_error *err) {
    if (tensor->is_integer)
        return rs_fail(err, RS_INVALID, "\"%s\" holds integers; use F32, F16 or BF16", tensor->name);
    layout l = layout_of(&tensor->dims);
    chunk stored;
    float values[CHUNK_VALUES];
    size_t channel = 0, pixel = 0;
    for (size_t first = 0, count; first < rn_dims_count(&tensor->dims); first += count) {
        RS_TRY(read_chunk(&stored, &count, tensor, first, err));
        to_floats(values, &stored, tensor->type, count);
        for (size_t i = 0; i < count; i++) {
            if (!isfinite(values[i]))
                return rs_fail(err, RS_INVALID, "\"%s\" holds a NaN or an infinity", tensor->name);
            out[pixel * l.channels + channel] = values[i];
            if (++pixel < l.pixels) continue;
            pixel = 0;
            if (++channel < l.channels) continue;
            channel = 0;
            out += l.channels * l.pixels;
        }
    }
    return RS_OK;
}

rs_status rn_stored_read_integers(int64_t *out, const rn_stored *tensor, rs_error *err) {
    if (!tensor->is_integer)
        return rs_fail(err, RS_INVALID, "\"%s\" has the type %s; use I64", tensor->name, types[tensor->type].name);
    chunk stored;
    for (size_t first = 0, count; first < rn_dims_count(&tensor->dims); first += count) {
        RS_TRY(read_chunk(&stored, &count, tensor, first, err));
        for (size_t i = 0; i < count; i++) out[first + i] = tensor->type == I64 ? stored.i64[i] : stored.i32[i];
    }
    return RS_OK;
}

rs_status rn_safetensors_write_header(FILE *stream, const rn_to_store *tensors, size_t count, json_t *metadata,
                                      rs_error *err) {
    rs_text text = {0};
    rs_text_add(&text, "{\"__metadata__\":{\"format\":\"pt\"");
    const char *key;
    json_t *value;
    json_object_foreach(metadata, key, value) {
        if (!strcmp(key, "format")) continue; /* metadata that was loaded has it already */
        rs_text_addf(&text, ",\"%s\":", key);
        rs_json_write_line(&text, value);
    }
    rs_text_add_char(&text, '}');
    for (size_t i = 0, offset = 0; i < count; i++) {
        int type = tensors[i].integers ? I64 : F32;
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
    if (l.channels == 1 || l.pixels == 1) {
        fwrite(values, sizeof *values, l.matrices * l.channels * l.pixels, stream);
        return;
    }
    float transposed[CHUNK_VALUES];
    size_t count = 0;
    for (size_t n = 0; n < l.matrices; n++, values += l.channels * l.pixels) {
        for (size_t c = 0; c < l.channels; c++) {
            for (size_t p = 0; p < l.pixels; p++) {
                transposed[count++] = values[p * l.channels + c];
                if (count < CHUNK_VALUES) continue;
                fwrite(transposed, sizeof *transposed, count, stream);
                count = 0;
            }
        }
    }
    fwrite(transposed, sizeof *transposed, count, stream);
}

rs_status rn_safetensors_save(const char *path, const rn_to_store *tensors, size_t count, json_t *metadata,
                              rs_error *err) {
    rs_atomic_file file = {0};
    rs_status status;
    RS_CHECK(rs_atomic_open(&file, path, err));
    RS_CHECK(rn_safetensors_write_header(file.stream, tensors, count, metadata, err));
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
