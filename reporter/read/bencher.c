/* The Bencher Metric Format: {"benchmark": {"measure": {"value": 1}}}. Units live on Bencher's server, so only those of
 * its built-in measures are known. The bounds beside a value are no interval that could be judged. */
#include <stdlib.h>
#include <string.h>

#include "reporter/read/readers.h"

static json_t *first_value(const json_t *object) { return json_object_iter_value(json_object_iter((json_t *)object)); }

static bool recognises(const json_t *document) { return json_object_get(first_value(first_value(document)), "value"); }

/* Any other measure serves as its own unit, which compares with itself alone. */
static rs_status set_unit(rs_result *out, rs_case *c, const char *measure, rs_error *err) {
    static const struct {
        const char *slug, *name, *unit;
        rs_better better;
    } built_in[] = {
        {"latency", "Latency", "ns", RS_BETTER_LOWER},
        {"throughput", "Throughput", "ops/s", RS_BETTER_HIGHER},
        {"build-time", "Build Time", "s", RS_BETTER_LOWER},
        {"file-size", "File Size", "B", RS_BETTER_LOWER},
    };
    for (size_t i = 0; i < RS_COUNT(built_in); i++) {
        if (strcmp(measure, built_in[i].slug) != 0 && strcmp(measure, built_in[i].name) != 0) continue;
        c->better = built_in[i].better;
        RS_TRY(rs_string_set(&c->unit, built_in[i].unit, err));
        return rs_result_note(out, err, "Bencher's format has no units: \"%s\" is taken to be in %s, as Bencher does",
                              measure, c->unit);
    }
    return RS_OK;
}

static rs_status read_measure(rs_result *out, const char *benchmark, const char *measure, const json_t *metric,
                              rs_error *err) {
    char *name = NULL;
    rs_case *c;
    RS_TRY(rs_string_format(&name, err, "%s/%s", benchmark, measure));
    rs_status status = rs_result_add_case(&c, out, name, measure, err);
    free(name);
    RS_TRY(status);
    RS_TRY(set_unit(out, c, measure, err));
    if (!json_object_get(metric, "value")) return rs_fail(err, RS_INVALID, "\"%.200s\" lacks \"value\"", c->name);
    return rs_case_add_sample(c, rs_json_get_number(metric, "value"), err);
}

static rs_status read_bencher(rs_result *out, const json_t *document, rs_error *err) {
    const char *benchmark, *measure;
    json_t *measures, *metric;
    json_object_foreach((json_t *)document, benchmark, measures) {
        if (!json_is_object(measures)) return rs_fail(err, RS_INVALID, "\"%.200s\" must be an object", benchmark);
        json_object_foreach(measures, measure, metric) RS_TRY(read_measure(out, benchmark, measure, metric, err));
    }
    return RS_OK;
}

const rs_json_format rs_format_bencher = {"Bencher", recognises, read_bencher};
