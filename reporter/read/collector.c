#include "reporter/read/collector.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "reporter/read/case_names.h"

#define BASELINE_AMONG_OTHERS "it holds a baseline and another result; keep one of them"

/* Ratios that runs of one benchmark seldom reach: between their figures, and between their amounts of work. */
#define UNLIKE_FIGURES 1.25
#define UNLIKE_WORK 1.5

struct rs_origin {
    rs_name_parts name;
    json_t *unsure;
    const char *format, *untitled;
    size_t file, part;                    /* where the case was last seen */
    size_t n_later;                       /* instances of its name that followed it in that part */
    size_t later_part;                    /* the last untitled table that gave such an instance */
    size_t run_start;                     /* the samples before this one stand for a process each */
    bool per_process;                     /* so do those of the open run */
    double earlier_cpu_ms, n_earlier_cpu; /* their sum and count over the runs that have ended */
};

void rs_begin_file(rs_collector *collector) {
    collector->file++;
    json_object_clear(collector->formats_in_file);
}

void rs_begin_part(rs_collector *collector, const char *format) {
    collector->format = format;
    collector->part++;
}

bool rs_file_has_cases(const rs_collector *collector, const char *format) {
    const json_t *formats = collector->formats_in_file;
    return format ? json_object_get(formats, format) != NULL : json_object_size(formats) > 0;
}

/* The samples of one process are not independent, so their median takes their place. */
static rs_status end_run(rs_case *c, rs_origin *origin, rs_error *err) {
    size_t start = origin->run_start;
    if (!origin->per_process && c->n_samples > start + 1) {
        rs_case run = {.samples = c->samples + start,
                       .means = c->means ? c->means + start : NULL,
                       .n_samples = c->n_samples - start};
        double median = rs_case_value(&run), mean = rs_case_mean(&run, c->better);
        c->n_samples = start;
        RS_TRY(rs_case_add_summary(c, median, mean, err));
    }
    origin->run_start = c->n_samples;
    double cpu_ms = rs_json_get_number(c->metrics, "cpu_ms");
    if (isnan(cpu_ms)) return RS_OK;
    origin->earlier_cpu_ms += cpu_ms;
    return rs_collect_metric(c, "cpu_ms", origin->earlier_cpu_ms / ++origin->n_earlier_cpu, err);
}

static rs_status enter_part(rs_collector *collector, rs_origin *origin, const rs_case_id *id, rs_error *err) {
    origin->format = collector->format;
    origin->file = collector->file;
    origin->part = collector->part;
    origin->n_later = 0;
    origin->per_process = id->per_process;
    collector->result.per_process |= id->per_process;
    if (!collector->first_format) collector->first_format = collector->format;
    if (rs_file_has_cases(collector, collector->format)) return RS_OK;
    return rs_json_put(&collector->formats_in_file, collector->format, json_true(), err);
}

static rs_status add_case(rs_case **out, rs_collector *collector, const rs_case_id *id, const rs_name_parts *name,
                          const char *identity, rs_error *err) {
    size_t index = collector->result.n_cases;
    rs_origin *origins = rs_array_grow(collector->origins, index, sizeof *origins);
    if (!origins) return rs_fail_memory(err);
    collector->origins = origins;
    RS_TRY(rs_result_add_case(out, &collector->result, identity, id->unit ? id->unit : "", err));
    origins[index] = (rs_origin){.name = *name, .unsure = json_incref(id->unsure), .untitled = id->untitled};
    origins[index].name.keys = json_incref(name->keys);
    origins[index].name.stem = strdup(name->stem);
    if (!origins[index].name.stem) return rs_fail_memory(err);
    if (json_object_size(id->work)) RS_TRY(rs_json_put(&(*out)->settings, "parameters", json_copy(id->work), err));
    if (json_object_size(id->method)) (*out)->method = json_copy(id->method);
    return enter_part(collector, &origins[index], id, err);
}

