/* The Bencher Metric Format: {"benchmark": {"measure": {"value": 1}}}. Units live on Bencher's server, so only those of
 * its built-in measures are known. The bounds beside a value are no interval that could be judged. */
#include <stdlib.h>
#include <string.h>

#include "reporter/read/readers.h"

static json_t *first_value(const json_t *object) { return json_object_iter_value(json_object_iter((json_t *)object)); }

static bool recognises(const json_t *document) { return json_object_get(first_value(first_value(document)), "value"); }

/* Any other measure serves as its own unit, which compares with itself alone. */
static rs_status read_measure(rs_collector *out, const char *name, const char *measure, const json_t *metric,
                              rs_error *err) {
    static const struct {
        const char *slug, *name, *unit;
        rs_better better;
    } built_in[] = {
        {"latency", "Latency", "ns", RS_BETTER_LOWER},
        {"throughput", "Throughput", "ops/s", RS_BETTER_HIGHER},
        {"build-time", "Build Time", "s", RS_BETTER_LOWER},
        {"file-size", "File Size", "B", RS_BETTER_LOWER},
    };
    size_t i = 0;
    while (i < RS_COUNT(built_in) && strcmp(measure, built_in[i].slug) != 0 && strcmp(measure, built_in[i].name) != 0)
        i++;
    bool is_built_in = i < RS_COUNT(built_in);
    const char *unit = is_built_in ? built_in[i].unit : measure;
    const json_t *value = json_object_get(metric, "value");
    if (!value) return rs_fail(err, RS_INVALID, "\"%.200s\" lacks \"value\"", name);
    rs_case *c;
    RS_TRY(rs_collect_case(&c, out, &(rs_case_id){name, unit, .distinct = true}, err));
    RS_TRY(rs_collect_json_samples(c, value, unit, err));
    if (!is_built_in) return RS_OK;
    c->better = built_in[i].better;
    return rs_result_note(&out->result, err,
                          "Bencher's format has no units: \"%s\" is taken to be in %s, as Bencher does", measure, unit);
}

static rs_status read_bencher(rs_collector *out, const json_t *document, rs_error *err) {
    const char *benchmark, *measure;
    json_t *measures, *metric;
    char *name = NULL;
    rs_status status = RS_OK;
    json_object_foreach((json_t *)document, benchmark, measures) {
        if (!json_is_object(measures)) RS_CHECK(rs_fail(err, RS_INVALID, "\"%.200s\" must be an object", benchmark));
        json_object_foreach(measures, measure, metric) {
            RS_CHECK(rs_string_format(&name, err, "%s/%s", benchmark, measure));
            RS_CHECK(read_measure(out, name, measure, metric, err));
        }
    }
done:
    free(name);
    return status;
}

const rs_json_format rs_format_bencher = {"Bencher", recognises, read_bencher};
