#include "reporter/judge/blame.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "reporter/judge/traced_blame.h"
#include "reporter/trace/profile.h"

enum { MAX_CULPRITS = 5 };

/* The share of the loss from which a part is named alone, and from which a group or a changed kernel is named. */
static const double part_share = 0.15, group_share = 0.08;

/* A part on one side: its time in each run that reports parts. */
typedef struct {
    double *ms;
    size_t n_runs, last_run;
    const char *kernel;
} part_times;

typedef struct {
    const rs_part *first;
    part_times sides[2]; /* the head, then the other */
} part_record;

typedef struct {
    rs_pool *pool;
    json_t *index; /* name and phase to a position in `records` */
    part_record *records;
    size_t count;
} part_table;

static part_record *find_record(part_table *table, const rs_part *part) {
    char key[1024];
    snprintf(key, sizeof key, "%.100s\n%s", part->phase ? part->phase : "", part->name);
    const json_t *at = json_object_get(table->index, key);
    if (at) return &table->records[json_integer_value(at)];
    part_record *records = rs_pool_grow(table->pool, table->records, table->count, sizeof *records);
    if (!records || json_object_set_new_nocheck(table->index, key, json_integer((json_int_t)table->count))) return NULL;
    table->records = records;
    records[table->count] = (part_record){.first = part};
    return &records[table->count++];
}

static void take_parts(part_table *table, const rs_case *c, int side, size_t run) {
    for (size_t i = 0; i < c->n_parts; i++) {
        const rs_part *part = &c->parts[i];
        part_record *record = find_record(table, part);
        if (!record) return;
        part_times *times = &record->sides[side];
        if (!times->n_runs || times->last_run != run) {
            double *ms = rs_pool_grow(table->pool, times->ms, times->n_runs, sizeof *ms);
            if (!ms) return;
            *times = (part_times){.ms = ms, .n_runs = times->n_runs + 1, .last_run = run, .kernel = part->kernel};
        }
        times->ms[times->n_runs - 1] += part->ms;
    }
}

/* From the side's profiles of the case if there are any, else from its timed runs. Returns whether it has parts. */
static bool take_side(part_table *table, const rs_comparison *comparison, rs_role role, const char *name) {
    const rs_side *side = &comparison->sides[role];
    size_t n_taken = 0;
    for (size_t i = 0; i < side->n_profiles + side->n_runs && !(n_taken && i == side->n_profiles); i++) {
        const rs_run *run = i < side->n_profiles ? NULL : &side->runs[i - side->n_profiles];
        const rs_case *c = rs_result_find(run ? &run->result : &side->profiles[i], name);
        if (c && c->n_parts && (run ? rs_run_counts(comparison, run) : !rs_profile_is_traced(&side->profiles[i])))
            take_parts(table, c, role != RS_HEAD, n_taken++);
    }
    return n_taken > 0;
}

static rs_culprit summarise(const part_record *record) {
    const part_times *head = &record->sides[0], *base = &record->sides[1];
    bool changed = head->kernel && base->kernel && strcmp(head->kernel, base->kernel) != 0;
    return (rs_culprit){.name = record->first->name,
                        .phase = record->first->phase,
                        .kind = record->first->kind,
                        .base_kernel = changed ? base->kernel : NULL,
                        .head_kernel = changed ? head->kernel : NULL,
                        .n_parts = 1,
                        .base_ms = base->n_runs ? rs_median(base->ms, base->n_runs) : 0,
                        .head_ms = head->n_runs ? rs_median(head->ms, head->n_runs) : 0};
}

static const char *group_name(const rs_culprit *part) {
    return part->kind ? part->kind : part->phase ? part->phase : "other parts";
}

static int by_group(const void *a, const void *b) { return strcmp(group_name(a), group_name(b)); }

