#include "reporter/judge/roster.h"

#include <math.h>
#include <string.h>

const rs_role rs_roles_in_turn[RS_N_ROLES] = {RS_HEAD, RS_BASE, RS_REFERENCE, RS_ANCHOR};

static bool side_has(const rs_side *side, const char *name) {
    for (size_t r = 0; r < side->n_runs; r++)
        if (rs_result_find(&side->runs[r].result, name)) return true;
    return false;
}

/* Once the renaming is merged the base has the new name, and the config's entry is idle. A reference is another
 * program, so that it has both names is no reason to compare unlike cases. */
bool rs_roster_goes_by_old_name(const rs_roster *roster, const rs_judged_case *judged, const char *old_name,
                                rs_role role) {
    const rs_side *side = &roster->judgement->comparison->sides[role];
    return role != RS_HEAD && side_has(side, old_name) && !(role == RS_REFERENCE && side_has(side, judged->name));
}

static bool find_old_name(rs_roster *roster, size_t position) {
    rs_judged_case *judged = &roster->judgement->cases[position];
    rs_text old = {0};
    bool used = false;
    if (rs_rules_old_name(&old, &roster->judgement->comparison->rules, judged->name) &&
        strcmp(rs_text_view(&old), judged->name) != 0)
        for (rs_role role = 0; role < RS_N_ROLES; role++)
            used |= rs_roster_goes_by_old_name(roster, judged, rs_text_view(&old), role);
    if (used) judged->old_name = rs_pool_format(roster->judgement->pool, "%s", rs_text_view(&old));
    rs_text_free(&old);
    if (!used) return true;
    if (!json_object_get(roster->old_names, judged->old_name))
        json_object_set_new_nocheck(roster->old_names, judged->old_name, json_array());
    return json_array_append_new(json_object_get(roster->old_names, judged->old_name),
                                 json_integer((json_int_t)position)) == 0;
}

/* A case of the reference or the anchor alone is nothing that the head lost, unless a threshold asks for it. */
static bool belongs(const rs_roster *roster, rs_role role, const char *name) {
    const rs_comparison *comparison = roster->judgement->comparison;
    if (!rs_rules_select(&comparison->rules, name)) return false;
    if (role == RS_HEAD) return true;
    if (!comparison->sides[RS_HEAD].n_runs || json_object_get(roster->old_names, name)) return false;
    if (role == RS_BASE) return true;
    if (rs_comparison_has(comparison, RS_BASE)) return false;
    return role == RS_ANCHOR || !isnan(rs_rules_limits(&comparison->rules, name).min_vs_reference);
}

static bool list_case(rs_roster *roster, const rs_case *c, rs_role role) {
    rs_judgement *judgement = roster->judgement;
    rs_judged_case *cases = rs_pool_grow(roster->judgement->pool, judgement->cases, judgement->n_cases, sizeof *cases);
    if (!cases) return false;
    judgement->cases = cases;
    size_t position = judgement->n_cases++;
    cases[position] = (rs_judged_case){.name = c->name, .unit = c->unit, .values = {NAN, NAN, NAN, NAN}};
    if (role == RS_HEAD && roster->judgement->comparison->rules.renamed && !find_old_name(roster, position))
        return false;
    return json_object_set_new_nocheck(roster->index, c->name, json_integer((json_int_t)position)) == 0;
}

static bool list_cases(rs_roster *roster, rs_role role) {
    const rs_side *side = &roster->judgement->comparison->sides[role];
    for (size_t r = 0; r < side->n_runs; r++) {
        if (!rs_run_counts(roster->judgement->comparison, &side->runs[r])) continue;
        rs_run_walk walk = {.side = side, .run = &side->runs[r]};
        for (const rs_case *c; (c = rs_run_next_case(&walk));)
            if (!json_object_get(roster->index, c->name) && belongs(roster, role, c->name) &&
                !list_case(roster, c, role))
                return false;
    }
    return true;
}

bool rs_roster_fill(rs_roster *roster, rs_judgement *judgement) {
    *roster = (rs_roster){judgement, .index = json_object(), .old_names = json_object()};
    bool filled = roster->index && roster->old_names;
    for (size_t i = 0; filled && i < RS_N_ROLES; i++) filled = list_cases(roster, rs_roles_in_turn[i]);
    return filled;
}

void rs_roster_free(rs_roster *roster) {
    json_decref(roster->index);
    json_decref(roster->old_names);
}
