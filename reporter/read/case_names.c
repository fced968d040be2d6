#include "reporter/read/case_names.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/result.h"

enum { SHORT_NAME_BYTES = 200, HASH_DIGITS = 16 };

#define ELLIPSIS "\u2026"

static uint64_t fnv1a(const char *text) {
    uint64_t hash = 0xcbf29ce484222325;
    for (; *text; text++) hash = (hash ^ (unsigned char)*text) * 0x100000001b3;
    return hash;
}

static rs_status take_name(char **out, rs_text *name, size_t instance, rs_error *err) {
    if (instance) rs_text_addf(name, "#%zu", instance + 1);
    if (name->size > RS_MAX_NAME_BYTES) {
        uint64_t hash = fnv1a(name->data);
        name->size = SHORT_NAME_BYTES;
        while ((name->data[name->size] & 0xc0) == 0x80) name->size--; /* not inside a character */
        rs_text_addf(name, ELLIPSIS "%0*" PRIx64, HASH_DIGITS, hash);
    }
    char *taken;
    RS_TRY(rs_text_take(&taken, name, err));
    free(*out);
    *out = taken;
    return RS_OK;
}

static int by_text(const void *a, const void *b) { return strcmp(*(const char *const *)a, *(const char *const *)b); }

/* Adds the keys that `wanted` has too, sorted so that the order of a table's columns does not matter. */
static void add_keys(rs_text *out, json_t *keys, const json_t *wanted, char divider) {
    if (!json_object_size(keys)) return;
    const char **sorted = malloc(json_object_size(keys) * sizeof *sorted), *key;
    out->failed |= !sorted;
    if (!sorted) return;
    size_t count = 0;
    json_t *value;
    json_object_foreach(keys, key, value) {
        if (json_object_get(wanted, key)) sorted[count++] = key;
    }
    qsort(sorted, count, sizeof *sorted, by_text);
    for (size_t i = 0; i < count; i++)
        rs_text_addf(out, "%c%s=%s", divider, sorted[i], rs_json_get_string(keys, sorted[i]));
    free(sorted);
}

/* Decoded text has no carriage return, so no tool's own name is taken for one of these. */
rs_status rs_name_identity(char **out, const rs_name_parts *name, rs_error *err) {
    rs_text text = {0};
    rs_text_add(&text, name->stem);
    add_keys(&text, name->keys, name->keys, '\r');
    if (name->instance) rs_text_add_char(&text, '\r');
    return take_name(out, &text, name->instance, err);
}

static const char *group_of(const rs_name_parts *name) { return name->family ? name->family : name->stem; }

static rs_status mark_differences(json_t **differing, json_t *keys, const json_t *other, rs_error *err) {
    const char *key;
    json_t *value;
    json_object_foreach(keys, key, value) {
        if (!json_equal(value, json_object_get(other, key))) RS_TRY(rs_json_put(differing, key, json_true(), err));
    }
    return RS_OK;
}

/* `variety` holds for each group a pair: the keys of its first name, and the set of those that differ. */
rs_status rs_name_survey(json_t **variety, const rs_name_parts *name, rs_error *err) {
    const json_t *group = json_object_get(*variety, group_of(name));
    if (!group) return rs_json_put(variety, group_of(name), json_pack("[O?{}]", name->keys), err);
    json_t *first = json_array_get(group, 0), *differing = json_array_get(group, 1);
    RS_TRY(mark_differences(&differing, name->keys, first, err));
    return mark_differences(&differing, first, name->keys, err);
}

rs_status rs_name_final(char **out, const rs_name_parts *name, const json_t *variety, rs_error *err) {
    rs_text text = {0};
    rs_text_add(&text, name->stem);
    add_keys(&text, name->keys, json_array_get(json_object_get(variety, group_of(name)), 1), '/');
    return take_name(out, &text, name->instance, err);
}

size_t rs_name_stem_size(const char *name) {
    size_t size = strlen(name), mark = strlen(ELLIPSIS) + HASH_DIGITS;
    if (size > mark && rs_after(name + size - mark, ELLIPSIS)) return 0;
    for (const char *slash = name; (slash = strchr(slash + 1, '/'));)
        if (slash[1 + strcspn(slash + 1, "/= ")] == '=') return (size_t)(slash - name);
    const char *number = strrchr(name, '#');
    bool numbered = number > name && number[1] && !number[1 + strspn(number + 1, "0123456789")];
    return numbered ? (size_t)(number - name) : size;
}
