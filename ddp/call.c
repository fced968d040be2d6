#include "ddp/call.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

/* NCCL 2.10.3 batches the calls of a group as if they had one type and one operation, and crashes if they do not. */
enum { NCCL_WITH_UNIFORM_GROUPS = 21003 };

enum { ALL_KINDS = (1 << RN_CALL_KINDS) - 1 };

static const rn_call_shape shapes[RN_CALL_KINDS] = {
    [RN_CALL_ALL_REDUCE] = {"all-reduce", .reduces = true},
    [RN_CALL_ALL_GATHER] = {"all-gather", .receives_from_each = true},
    [RN_CALL_REDUCE_SCATTER] = {"reduce-scatter", .sends_to_each = true, .reduces = true},
    [RN_CALL_BROADCAST] = {.name = "broadcast"},
    [RN_CALL_REDUCE] = {"reduce", .reduces = true, .only_root_receives = true},
    [RN_CALL_GATHER] = {"gather", .receives_from_each = true, .only_root_receives = true},
    [RN_CALL_SCATTER] = {"scatter", .sends_to_each = true},
    [RN_CALL_ALL_TO_ALL] = {"all-to-all", .sends_to_each = true, .receives_from_each = true},
    [RN_CALL_SEND_RECEIVE] = {.name = "send-receive"},
    [RN_CALL_BARRIER] = {.name = "barrier"},
};

static const struct {
    const char *name;
    rn_call_set set;
} xla_names[] = {
    {"ALLCOLLECTIVES", ALL_KINDS},
    {"ALLREDUCE", 1 << RN_CALL_ALL_REDUCE},
    {"ALLGATHER", 1 << RN_CALL_ALL_GATHER},
    {"REDUCESCATTER", 1 << RN_CALL_REDUCE_SCATTER},
    {"COLLECTIVEBROADCAST", 1 << RN_CALL_BROADCAST},
    {"ALLTOALL", 1 << RN_CALL_ALL_TO_ALL},
    {"COLLECTIVEPERMUTE", 1 << RN_CALL_SEND_RECEIVE},
};

const rn_call_shape *rn_call_shape_of(rn_call_kind kind) { return &shapes[kind]; }

double rn_bus_factor(rn_call_kind kind, int ranks) {
    double others = (ranks - 1.0) / ranks;
    if (kind == RN_CALL_ALL_REDUCE) return 2 * others;
    return shapes[kind].sends_to_each || shapes[kind].receives_from_each ? others : 1;
}

static bool are_alike(const rn_call *a, const rn_call *b) {
    return a->kind == b->kind && a->dtype == b->dtype && (!shapes[a->kind].reduces || a->reduction == b->reduction);
}

int rn_group_length(const rn_call *calls, int count, int nccl_version) {
    if (nccl_version != NCCL_WITH_UNIFORM_GROUPS) return count;
    int length = 1;
    while (length < count && are_alike(&calls[0], &calls[length])) length++;
    return length;
}

static rn_call_set find_name(const char *name, size_t length) {
    for (size_t i = 0; i < RS_COUNT(xla_names); i++)
        if (strlen(xla_names[i].name) == length && strncasecmp(xla_names[i].name, name, length) == 0)
            return xla_names[i].set;
    return 0;
}

rs_status rn_call_set_parse(rn_call_set *out, const char *list, rs_error *err) {
    rn_call_set set = 0;
    for (const char *name = list && *list ? list : NULL; name;) {
        size_t length = strcspn(name, ",");
        rn_call_set named = find_name(name, length);
        if (!named)
            return rs_fail(err, RS_INVALID, "\"%.*s\" names no collective; use any of %s, or %s", (int)length, name,
                           rn_call_set_describe(ALL_KINDS & ~(1u << RN_CALL_BARRIER)).text, xla_names[0].name);
        set |= named;
        name = name[length] ? name + length + 1 : NULL;
    }
    *out = set;
    return RS_OK;
}

rn_call_set_text rn_call_set_describe(rn_call_set set) {
    rn_call_set_text list = {""};
    for (size_t i = 0, length = 0; i < RS_COUNT(xla_names); i++) {
        if (xla_names[i].set & ~set) continue;
        length += snprintf(list.text + length, sizeof list.text - length, "%s%s", length ? "," : "", xla_names[i].name);
        set &= ~xla_names[i].set;
    }
    return list;
}
