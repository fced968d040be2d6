/* A command line with one word a line; then, after an empty line, a config. What is accepted lies within its bounds. */
#include <math.h>

#include "base/json.h"
#include "base/options.h"
#include "tests/support/fuzz.h"

enum { MAX_WORDS = 64 };

typedef struct {
    const char *file, *label;
    rs_text_list rest, env;
    bool strict;
    int pairs, device;
    uint64_t seed;
    double speed, budget_s;
    rs_int_list sizes, modes;
    json_t *rules;
} settings;

#define ROW(name, type, field) name, RS_OPTION_##type, offsetof(settings, field), .help = name

static const rs_option options[] = {
    {ROW("file", TEXT, file), .positional = true},
    {ROW("rest", TEXTS, rest), .positional = true},
    {ROW("head-label", TEXT, label)},
    {ROW("env", TEXTS, env)},
    {ROW("strict", FLAG, strict)},
    {ROW("max-pairs", INT, pairs), .min = 2, .max = 1000, .fallback = "48"},
    {ROW("device", CHOICE, device), .choices = "auto|cuda|cpu"},
    {ROW("seed", SEED, seed)},
    {ROW("min-speed", NUMBER, speed), .min = 0.01, .max = 100, .fallback = "0.97"},
    {ROW("budget", SECONDS, budget_s)},
    {ROW("batch", INTS, sizes), .min = 1, .max = 4096, .fallback = "1,16"},
    {ROW("workload", CHOICES, modes), .choices = "train|infer"},
    {ROW("thresholds", JSON, rules)},
};
static const rs_option_group group = RS_OPTION_GROUP("Options", options);

static json_t *config;

static rs_status run(int *exit_code, void *untyped, rs_args *args, rs_error *err) {
    const settings *s = untyped;
    RS_TRY(rs_args_apply_config(args, config, "config", err));
    require(s->pairs >= 2 && s->pairs <= 1000 && s->device >= 0 && s->device <= 2 && s->seed <= INT64_MAX);
    require(s->speed >= 0.01 && s->speed <= 100 && isfinite(s->budget_s) && s->budget_s >= 0);
    require(s->sizes.count >= 1 && s->sizes.count <= RS_INT_LIST_MAX && s->modes.count <= 2);
    for (size_t i = 0; i < s->sizes.count; i++) require(s->sizes.items[i] >= 1 && s->sizes.items[i] <= 4096);
    *exit_code = 0;
    return rs_args_apply_config(args, NULL, "config", err);
}

static const rs_command command = {.name = "compare",
                                   .summary = "",
                                   .examples = "",
                                   .settings_size = sizeof(settings),
                                   .groups = {{&group, 0}},
                                   .run = run};
static const rs_command *const commands[] = {&command};
static const rs_program program = {
    .name = "fuzz", .version = "", .summary = "", .examples = "", .commands = commands, .n_commands = 1};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    rs_error err;
    char *text = input_as_text(data, size), *rest = text, *words[MAX_WORDS + 1] = {"fuzz"};
    int count = 1, exit_code;
    for (char *word; count < MAX_WORDS && (word = strsep(&rest, "\n")) && *word;) words[count++] = word;
    if (!rest || rs_json_parse(&config, rest, &err) != RS_OK) config = NULL;
    if (count > 1 && rs_program_run(&exit_code, &program, count, words, &err) != RS_OK)
        require(*err.message && !strchr(err.message, '\n'));
    json_decref(config);
    free(text);
    return 0;
}
