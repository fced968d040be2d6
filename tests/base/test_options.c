#include "base/json.h"
#include "base/options.h"
#include "tests/support/unit.h"

typedef struct {
    int device;
    bool strict;
} common;

typedef struct {
    const char *input, *label;
    rs_text_list more;
    int steps;
    uint64_t seed;
    double rate, budget_s;
    rs_int_list batches, modes;
    json_t *rules;
    common common;
} settings;

static const rs_option common_options[] = {
    {"device", RS_OPTION_CHOICE, offsetof(common, device), .choices = "auto|cuda|cpu", .fallback = "cpu",
     .help = "where"},
    {"strict", RS_OPTION_FLAG, offsetof(common, strict), .help = "how"},
};
static const rs_option own_options[] = {
    {"input", RS_OPTION_TEXT, offsetof(settings, input), "FILE", .positional = true, .required = true, .help = "first"},
    {"more", RS_OPTION_TEXTS, offsetof(settings, more), "MORE", .positional = true, .help = "rest"},
    {"side-label", RS_OPTION_TEXT, offsetof(settings, label), .help = "name"},
    {"steps", RS_OPTION_INT, offsetof(settings, steps), .min = 1, .max = 100, .fallback = "50", .help = "count"},
    {"seed", RS_OPTION_SEED, offsetof(settings, seed), .help = "seed"},
    {"rate", RS_OPTION_NUMBER, offsetof(settings, rate), .help = "rate"},
    {"budget", RS_OPTION_SECONDS, offsetof(settings, budget_s), .help = "time"},
    {"batch", RS_OPTION_INTS, offsetof(settings, batches), .min = 1, .max = 256, .fallback = "1,16", .help = "sizes"},
    {"mode", RS_OPTION_CHOICES, offsetof(settings, modes), .choices = "train|infer", .help = "modes"},
    {"rules", RS_OPTION_JSON, offsetof(settings, rules), .help = "rules"},
};
static const rs_option foreign_options[] = {{"api-url", RS_OPTION_TEXT, 0, .help = "address"}};
static const rs_option_group common_group = RS_OPTION_GROUP("Common", common_options),
                             own_group = RS_OPTION_GROUP("Own", own_options),
                             foreign_group = RS_OPTION_GROUP("Foreign", foreign_options);

/* What the command of the present test applies, and what it then checks. */
static const char *const *configs;
static void (*inspect)(const settings *s, const rs_args *args);

static rs_status run(int *exit_code, void *untyped, rs_args *args, rs_error *err) {
    for (const char *const *text = configs; text && *text; text++) {
        json_t *config;
        RS_TRY(rs_json_parse(&config, *text, err));
        rs_status status = rs_args_apply_config(args, config, "c.json", err);
        json_decref(config);
        RS_TRY(status);
    }
    if (inspect) inspect(untyped, args);
    *exit_code = 7;
    return RS_OK;
}

static const rs_command bench = {.name = "bench",
                                 .summary = "Time it",
                                 .examples = "tool bench a",
                                 .settings_size = sizeof(settings),
                                 .groups = {{&own_group, 0}, {&common_group, offsetof(settings, common)}},
                                 .run = run};
static const rs_command post = {.name = "post", .summary = "Send it", .groups = {{&foreign_group, 0}}};
static const rs_command *const commands[] = {&bench, &post};
static const rs_program program = {.name = "tool", .summary = "A tool", .commands = commands, .n_commands = 2};

static rs_status run_line(const char *line, rs_error *err) {
    char words[256], *argv[32] = {"tool"};
    int argc = 1, exit_code;
    snprintf(words, sizeof words, "%s", line);
    for (char *cursor = words; cursor;) argv[argc++] = strsep(&cursor, " ");
    RS_TRY(rs_program_run(&exit_code, &program, argc, argv, err));
    assert_int_equal(exit_code, 7);
    return RS_OK;
}

static int forget(void **state) {
    (void)state;
    configs = NULL;
    inspect = NULL;
    return 0;
}

static void check_every_type(const settings *s, const rs_args *args) {
    assert_string_equal(s->input, "a");
    assert_int_equal(s->more.count, 2);
    assert_string_equal(s->more.items[1], "--help");
    assert_string_equal(s->label, "x=y");
    assert_true(s->steps == 50 && s->seed == 9007199254740993u && s->rate == 1e-3 && s->budget_s == 90);
    assert_true(s->batches.count == 3 && s->batches.items[2] == 8 && s->modes.count == 2 && s->modes.items[0] == 1);
    assert_true(s->common.device == 1 && s->common.strict);
    assert_string_equal(rs_args_typed(args, "budget"), "1.5m");
    assert_null(rs_args_typed(args, "steps"));
}

