#include "reporter/read/devices.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define MARK "/Device="

rs_devices rs_device_set(double index) { return index >= 0 && index < 64 ? (rs_devices)1 << (int)index : 0; }

/* The digits of the index in a name, or NULL. */
static char *find_index(const char *name) {
    char *mark = strstr(name, MARK);
    return mark && isdigit((unsigned char)mark[strlen(MARK)]) ? mark + strlen(MARK) : NULL;
}

static bool is_from_nvbench(const rs_case *c) {
    const char *measurement = rs_json_get_string(c->settings, "measurement");
    return measurement && rs_after(measurement, "nv/");
}

rs_devices rs_devices_of(const rs_result *result) {
    rs_devices devices = 0;
    for (size_t i = 0; i < result->n_cases; i++) {
        const rs_case *c = &result->cases[i];
        const char *index = is_from_nvbench(c) ? find_index(c->name) : NULL;
        if (index) devices |= rs_device_set((double)strtol(index, NULL, 10));
    }
    return devices;
}

rs_status rs_renumber_device(char **name, rs_devices from, rs_devices to, rs_error *err) {
    char *index = find_index(*name), *rest;
    if (!index || from == to || __builtin_popcountll(from) != __builtin_popcountll(to)) return RS_OK;
    rs_devices own = rs_device_set((double)strtol(index, &rest, 10));
    if (!(own & from)) return RS_OK;
    for (int before = __builtin_popcountll(from & (own - 1)); before; before--) to &= to - 1; /* drops the lowest */
    return rs_string_format(name, err, "%.*s%d%s", (int)(index - *name), *name, __builtin_ctzll(to), rest);
}

rs_status rs_match_devices(rs_result *result, const rs_result *model, rs_error *err) {
    rs_devices from = rs_devices_of(result), to = from ? rs_devices_of(model) : 0;
    if (!to || from == to) return RS_OK;
    json_object_clear(result->index);
    for (size_t i = 0; i < result->n_cases; i++) {
        char **name = &result->cases[i].name;
        RS_TRY(rs_renumber_device(name, from, to, err));
        RS_TRY(rs_json_put(&result->index, *name, json_integer((json_int_t)i), err));
    }
    return RS_OK;
}