static int by_share(const void *a, const void *b) {
    double x = ((const rs_culprit *)a)->share, y = ((const rs_culprit *)b)->share;
    return x != y ? (x < y) - (x > y) : strcmp(((const rs_culprit *)a)->name, ((const rs_culprit *)b)->name);
}

static bool stands_out(const rs_culprit *part) { return part->share >= (part->head_kernel ? group_share : part_share); }

/* Parts that stand out are named alone, and the rest are added up by kind. */
static void choose_culprits(rs_pool *pool, rs_blame *blame) {
    rs_culprit *sorted = rs_pool_array(pool, blame->n_parts, sizeof *sorted);
    rs_culprit *found = rs_pool_array(pool, blame->n_parts, sizeof *found), *group = NULL;
    if (!sorted || !found) return;
    memcpy(sorted, blame->parts, blame->n_parts * sizeof *sorted);
    qsort(sorted, blame->n_parts, sizeof *sorted, by_group);
    size_t count = 0;
    for (const rs_culprit *part = sorted; part < sorted + blame->n_parts; part++) {
        if (stands_out(part) || !group || by_group(group, part) != 0) {
            found[count++] = *part;
            if (!stands_out(part)) group = &found[count - 1];
            continue;
        }
        *group = (rs_culprit){.name = group_name(part),
                              .kind = group_name(part),
                              .n_parts = group->n_parts + 1,
                              .base_ms = group->base_ms + part->base_ms,
                              .head_ms = group->head_ms + part->head_ms,
                              .share = group->share + part->share};
    }
    qsort(found, count, sizeof *found, by_share);
    blame->culprits = found;
    while (blame->n_culprits < count && blame->n_culprits < MAX_CULPRITS &&
           found[blame->n_culprits].share >= group_share)
        blame->n_culprits++;
}

static void share_out(rs_pool *pool, rs_judged_case *judged, const rs_test *test) {
    rs_blame *blame = &judged->blame;
    double in_parts = 0;
    for (size_t i = 0; i < blame->n_parts; i++) in_parts += blame->parts[i].head_ms - blame->parts[i].base_ms;
    double loss = (test->head - test->other) * rs_unit_factor(judged->unit, "ms");
    if (isnan(loss)) loss = in_parts; /* a rate does not tell how long a step takes */
    if (!(test->value < test->limit && loss > 0)) return;
    blame->loss_ms = loss;
    blame->unexplained_ms = loss - in_parts;
    for (size_t i = 0; i < blame->n_parts; i++)
        blame->parts[i].share = (blame->parts[i].head_ms - blame->parts[i].base_ms) / loss;
    choose_culprits(pool, blame);
}

void rs_find_blame(rs_judgement *judgement, rs_judged_case *judged) {
    const rs_test *base = &judged->tests[RS_VS_BASE], *anchor = &judged->tests[RS_VS_ANCHOR];
    rs_test_kind kind = base->measured && base->verdict >= anchor->verdict ? RS_VS_BASE : RS_VS_ANCHOR;
    const rs_comparison *comparison = judgement->comparison;
    if (!judged->tests[kind].measured) return;
    if (!comparison->sides[RS_HEAD].n_profiles && !judged->example[RS_HEAD]->n_parts) return;
    rs_blame *blame = &judged->blame;
    part_table table = {.pool = judgement->pool, .index = json_object()};
    blame->side = rs_test_side(kind);
    if (take_side(&table, comparison, RS_HEAD, judged->name) &&
        take_side(&table, comparison, blame->side, judged->example[blame->side]->name))
        blame->parts = rs_pool_array(judgement->pool, table.count, sizeof *blame->parts);
    json_decref(table.index);
    if (!blame->parts) {
        rs_find_traced_blame(judgement, judged, &judged->tests[kind]);
        return;
    }
    for (; blame->n_parts < table.count; blame->n_parts++)
        blame->parts[blame->n_parts] = summarise(&table.records[blame->n_parts]);
    share_out(judgement->pool, judged, &judged->tests[kind]);
}
