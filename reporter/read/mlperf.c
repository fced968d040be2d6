/* mlperf_log_summary.txt, from MLPerf's LoadGen. The figures above "Result is" are the ones that MLPerf ranks, and each
 * is a case. A server is offered a fixed load, so a loss shows in its tail latencies, which are cases too. */
#include <math.h>
#include <stdlib.h>

#include "reporter/read/labels.h"
#include "reporter/read/number.h"
#include "reporter/read/readers.h"

typedef struct {
    bool is_open, past_headline;
    size_t line;
    json_t *texts;    /* each label to its value */
    json_t *headline; /* the name of each case to its label */
    json_t *numbers;  /* each label of a figure to its number */
    rs_text unmet;    /* the conditions that make the run invalid */
} summary;

static void clear(summary *s) {
    json_decref(s->texts);
    json_decref(s->headline);
    json_decref(s->numbers);
    rs_text_free(&s->unmet);
    *s = (summary){0};
}

static const char *unit_of(const char *label) {
    if (rs_ends_with(label, "(ns)")) return "ns";
    if (strstr(label, "tokens per second")) return "tokens/s";
    if (strstr(label, "samples per second")) return "samples/s";
    return strcmp(label, "samples per query") == 0 ? "samples/query" : NULL;
}

/* Versions differ in "90.0th" for "90th", and in whether a server's samples are "scheduled" or "completed". */
static rs_status add_headline(summary *s, const char *label, rs_error *err) {
    const char *rest = rs_after(label, "completed "), *scheduled = rs_after(label, "scheduled ");
    rest = rest ? rest : scheduled ? scheduled : label;
    rs_text name = {0};
    char *after_percentile;
    double percentile = strtod(rest, &after_percentile);
    if (rs_looks_numeric(rest)) {
        rs_text_addf(&name, "%gth", percentile);
        rest = after_percentile + strcspn(after_percentile, " ");
    }
    size_t size = strlen(rest);
    rs_text_add_bytes(&name, rest, rs_ends_with(rest, " (ns)") ? size - strlen(" (ns)") : size);
    rs_status status = name.failed ? rs_fail_memory(err) : RS_OK;
    if (status == RS_OK && !(scheduled && json_object_get(s->headline, name.data)))
        status = rs_json_put(&s->headline, name.data, json_string(label), err);
    rs_text_free(&name);
    return status;
}

static rs_status read_line(summary *s, char *line, rs_error *err) {
    rs_labelled l;
    if (!rs_split_label(&l, line)) return RS_OK;
    RS_TRY(rs_json_put(&s->texts, l.label, json_string(l.value), err));
    s->past_headline |= strcmp(l.label, "result is") == 0;
    if (rs_ends_with(l.label, " satisfied") && strcasecmp(l.value, "no") == 0)
        rs_text_addf(&s->unmet, "%s%s: no", s->unmet.size ? "; " : " (", l.label);
    bool is_parameter = strchr(l.label, '_');
    if (is_parameter || !(unit_of(l.label) || rs_after(l.label, "qps") || rs_after(l.label, "tps"))) return RS_OK;
    double value;
    RS_TRY(rs_read_plain_number(&value, l.value, err));
    RS_TRY(rs_json_put(&s->numbers, l.label, rs_json_number(value), err));
    return s->past_headline || !unit_of(l.label) ? RS_OK : add_headline(s, l.label, err);
}

/* Outside the server scenario, the targets only size the run. */
static rs_status find_parameters(json_t **work, json_t **method, const summary *s, const char *scenario,
                                 rs_error *err) {
    static const struct {
        const char *label, *key, *scenarios;
    } parameters[] = {
        {"performance_sample_count", "performance_sample_count", NULL},
        {"samples_per_query", "samples_per_query", "MultiStream"},
        {"target_qps", "target_qps", "Server"},
        {"target_latency (ns)", "target_latency_ns", "Server"},
        {"ttft_latency (ns)", "ttft_latency_ns", "Server"},
        {"tpot_latency (ns)", "tpot_latency_ns", "Server"},
    };
    for (size_t i = 0; i < RS_COUNT(parameters); i++) {
        const json_t *value = json_object_get(s->texts, parameters[i].label);
        if (value && (!parameters[i].scenarios || rs_is_among(scenario, parameters[i].scenarios)))
            RS_TRY(rs_json_put(work, parameters[i].key, rs_json_spell(value), err));
    }
    const json_t *system = json_object_get(s->texts, "sut name");
    return system ? rs_json_put(method, "sut", rs_json_spell(system), err) : RS_OK;
}

