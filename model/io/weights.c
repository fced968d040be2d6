#include "model/io/weights.h"

#include <float.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

#define MOMENTUM ".momentum"
#define MAX_BATCHES (INT64_MAX / 2) /* leaves room for training to add to it */

/* How a file names its tensors. */
typedef struct {
    rn_naming naming;
    char prefix[256];
} spelling;

typedef struct {
    char text[512];
} key;

static key key_of(const spelling *s, const char *name, const char *suffix) {
    key k;
    snprintf(k.text, sizeof k.text, "%s%s%s", s->prefix, rn_name_in_file(name, s->naming).text, suffix);
    return k;
}

static key counter_key(const spelling *s, const rn_state_entry *variance) {
    char name[2 * RN_NAME_BYTES];
    snprintf(name, sizeof name, "%.*s.num_batches_tracked", (int)(strrchr(variance->name, '.') - variance->name),
             variance->name);
    return key_of(s, name, "");
}

static rn_dims stored_dims(const rn_state_entry *entry) {
    rn_shape s = entry->shape;
    if (rn_state_is_vector(entry)) return (rn_dims){1, {s.c}};
    return entry->kind == RN_HEAD_WEIGHT ? (rn_dims){2, {s.n, s.c}} : (rn_dims){4, {s.n, s.c, s.h, s.w}};
}

void rn_weights_free(rn_weights *weights) {
    rn_state_destroy(weights->state);
    rn_state_destroy(weights->momenta);
    *weights = (rn_weights){0};
}

/* --- Telling the network --- */

static rs_status find_spelling(spelling *out, json_t *header, rs_error *err) {
    for (out->naming = 0; out->naming < RN_NAMINGS; out->naming++) {
        rn_tensor_name ending = rn_name_in_file(RN_LANDMARK, out->naming);
        for (void *at = json_object_iter(header); at; at = json_object_iter_next(header, at)) {
            const char *name = json_object_iter_key(at);
            if (!rs_ends_with(name, ending.text)) continue;
            snprintf(out->prefix, sizeof out->prefix, "%.*s", (int)(strlen(name) - strlen(ending.text)), name);
            return RS_OK;
        }
    }
    return rs_fail(
        err, RS_INVALID,
        "\"%s\" is missing, so these are not a ResNet's weights under the names of torchvision, timm or transformers",
        RN_LANDMARK);
}

/* Takes the network that fits best, so that a file which fits none is refused for what is really wrong with it. */
static rs_status find_net(const rn_net **net, key *head, const json_t *header, const spelling *s, rs_error *err) {
    int best = INT32_MIN;
    for (int n = 0; n < RN_NET_COUNT; n++) {
        rn_state *state;
        RS_TRY(rn_state_create(&state, &rn_nets[n], RN_IMAGENET_CLASSES, err));
        int fit = 0;
        for (const rn_state_entry *entry = state->entries; entry < state->entries + state->count; entry++) {
            key k = key_of(s, entry->name, "");
            fit += json_object_get(header, k.text) ? 1 : -1;
            if (entry->kind == RN_HEAD_WEIGHT) *head = k;
        }
        rn_state_destroy(state);
        if (fit <= best) continue;
        best = fit;
        *net = &rn_nets[n];
    }
    return RS_OK;
}

static rs_status find_present(rn_stored *out, const rn_safetensors *file, const key *k, const rn_net *net,
                              rs_error *err) {
    if (json_object_get(file->header, k->text)) return rn_safetensors_find(out, file, k->text, err);
    return rs_fail(err, RS_INVALID, "\"%s\" is missing, which a %s has", k->text, net->name);
}

static rs_status create_states(rn_weights *weights, const rn_safetensors *file, const spelling *s, bool with_momenta,
                               rs_error *err) {
    const rn_net *net = rn_resnet50;
    key k = {""};
    rn_stored head;
    RS_TRY(find_net(&net, &k, file->header, s, err));
    RS_TRY(find_present(&head, file, &k, net, err));
    size_t classes = head.dims.sizes[0];
    if (classes < 1 || classes > RN_MAX_CLASSES)
        return rs_fail(err, RS_INVALID, "\"%s\" has the shape %s; use a row for each of 1 to %d classes", k.text,
                       rn_dims_format(&head.dims).text, RN_MAX_CLASSES);
    weights->naming = s->naming;
    RS_TRY(rn_state_create(&weights->state, net, (int)classes, err));
    return with_momenta ? rn_state_create(&weights->momenta, net, (int)classes, err) : RS_OK;
}

/* --- Loading: each function takes what it has read out of the header --- */

static rs_status take_values(rn_state_entry *entry, rn_safetensors *file, key k, const rn_net *net, rs_error *err) {
    rn_stored stored;
    rn_dims dims = stored_dims(entry);
    RS_TRY(find_present(&stored, file, &k, net, err));
    if (stored.dims.rank != dims.rank || memcmp(stored.dims.sizes, dims.sizes, sizeof dims.sizes) != 0)
        return rs_fail(err, RS_INVALID, "\"%s\" has the shape %s, not %s as in a %s", k.text,
                       rn_dims_format(&stored.dims).text, rn_dims_format(&dims).text, net->name);
    RS_TRY(rn_stored_read_floats(entry->values, &stored, err));
    json_object_del(file->header, k.text);
    return RS_OK;
}