static void flags_fill_every_type(void **state) {
    (void)state;
    rs_error err;
    inspect = check_every_type;
    assert_ok(run_line("bench --strict a --side-label=x=y --seed 9007199254740993 --rate 1e-3 --budget 1.5m "
                       "--batch 2,4,8 --mode infer,train --device CUDA - -- --help",
                       &err));
}

static void check_layers(const settings *s, const rs_args *args) {
    assert_true(s->steps == 3 && !s->common.strict && rs_args_source(args, "steps") == RS_FROM_FLAG);
    assert_true(s->batches.count == 2 && s->batches.items[1] == 4 && rs_args_source(args, "batch") == RS_FROM_CONFIG);
    assert_true(s->common.device == 2 && rs_args_source(args, "device") == RS_FROM_DEFAULT);
    assert_true(s->rate == 0.25 && json_array_size(s->rules) == 1);
    assert_string_equal(s->label, "new");
}

static void a_flag_wins_and_a_second_config_replaces_the_first(void **state) {
    (void)state;
    rs_error err;
    configs = (const char *const[]){"{\"device\": \"cuda\", \"side_label\": \"old\"}",
                                    "{\"steps\": 9, \"strict\": true, \"batch\": [2, \"4\"], \"rate\": 0.25, "
                                    "\"side_label\": \"new\", \"rules\": [{}], \"api_url\": \"x\", \"seed\": null}",
                                    NULL};
    inspect = check_layers;
    assert_ok(run_line("bench a --steps 3 --strict=false", &err));
}

static void bad_command_lines_name_the_value_and_the_remedy(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"bnech", "did you mean bench?"},
        {"bench", "the input is missing"},
        {"bench a --setps 1", "did you mean --steps?"},
        {"bench a -steps 1", "did you mean --steps?"},
        {"bench a --label x", "did you mean --side-label?"},
        {"bench a --api-url x", "see `tool bench --help`"},
        {"bench a --rules x", "unknown flag"},
        {"bench a --steps", "--steps needs a value"},
        {"bench a --side-label --strict", "--side-label needs a value"},
        {"bench a --steps 0", "--steps is 0; use 1 to 100"},
        {"bench a --steps 5x", "use a whole number"},
        {"bench a --seed -1", "use 0 or more"},
        {"bench a --seed 99999999999999999999", "too large"},
        {"bench a --rate nan", "use a number"},
        {"bench a --budget 3weeks", "use a time"},
        {"bench a --batch 1,,2", "use a whole number"},
        {"bench a --batch 2,2", "names 2 twice"},
        {"bench a --device tpu", "use auto|cuda|cpu"},
    };
    rs_error err;
    for (size_t i = 0; i < RS_COUNT(cases); i++) assert_refused(run_line(cases[i][0], &err), cases[i][1]);
}

static void bad_configs_name_the_file_and_the_key(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"[]", "c.json: a config is one JSON object"},
        {"{\"side_lable\": 1}", "did you mean \"side_label\"?"},
        {"{\"apiurl\": 1}", "did you mean \"api_url\"?"},
        {"{\"input\": 1}", "no known key"},
        {"{\"batch\": [0]}", "c.json: \"batch\" is 0; use 1 to 256"},
        {"{\"steps\": [1]}", "use a single value"},
        {"{\"side_label\": {}}", "plain values"},
    };
    rs_error err;
    for (size_t i = 0; i < RS_COUNT(cases); i++) {
        configs = (const char *const[]){cases[i][0], NULL};
        assert_refused(run_line("bench a", &err), cases[i][1]);
    }
}

static void help_comes_from_the_tables(void **state) {
    (void)state;
    char text[4096];
    FILE *out = fmemopen(text, sizeof text, "w");
    rs_print_command_help(out, &program, &bench);
    fclose(out);
    assert_non_null(strstr(text, "Usage: tool bench FILE [MORE...] [OPTIONS]\n"));
    assert_non_null(strstr(text, "\nCommon:\n  --device auto|cuda|cpu      where (default: cpu)\n"));
    assert_true(rs_ends_with(text, "  tool bench a\n"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(flags_fill_every_type, forget),
        cmocka_unit_test_setup(a_flag_wins_and_a_second_config_replaces_the_first, forget),
        cmocka_unit_test_setup(bad_command_lines_name_the_value_and_the_remedy, forget),
        cmocka_unit_test_setup(bad_configs_name_the_file_and_the_key, forget),
        cmocka_unit_test(help_comes_from_the_tables),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