static rs_status add_tail_latencies(summary *s, rs_error *err) {
    static const char *const labels[] = {"99.00 percentile latency (ns)", "99.00 percentile first token latency (ns)",
                                         "99.00 percentile time to output token (ns)"};
    for (size_t i = 0; i < RS_COUNT(labels); i++)
        if (rs_json_get_number(s->numbers, labels[i]) > 0) RS_TRY(add_headline(s, labels[i], err));
    return RS_OK;
}

static rs_status fill_case(rs_case *c, const summary *s, const char *label, rs_error *err) {
    if (strcmp(c->unit, "samples/query") == 0) c->better = RS_BETTER_HIGHER;
    json_decref(c->metrics);
    c->metrics = json_copy(s->numbers);
    RS_TRY(rs_collect_sample(c, rs_json_get_number(s->numbers, label), unit_of(label), err));
    if (strcasecmp(rs_json_get_string(s->texts, "result is"), "VALID") == 0) return RS_OK;
    return rs_string_format(&c->error, err, "LoadGen calls the run invalid%s%s", rs_text_view(&s->unmet),
                            s->unmet.size ? ")" : "");
}

/* As LoadGen spells it, whatever the file's letter case. Older versions have "Single Stream". */
static const char *find_scenario(const char *text) {
    static const char *const scenarios[][2] = {
        {"single", "SingleStream"}, {"multi", "MultiStream"}, {"server", "Server"}, {"offline", "Offline"}};
    for (size_t i = 0; text && i < RS_COUNT(scenarios); i++)
        if (rs_after_any_case(text, scenarios[i][0])) return scenarios[i][1];
    return text;
}

static rs_status add_summary(rs_collector *out, summary *s, rs_error *err) {
    const char *scenario = find_scenario(rs_json_get_string(s->texts, "scenario")), *figure;
    if (!scenario || !s->past_headline || !s->headline)
        return rs_fail(err, RS_INVALID,
                       "this summary lacks its scenario, its figure or \"Result is\"; was it cut off, or the run made "
                       "in a mode other than PerformanceOnly?");
    rs_begin_part(out, out->format);
    rs_case_id id = {0};
    char *name = NULL;
    json_t *label;
    rs_status status;
    RS_CHECK(find_parameters(&id.work, &id.method, s, scenario, err));
    if (strcmp(scenario, "Server") == 0) RS_CHECK(add_tail_latencies(s, err));
    json_object_foreach(s->headline, figure, label) {
        RS_CHECK(rs_string_format(&name, err, "%s/%s", scenario, figure));
        id.name = name;
        id.unit = unit_of(json_string_value(label));
        rs_case *c;
        RS_CHECK(rs_collect_case(&c, out, &id, err));
        RS_CHECK(fill_case(c, s, json_string_value(label), err));
    }
done:
    free(name);
    json_decref(id.work);
    json_decref(id.method);
    return status;
}

static rs_status close_summary(rs_collector *out, summary *s, rs_lines *lines, rs_error *err) {
    rs_status status = s->is_open ? add_summary(out, s, err) : RS_OK;
    if (status != RS_OK) lines->number = s->line;
    clear(s);
    return status;
}

static rs_status read_mlperf(rs_reader *out, rs_lines *lines, rs_error *err) {
    summary s = {0};
    rs_status status;
    for (char *line; (line = rs_lines_next(lines));) {
        line = rs_trim(line);
        if (strcasecmp(line, "MLPerf Results Summary") == 0) {
            bool was_title = s.is_open && !json_object_get(s.texts, "scenario");
            s.is_open &= !was_title;
            RS_CHECK(close_summary(&out->found, &s, lines, err));
            s = (summary){.is_open = true, .line = lines->number};
        } else if (s.is_open) {
            RS_CHECK(read_line(&s, line, err));
            /* The log that follows may have labels like ours. */
            if (strcasestr(line, "encountered during test")) RS_CHECK(close_summary(&out->found, &s, lines, err));
        }
    }
    status = close_summary(&out->found, &s, lines, err);
done:
    clear(&s);
    return status;
}

const rs_text_format rs_format_mlperf = {"MLPerf", {"MLPerf Results Summary"}, read_mlperf};