static rs_status take_counter(rn_state_entry *entry, rn_safetensors *file, key k, rs_error *err) {
    if (!json_object_get(file->header, k.text)) return RS_OK;
    rn_stored stored;
    RS_TRY(rn_safetensors_find(&stored, file, k.text, err));
    if (rn_dims_count(&stored.dims) != 1) return rs_fail(err, RS_INVALID, "\"%s\" must be a single number", k.text);
    if (stored.is_integer) {
        RS_TRY(rn_stored_read_integers(&entry->batches, &stored, err));
    } else { /* casting a whole state dict turns the counters into floats, which may overflow */
        float value;
        if (rn_stored_read_floats(&value, &stored, err) == RS_OK && value > 0 && value < 1e15f)
            entry->batches = (int64_t)value;
    }
    if (entry->batches < 0 || entry->batches > MAX_BATCHES)
        return rs_fail(err, RS_INVALID, "\"%s\" is no count of batches", k.text);
    json_object_del(file->header, k.text);
    return RS_OK;
}

static rs_status take_entry(rn_weights *weights, int index, rn_safetensors *file, const spelling *s, rs_error *err) {
    rn_state_entry *entry = &weights->state->entries[index];
    const rn_net *net = weights->state->net;
    RS_TRY(take_values(entry, file, key_of(s, entry->name, ""), net, err));
    if (entry->kind == RN_RUNNING_VARIANCE) return take_counter(entry, file, counter_key(s, entry), err);
    if (entry->storage != RN_PARAMETER) return RS_OK;
    key momentum = key_of(s, entry->name, MOMENTUM);
    if (weights->momenta) return take_values(&weights->momenta->entries[index], file, momentum, net, err);
    json_object_del(file->header, momentum.text);
    return RS_OK;
}

rs_status rn_weights_take(rn_weights *weights, rn_safetensors *file, bool with_momenta, rs_error *err) {
    spelling s;
    RS_TRY(find_spelling(&s, file->header, err));
    RS_TRY(create_states(weights, file, &s, with_momenta, err));
    for (int i = 0; i < weights->state->count; i++) RS_TRY(take_entry(weights, i, file, &s, err));
    void *left = json_object_iter(file->header);
    if (!left) return rn_weights_check(weights, err);
    return rs_fail(err, RS_INVALID, "\"%.200s\" is no part of a %s", json_object_iter_key(left),
                   weights->state->net->name);
}

rs_status rn_weights_load(rn_weights *weights, const char *path, rs_error *err) {
    rn_safetensors file = {0};
    rs_status status;
    RS_CHECK(rn_safetensors_open(&file, path, err));
    status = rn_weights_take(weights, &file, false, err);
    if (status != RS_OK) rs_error_prefix(err, "%s", path);
done:
    rn_safetensors_close(&file);
    return status;
}

/* Has no branch, so that it is vectorised. A NaN lies in no range. */
static bool all_within(const float *values, size_t count, float least, float most) {
    int within = 1;
    for (size_t i = 0; i < count; i++) within &= (values[i] >= least) & (values[i] <= most);
    return within;
}

static rs_status check_values(const rn_state *state, const spelling *s, const char *suffix, rs_error *err) {
    for (const rn_state_entry *entry = state->entries; entry < state->entries + state->count; entry++) {
        size_t count = rn_shape_count(entry->shape);
        if (all_within(entry->values, count, entry->kind == RN_RUNNING_VARIANCE ? 0 : -FLT_MAX, FLT_MAX)) continue;
        return rs_fail(err, RS_INVALID, "\"%s\" holds %s", key_of(s, entry->name, suffix).text,
                       all_within(entry->values, count, -FLT_MAX, FLT_MAX) ? "a negative variance"
                                                                           : "a value that is not finite");
    }
    return RS_OK;
}

rs_status rn_weights_check(const rn_weights *weights, rs_error *err) {
    spelling s = {.naming = weights->naming};
    RS_TRY(check_values(weights->state, &s, "", err));
    return weights->momenta ? check_values(weights->momenta, &s, MOMENTUM, err) : RS_OK;
}

/* --- Saving --- */

static rn_to_store named(key k, rn_to_store tensor) {
    snprintf(tensor.name, sizeof tensor.name, "%.*s", (int)sizeof tensor.name - 1, k.text);
    return tensor;
}

rs_status rn_weights_save(const char *path, const rn_weights *weights, json_t *metadata, rs_error *err) {
    static const int64_t most_batches = MAX_BATCHES;
    const rn_state *state = weights->state;
    spelling s = {.naming = weights->naming};
    rn_to_store *tensors = calloc(2 * state->count, sizeof *tensors);
    if (!tensors) return rs_fail_memory(err);
    size_t count = 0;
    for (int i = 0; i < state->count; i++) {
        const rn_state_entry *entry = &state->entries[i];
        rn_dims dims = stored_dims(entry);
        tensors[count++] = named(key_of(&s, entry->name, ""), (rn_to_store){.dims = dims, .floats = entry->values});
        if (entry->kind == RN_RUNNING_VARIANCE) {
            const int64_t *batches = entry->batches < most_batches ? &entry->batches : &most_batches;
            tensors[count++] = named(counter_key(&s, entry), (rn_to_store){.integers = batches});
        } else if (weights->momenta && entry->storage == RN_PARAMETER) {
            const float *momentum = weights->momenta->entries[i].values;
            tensors[count++] =
                named(key_of(&s, entry->name, MOMENTUM), (rn_to_store){.dims = dims, .floats = momentum});
        }
    }
    rs_status status = rn_safetensors_save(path, tensors, count, metadata, err);
    free(tensors);
    return status;
}