static bool are_alike(const json_t *a, const json_t *b) {
    if (!json_is_number(a) || !json_is_number(b)) return json_equal(a, b);
    double x = json_number_value(a), y = json_number_value(b);
    return fmax(x, y) <= UNLIKE_WORK * fmin(x, y);
}

static rs_status ask_about(const char *name, const char *column, const json_t *a, const json_t *b, rs_error *err) {
    json_t *first = rs_json_spell(a), *second = rs_json_spell(b);
    rs_status status = RS_OK;
    if (!first || !second) RS_CHECK(rs_fail_memory(err));
    status = rs_fail(err, RS_INVALID,
                     "measurements of \"%.100s\" differ in \"%.80s\" (\"%.40s\" and \"%.40s\"): is that a parameter? "
                     "If so, put {\"tables\": [{\"settings\": [\"%.80s\"]}]} into relspeed.json; if they are "
                     "samples of one case, {\"tables\": [{\"ignore\": [\"%.80s\"]}]}",
                     name, column, json_string_value(first), json_string_value(second), column, column);
done:
    json_decref(first);
    json_decref(second);
    return status;
}

static rs_status check_unsure(const rs_origin *origin, const rs_case_id *id, rs_error *err) {
    const char *column;
    json_t *value;
    json_object_foreach(id->unsure, column, value) {
        const json_t *earlier = json_object_get(origin->unsure, column);
        if (earlier && !are_alike(earlier, value)) return ask_about(id->name, column, earlier, value, err);
    }
    return RS_OK;
}

static rs_status revisit(rs_collector *collector, rs_case *c, const rs_case_id *id, rs_error *err) {
    rs_origin *origin = &collector->origins[c - collector->result.cases];
    RS_TRY(check_unsure(origin, id, err));
    if (origin->part == collector->part) return RS_OK;
    collector->has_runs = true;
    RS_TRY(end_run(c, origin, err));
    return enter_part(collector, origin, id, err);
}

/* Rows of one table that repeat a name get the same number. */
static size_t number_untitled(rs_origin *first, size_t part) {
    first->n_later += first->later_part != part;
    first->later_part = part;
    return first->n_later;
}

/* Changes `name` until it belongs to no other benchmark. `*out` is NULL if the case is new. */
static rs_status find_case(rs_case **out, char **identity, rs_name_parts *name, rs_collector *collector,
                           const rs_case_id *id, rs_error *err) {
    for (;;) {
        RS_TRY(rs_name_identity(identity, name, err));
        rs_case *c = *out = rs_result_find(&collector->result, *identity);
        if (!c) return RS_OK;
        rs_origin *origin = &collector->origins[c - collector->result.cases];
        bool unlike_unit = id->unit && !c->error && isnan(rs_unit_factor(id->unit, c->unit));
        if (unlike_unit && !json_object_get(name->keys, "unit"))
            RS_TRY(rs_json_put(&name->keys, "unit", rs_json_string(id->unit), err));
        else if (id->distinct && origin->part == collector->part)
            name->instance += ++origin->n_later;
        else if (id->untitled && collector->is_one_run && origin->part != collector->part)
            name->instance += number_untitled(origin, collector->part);
        else if (unlike_unit || (origin->file == collector->file && strcmp(origin->format, collector->format) != 0))
            name->instance++;
        else
            return RS_OK;
    }
}

static rs_status add_keys(json_t **keys, json_t *more, rs_error *err) {
    const char *key;
    json_t *value;
    json_object_foreach(more, key, value) RS_TRY(rs_json_put(keys, key, json_incref(value), err));
    return RS_OK;
}

