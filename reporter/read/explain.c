/* Why a text holds no result. Most often the right tool was run with the wrong flag. */
#include <string.h>

#include "reporter/read/readers.h"
#include "reporter/read/table/draft.h"

#define OUTPUT "\"$RELSPEED_OUTPUT\""

static rs_status explain_known_tools(const char *text, rs_error *err) {
    static const struct {
        const char *mark, *tool, *flag;
    } tables[] = {
        {"CPU   Iterations", "Google Benchmark", "--benchmark_out=" OUTPUT " or --benchmark_format=json"},
        {"CPU Iterations", "Google Benchmark", "--benchmark_out=" OUTPUT " or --benchmark_format=json"},
        {"name,iterations,real_time", "Google Benchmark", "--benchmark_format=json"},
        {"# Benchmark Results", "nvbench", "--json " OUTPUT},
        {"Name (time in ", "pytest-benchmark", "--benchmark-json=" OUTPUT},
        {"Time (mean ", "hyperfine", "--export-json " OUTPUT},
        {"Mean +- std dev: ", "pyperf", "--output " OUTPUT},
        {"Avg latency: ", "vllm bench latency", "--output-json " OUTPUT},
        {" total tokens/s", "vllm bench throughput", "--output-json " OUTPUT},
        {"INSERT INTO llama_bench", "llama-bench", "-o jsonl"},
    };
    static const struct {
        const char *mark, *cause;
    } causes[] = {
        {"Relative speed:", "Speed stats: it holds only ratios, which name no case; include the \"time:\" lines"},
        {"Speed stats:", "Speed stats: it holds no measurements; the run that wrote it may have failed"},
        {"TensorRT.trtexec",
         "trtexec: its log has no line \"GPU Compute Time\"; was it cut off, or inference skipped?"},
        {"# nThread ", "nccl-tests: its output has no row of a size above 0; was it cut off?"},
        {"\"Action\":", "go test -json: no benchmark ran; add -bench ."},
        {":::MLLOG", "this is a detailed log of MLPerf; give LoadGen's mlperf_log_summary.txt"},
    };
    for (size_t i = 0; i < RS_COUNT(causes); i++)
        if (strcasestr(text, causes[i].mark)) return rs_fail(err, RS_INVALID, "%s", causes[i].cause);
    for (size_t i = 0; i < RS_COUNT(tables); i++)
        if (strstr(text, tables[i].mark))
            return rs_fail(err, RS_UNSUPPORTED, "this looks like the table that %s prints; run it with %s",
                           tables[i].tool, tables[i].flag);
    if (strstr(text, "[100%]") && strstr(text, " passed"))
        return rs_fail(err, RS_UNSUPPORTED,
                       "pytest ran, but timed nothing; use the fixture `benchmark` and --benchmark-json=" OUTPUT
                       ", without --benchmark-disable or xdist's -n");
    return RS_OK;
}

static rs_status explain_json(const char *text, rs_error *err) {
    const char *start = text + strspn(text, " \t\n");
    if (*start != '{' && !(*start == '[' && strchr("[{\"]", start[1 + strspn(start + 1, " \t\n")]))) return RS_OK;
    json_t *json;
    RS_TRY(rs_json_parse_at(&json, text, &(size_t){0}, err));
    rs_status status = rs_refuse_unknown_json(json, err);
    json_decref(json);
    RS_TRY(status);
    return rs_fail(err, RS_UNSUPPORTED,
                   "this JSON is in no known format; the least that a result holds is "
                   "{\"relspeed\": 1, \"cases\": [{\"name\": \"a\", \"unit\": \"ms\", \"samples\": [1.5]}]}");
}

/* The first JSON document that opens a line further down, as one does below a log. */
static rs_status explain_later_json(const char *text, rs_error *err) {
    const char *object = strstr(text, "\n{"), *array = strstr(text, "\n[\n");
    const char *start = array && (!object || array < object) ? array : object;
    json_t *json;
    if (!start || rs_json_parse_at(&json, start, &(size_t){0}, err) != RS_OK) return RS_OK;
    rs_status status = rs_refuse_unknown_json(json, err);
    json_decref(json);
    return status;
}

rs_status rs_explain_absence(const rs_reader *reader, const char *text, rs_error *err) {
    if (!text[strspn(text, " \t\n")]) return rs_fail(err, RS_UNSUPPORTED, "it is empty");
    RS_TRY(explain_known_tools(text, err));
    if (*reader->unread_table.message) return rs_fail(err, RS_UNSUPPORTED, "%s", reader->unread_table.message);
    RS_TRY(explain_json(text, err));
    RS_TRY(explain_later_json(text, err));
    RS_TRY(rs_refuse_unknown_csv(text, err));
    return rs_fail(err, RS_UNSUPPORTED,
                   "no result was found in it; the least that a result holds is a line such as \"step,7.5,ms\", and "
                   "docs/formats.md lists the tools whose output is read");
}
