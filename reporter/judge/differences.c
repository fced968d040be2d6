#include "reporter/judge/differences.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/random.h"
#include "reporter/judge/mismatch.h"

typedef struct {
    rs_pool *pool;
    rs_differences *list;
    json_t *index; /* the hash of a difference to its position in the list */
} collector;

static bool same_text(const char *a, const char *b) { return a && b ? strcmp(a, b) == 0 : a == b; }

/* The same difference in several cases is listed once. */
static void add_difference(const collector *to, const rs_difference *found) {
    uint64_t hash = rs_hash_text(found->what);
    for (rs_role role = 0; role < RS_N_ROLES; role++)
        hash = 31 * hash + (found->values[role] ? rs_hash_text(found->values[role]) : 0);
    char key[20];
    snprintf(key, sizeof key, "%" PRIx64, hash);
    const json_t *at = json_object_get(to->index, key);
    rs_differences *list = to->list;
    if (at) {
        list->items[json_integer_value(at)].n_cases++;
        return;
    }
    rs_difference *items = rs_pool_grow(to->pool, list->items, list->count, sizeof *items);
    if (!items) return;
    json_object_set_new(to->index, key, json_integer((json_int_t)list->count));
    list->items = items;
    items[list->count++] = *found;
}

/* `objects` holds one for each side, or NULL where a side tells nothing. The reference is another program, so that it
 * lacks one of our keys, or has its own, is no difference. */
static void compare_key(const collector *to, json_t *const *objects, const char *key, const char *case_name) {
    rs_difference found = {.what = key, .first_case = case_name, .n_cases = 1};
    for (rs_role role = 0; role < RS_N_ROLES; role++)
        found.values[role] = rs_setting_text(to->pool, json_object_get(objects[role], key));
    bool differs = false;
    for (rs_role role = 0; role < RS_N_ROLES; role++) {
        bool comparable = role == RS_REFERENCE ? found.values[role] && found.values[RS_HEAD] : objects[role] != NULL;
        differs |= comparable && !same_text(found.values[role], found.values[RS_HEAD]);
    }
    if (differs) add_difference(to, &found);
}

static void compare_objects(const collector *to, json_t *const *objects, const char *case_name) {
    for (rs_role role = 0; objects[RS_HEAD] && role < RS_N_ROLES; role++) {
        const char *key;
        json_t *value;
        json_object_foreach(objects[role], key, value) {
            bool seen = false;
            for (rs_role earlier = 0; earlier < role; earlier++) seen |= json_object_get(objects[earlier], key) != NULL;
            if (!seen) compare_key(to, objects, key, case_name);
        }
    }
}

static bool has_two_values(const rs_difference *difference) {
    int count = 0;
    for (rs_role role = 0; role < RS_N_ROLES; role++) count += difference->values[role] != NULL;
    return count > 1;
}

/* A change of fusion adds or removes layers by the hundred, which must not bury those whose kernel changed. */
static void put_changes_first(rs_pool *pool, rs_differences *list) {
    rs_difference *sorted = list->count ? rs_pool_array(pool, list->count, sizeof *sorted) : NULL;
    if (!sorted) return;
    size_t count = 0;
    for (int changed = 1; changed >= 0; changed--)
        for (size_t i = 0; i < list->count; i++)
            if (has_two_values(&list->items[i]) == changed) sorted[count++] = list->items[i];
    list->items = sorted;
}

void rs_find_differences(rs_judgement *judgement) {
    const collector lists[] = {{judgement->pool, &judgement->environment, NULL},
                               {judgement->pool, &judgement->settings, json_object()},
                               {judgement->pool, &judgement->kernels, json_object()}};
    json_t *environments[RS_N_ROLES];
    for (rs_role role = 0; role < RS_N_ROLES; role++)
        environments[role] = rs_comparison_environment(judgement->comparison, role);
    compare_objects(&lists[0], environments, NULL);
    for (size_t i = 0; i < judgement->n_cases; i++) {
        const rs_judged_case *judged = &judgement->cases[i];
        json_t *settings[RS_N_ROLES] = {0}, *methods[RS_N_ROLES] = {0}, *kernels[RS_N_ROLES] = {0};
        for (rs_role role = 0; role < RS_N_ROLES; role++) {
            if (!judged->example[role]) continue;
            settings[role] = judged->example[role]->settings;
            methods[role] = judged->example[role]->method;
            kernels[role] = judged->example[role]->kernels;
        }
        compare_objects(&lists[1], settings, judged->name);
        compare_objects(&lists[1], methods, judged->name);
        compare_objects(&lists[2], kernels, judged->name);
    }
    put_changes_first(judgement->pool, &judgement->kernels);
    for (size_t i = 0; i < RS_COUNT(lists); i++) json_decref(lists[i].index);
}