rs_status rs_collect_case(rs_case **out, rs_collector *collector, const rs_case_id *id, rs_error *err) {
    if (!*id->name) return rs_fail(err, RS_INVALID, "case %zu has an empty name", collector->result.n_cases + 1);
    if (collector->result.sittings) return rs_fail(err, RS_INVALID, BASELINE_AMONG_OTHERS);
    rs_name_parts name = {.stem = (char *)id->name, .family = id->family, .instance = id->instance};
    char *identity = NULL;
    rs_status status;
    RS_CHECK(add_keys(&name.keys, id->work, err));
    RS_CHECK(add_keys(&name.keys, id->method, err));
    RS_CHECK(add_keys(&name.keys, id->place, err));
    RS_CHECK(find_case(out, &identity, &name, collector, id, err));
    status = *out ? revisit(collector, *out, id, err) : add_case(out, collector, id, &name, identity, err);
done:
    json_decref(name.keys);
    free(identity);
    return status;
}

rs_status rs_collect_sample(rs_case *c, double value, const char *unit, rs_error *err) {
    return rs_case_add_sample(c, value * rs_unit_factor(unit, c->unit), err);
}

rs_status rs_collect_json_samples(rs_case *c, const json_t *values, const char *unit, rs_error *err) {
    size_t count = json_array_size(values);
    double factor = rs_unit_factor(unit, c->unit);
    for (size_t i = 0; i < (count ? count : 1); i++) {
        double value;
        RS_TRY(rs_json_read_number(&value, count ? json_array_get(values, i) : values, err));
        RS_TRY(rs_case_add_sample(c, value * factor, err));
    }
    return RS_OK;
}

rs_status rs_collect_metric(rs_case *c, const char *key, double value, rs_error *err) {
    return isfinite(value) ? rs_json_put(&c->metrics, key, rs_json_number(value), err) : RS_OK;
}

rs_status rs_collect_environment(rs_collector *collector, const char *key, const char *value, rs_error *err) {
    if (!value || !*value) return RS_OK;
    const char *earlier = rs_json_get_string(collector->result.environment, key);
    bool is_hardware = strcmp(key, "gpu") == 0 || strcmp(key, "cpu") == 0;
    if (is_hardware && earlier && strcmp(earlier, value) != 0)
        RS_TRY(rs_json_put(&collector->unlike_hardware, key, json_sprintf("\"%s\" and \"%s\"", earlier, value), err));
    return rs_json_put(&collector->result.environment, key, rs_json_string(value), err);
}

static rs_status merge_case(rs_case *kept, rs_case *run, rs_error *err) {
    if (!kept->n_samples && !kept->error) {
        rs_case empty = *kept;
        *kept = *run;
        *run = empty;
        run->name = kept->name;
        kept->name = empty.name;
        return RS_OK;
    }
    if (run->error) return rs_string_set(&kept->error, run->error, err);
    if (kept->settings && run->settings && !json_equal(kept->settings, run->settings))
        return rs_fail(err, RS_INVALID, "the runs of \"%.200s\" have different \"settings\"; keep those of one kind",
                       run->name);
    double factor = rs_unit_factor(run->unit, kept->unit);
    for (size_t i = 0; i < run->n_samples; i++)
        RS_TRY(rs_case_add_summary(kept, run->samples[i] * factor, run->means ? run->means[i] * factor : NAN, err));
    return rs_case_copy_details(kept, run, err);
}

rs_status rs_collect_result(rs_collector *collector, rs_result *result, rs_error *err) {
    rs_result *all = &collector->result;
    if (all->n_cases && result->sittings) return rs_fail(err, RS_INVALID, BASELINE_AMONG_OTHERS);
    for (size_t i = 0; i < result->n_cases; i++) {
        rs_case *run = &result->cases[i], *kept;
        rs_case_id id = {.name = run->name, .unit = run->error ? NULL : run->unit, .per_process = result->per_process};
        RS_TRY(rs_collect_case(&kept, collector, &id, err));
        RS_TRY(merge_case(kept, run, err));
    }
    const char *key;
    json_t *value;
    json_object_foreach(result->environment, key, value)
        RS_TRY(rs_collect_environment(collector, key, json_string_value(value), err));
    for (size_t i = 0; i < json_array_size(result->notes); i++)
        RS_TRY(rs_result_note(all, err, "%s", json_string_value(json_array_get(result->notes, i))));
    if (!all->extra) all->extra = json_incref(result->extra);
    if (!all->sittings) all->sittings = json_incref(result->sittings);
    return all->label ? RS_OK : rs_string_set(&all->label, result->label, err);
}

