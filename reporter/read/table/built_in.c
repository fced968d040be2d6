/* The formats that built_in.json describes, with the little about each that a description cannot say. */
#include <ctype.h>
#include <string.h>

#include "reporter/read/table/description.h"
#include "reporter/read/table/vocabulary.h"

static double number_in(const rs_row *row, const char *title) { return rs_json_to_number(rs_row_cell(row, title)); }

static bool llama_fits(const json_t *titles) {
    const rs_row header = {titles, titles};
    return rs_row_cell(&header, "test") || rs_row_cell(&header, "n_gen");
}

/* The JSON gets the table's own names for tests, "pp512" and "tg128". Older tables have "pp 512". */
static void llama_name(rs_text *name, const rs_row *row) {
    const char *test = json_string_value(rs_row_cell(row, "test"));
    rs_text_add_char(name, '/');
    if (test) {
        for (; *test; test++)
            if (*test != ' ') rs_text_add_char(name, (char)tolower((unsigned char)*test));
        return;
    }
    double prompt = number_in(row, "n_prompt"), generated = number_in(row, "n_gen"), depth = number_in(row, "n_depth");
    if (prompt > 0) rs_text_addf(name, "pp%.0f%s", prompt, generated > 0 ? "+" : "");
    if (generated > 0) rs_text_addf(name, "tg%.0f", generated);
    if (depth > 0) rs_text_addf(name, "@d%.0f", depth);
}

/* The figures cover only the requests that succeeded, so a server that drops the slow ones would look faster. */
static void vllm_failure(rs_text *why, const rs_row *row) {
    double completed = number_in(row, "completed"), failed = number_in(row, "failed");
    if (!(failed > 0)) failed = number_in(row, "num_prompts") - completed;
    if (failed > 0) rs_text_addf(why, "%.0f of %.0f requests failed", failed, failed + completed);
}

static bool is_argument(const char *title) {
    for (const char *c = title; *c; c++)
        if (!isalnum((unsigned char)*c) && *c != '_') return false;
    rs_title_kind kind = rs_classify_title(title);
    return *title && (kind == RS_TITLE_UNKNOWN || kind == RS_TITLE_WORK || kind == RS_TITLE_METHOD);
}

/* The function's arguments come first, and then one column for each line of the plot, all with the same unit. */
static bool triton_fits(const json_t *titles) {
    size_t count = json_array_size(titles), i = 0;
    while (i < count && is_argument(json_string_value(json_array_get(titles, i)))) i++;
    if (!i || i == count) return false;
    rs_title_parts first = rs_split_title(json_string_value(json_array_get(titles, i)));
    for (; i < count; i++) {
        const char *title = json_string_value(json_array_get(titles, i));
        if (strcmp(rs_split_title(title).unit, first.unit) != 0 || rs_classify_title(title) == RS_TITLE_DETAIL)
            return false;
    }
    return rs_unit_better(first.unit) != RS_BETTER_UNKNOWN;
}

enum { IN_JSON = RS_IN_JSON_ARRAY | RS_IN_JSON_OBJECT };

const rs_table_format rs_table_formats[] = {
    {"llama-bench", "llama-bench", IN_JSON | RS_IN_CSV, .distinct = true, .fits = llama_fits,
     .extend_name = llama_name},
    {"vllm bench serve", "vLLM", IN_JSON, .numbers_are_metrics = true, .amount = "total_output_tokens",
     .find_failure = vllm_failure},
    {"vllm bench serve, for embeddings", "vLLM", IN_JSON, .numbers_are_metrics = true, .find_failure = vllm_failure},
    {"vllm bench throughput", "vLLM", IN_JSON, .numbers_are_metrics = true},
    {"vllm bench latency", "vLLM", IN_JSON, .numbers_are_metrics = true},
    {"cargo-criterion", "criterion", .places = RS_IN_JSON_OBJECT},
    {"github-action-benchmark", "github-action-benchmark", RS_IN_JSON_ARRAY, .distinct = true},
    {"CSV", "CSV", .places = RS_IN_CSV},
    {"Triton", "Triton", RS_IN_CSV | RS_IN_DATA_FRAME, .distinct = true, .is_plot = true, .fits = triton_fits},
};
const size_t rs_n_table_formats = RS_COUNT(rs_table_formats);

rs_status rs_load_built_in_tables(json_t **out, rs_error *err) {
    static const char text[] = {
#include "reporter/read/table/built_in.json.bytes"
    };
    return rs_json_parse(out, text, err);
}