/* Saved tables without a title are runs of one benchmark only if their figures bear that out. */
static rs_status check_untitled_runs(const rs_collector *collector, rs_error *err) {
    const char *name = NULL, *remedy = NULL;
    size_t n_repeated = 0, n_unlike = 0;
    for (size_t i = 0; i < collector->result.n_cases; i++) {
        const rs_case *c = &collector->result.cases[i];
        if (!collector->origins[i].untitled || c->n_samples < 2) continue;
        double least = INFINITY, most = 0;
        for (size_t k = 0; k < c->n_samples; k++) {
            least = fmin(least, c->samples[k]);
            most = fmax(most, c->samples[k]);
        }
        n_repeated++;
        if (most <= UNLIKE_FIGURES * least || n_unlike++) continue;
        name = collector->origins[i].name.stem;
        remedy = collector->origins[i].untitled;
    }
    if (!n_unlike || 4 * n_unlike < n_repeated) return RS_OK;
    return rs_fail(err, RS_INVALID,
                   "its tables do not say what they are of, and differ too much to be taken for runs of one benchmark: "
                   "by over %.0f%% in %zu of %zu cases, such as \"%.100s\"; %s",
                   100 * (UNLIKE_FIGURES - 1), n_unlike, n_repeated, name, remedy);
}

static rs_status end_runs(rs_collector *collector, rs_error *err) {
    rs_result *result = &collector->result;
    const char *unlike = rs_json_get_string(collector->unlike_hardware, "gpu");
    if (!json_object_get(result->environment, "gpu")) unlike = rs_json_get_string(collector->unlike_hardware, "cpu");
    if (collector->has_runs && unlike)
        return rs_fail(err, RS_INVALID, "it holds runs on both %.200s; keep those of one of them", unlike);
    result->per_process |= collector->has_runs;
    for (size_t i = 0; i < result->n_cases && result->per_process; i++)
        RS_TRY(end_run(&result->cases[i], &collector->origins[i], err));
    return collector->has_runs ? check_untitled_runs(collector, err) : RS_OK;
}

static rs_status name_cases(rs_result *named, rs_collector *collector, rs_error *err) {
    rs_result *result = &collector->result;
    json_t *variety = NULL;
    rs_status status = RS_OK;
    for (size_t i = 0; i < result->n_cases; i++) RS_CHECK(rs_name_survey(&variety, &collector->origins[i].name, err));
    for (size_t i = 0; i < result->n_cases; i++) {
        rs_name_parts *name = &collector->origins[i].name;
        do {
            RS_CHECK(rs_name_final(&result->cases[i].name, name, variety, err));
            name->instance++;
        } while (rs_result_find(named, result->cases[i].name));
        RS_CHECK(rs_result_take_case(named, &result->cases[i], err));
    }
done:
    json_decref(variety);
    return status;
}

rs_status rs_collector_finish(rs_result *out, rs_collector *collector, rs_error *err) {
    rs_result *result = &collector->result;
    RS_TRY(end_runs(collector, err));
    *out = (rs_result){.per_process = result->per_process,
                       .environment = json_incref(result->environment),
                       .sittings = json_incref(result->sittings),
                       .notes = json_incref(result->notes),
                       .extra = json_incref(result->extra)};
    RS_TRY(rs_string_set(&out->label, result->label, err));
    return name_cases(out, collector, err);
}

void rs_collector_free(rs_collector *collector) {
    for (size_t i = 0; i < collector->result.n_cases; i++) {
        free(collector->origins[i].name.stem);
        json_decref(collector->origins[i].name.keys);
        json_decref(collector->origins[i].unsure);
    }
    free(collector->origins);
    json_decref(collector->formats_in_file);
    json_decref(collector->unlike_hardware);
    rs_result_free(&collector->result);
    *collector = (rs_collector){0};
}
