#include "tests/support/unit.h"

#include <stdio.h>

#include "base/decode.h"
#include "reporter/read/read.h"

#define DATA "tests/reporter/read/data/"
#define NATIVE(name) "{\"relspeed\": 1, \"cases\": [{\"name\": \"" name "\", \"unit\": \"ms\", \"samples\": [2]}]}"
#define TIME(label, ms, total) label " resnet50 time: " ms "ms (= " total "ms / 10, input_shape=[8, 3, 224, 224])\n"

/* "name=1,2 ms lower; other: error", which one string can be held against. */
static void describe(rs_text *out, const rs_result *result) {
    for (const rs_case *c = result->cases; c < result->cases + result->n_cases; c++) {
        rs_text_addf(out, "%s%s", c == result->cases ? "" : "; ", c->name);
        if (c->error) rs_text_addf(out, ": %s", c->error);
        if (c->error) continue;
        for (size_t i = 0; i < c->n_samples; i++) rs_text_addf(out, "%c%g", i ? ',' : '=', c->samples[i]);
        rs_text_addf(out, " %s", c->unit);
        if (c->better != RS_BETTER_LOWER) rs_text_addf(out, " (%s)", c->better ? "higher" : "unknown");
    }
}

static void assert_cases(const rs_result *result, const char *expected) {
    rs_text text = {0};
    describe(&text, result);
    assert_string_equal(rs_text_view(&text), expected);
    rs_text_free(&text);
}

static void assert_reads(const char *text, const char *expected) {
    rs_error err;
    rs_reading reading;
    assert_ok(rs_read_bytes(&reading, text, strlen(text), NULL, &err));
    assert_cases(&reading.result, expected);
    rs_reading_free(&reading);
}

static const struct {
    const char *path, *format, *cases;
} files[] = {
    {DATA "gbench.json", "Google Benchmark",
     "BM_copy=10,12 us; BM_sort=7 ns; BM_nan: a measurement is not a finite number; BM_throws: bad launch; "
     "BM_old=4,6 ns; BM_running_mean=3 ns"},
    {DATA "nvbench.json", "nvbench", "scan/Device=0 T=F32=0.002 s; scan/Device=0 T=F64: Unexpected error: bad_alloc"},
    {DATA "pytest.json", "pytest-benchmark", "x.py::test_a=0.1,0.2,0.6 s; y.py::test_a=0.5 s; test_old=0.25 s"},
    {DATA "hyperfine.json", "hyperfine", "sort big=1,2,4 s; crash: the command failed in 1 of 2 runs"},
    {DATA "trtexec.txt", "trtexec", "trtexec=4,4.5 ms"},
    {DATA "go.txt", "Go",
     "example.org/a.BenchmarkEncode-8=1200,1400 ns/op; example.org/a.BenchmarkChatty-8=700 ns/op; "
     "example.org/b.BenchmarkEncode-8=30.5 ns/op; example.org/b.BenchmarkBroken-8: it failed"},
    {DATA "speed-stats.txt", "Speed stats",
     "train/fp32/b16=10.02 ms; infer/bf16/b1/ddp2/64px=4.102 ms; BM_f(a, b)=3 us"},
    {DATA "vllm.json", "vLLM",
     "serve/output_throughput=1600 tokens/s (higher); serve/median_ttft=52.5 ms; serve/median_tpot=9.25 ms; "
     "serve/median_itl=8.75 ms"},
    {DATA "pyperf.json", "pyperf", "parse=0.003,0.001,0.002,0.004,0.005 s; heap=4096 byte"},
    {DATA "go-events.txt", "Go", "example.org/a.BenchmarkLoad-2=1500 ns/op; example.org/b.BenchmarkLoad-2=70 ns/op"},
    {DATA "table.csv", "CSV", "copy, pinned=1.5,2.5 ms; score=90 points (higher)"},
};

static void each_format_is_read_alone_and_inside_a_log(void **state) {
    (void)state;
    for (size_t i = 0; i < RS_COUNT(files); i++) {
        rs_error err;
        rs_reading reading;
        char *text;
        assert_ok(rs_read_path(&reading, files[i].path, NULL, &err));
        assert_string_equal(reading.format, files[i].format);
        assert_cases(&reading.result, files[i].cases);
        rs_reading_free(&reading);

        rs_text log = {0};
        assert_ok(rs_load_text(&text, files[i].path, &err));
        rs_text_addf(&log, "\xef\xbb\xbf[12:00] go\r\n{\"level\": \"info\"}\n{\"open\": 'x'\n\033[32m%s\033[0m\ndone\n",
                     text);
        assert_reads(log.data, files[i].cases);
        rs_text_free(&log);
        free(text);
    }
}

/* Under the sanitizers this also walks the parsers' error paths. */
static void json_that_was_cut_off_is_never_read_in_part(void **state) {
    (void)state;
    for (size_t i = 0; i < RS_COUNT(files); i++) {
        rs_error err;
        char *text;
        assert_ok(rs_load_text(&text, files[i].path, &err));
        for (size_t size = strlen(text) - 1; size--;) {
            rs_reading reading;
            rs_status status = rs_read_bytes(&reading, text, size, NULL, &err);
            assert_that(status != RS_OK || !rs_ends_with(files[i].path, ".json"), "%s was read from %zu bytes",
                        files[i].path, size);
            rs_reading_free(&reading);
        }
        free(text);
    }
}

static void details_are_kept(void **state) {
    (void)state;
    rs_error err;
    rs_reading r;
    assert_ok(rs_read_path(&r, DATA "gbench.json", NULL, &err));
    assert_string_equal(json_string_value(json_array_get(r.result.notes, 0)), "BM_fp8 was skipped: needs sm_89");
    assert_string_equal(rs_result_find(&r.result, "BM_copy")->failed_repetition, "no memory");
    assert_false(r.result.per_process);
    rs_reading_free(&r);

    assert_ok(rs_read_text(&r,
                           "{\"relspeed\": 1, \"sittings\": [{}, {}], \"cases\": [{\"name\": \"a\", \"unit\": \"s\","
                           "\"samples\": [1, 2], \"sitting\": [\"0\", \"1\"]}]}",
                           NULL, &err));
    assert_int_equal(r.result.cases->sitting[1], 1);
    rs_reading_free(&r);

    assert_ok(rs_read_path(&r, DATA "hyperfine.json", NULL, &err));
    assert_true(r.result.per_process);
    rs_reading_free(&r);

    assert_ok(rs_read_path(&r, DATA "trtexec.txt", NULL, &err));
    assert_true(r.result.cases->n_parts == 2 && r.result.cases->parts->ms == 3);
    rs_reading_free(&r);

    assert_ok(rs_read_path(&r, DATA "speed-stats.txt", NULL, &err));
    assert_cases(&r.reference, "train/fp32/b16=20.04 ms; infer/bf16/b1/ddp2/64px=8.204 ms; BM_f(a, b)=3 us");
    assert_string_equal(r.result.label, "my build");
    assert_string_equal(rs_json_get_string(r.reference.environment, "gpu"), "Example GPU");
    assert_true(r.result.cases->memory_bytes == 2 << 20);
    assert_true(json_is_true(json_object_get(r.result.cases[1].settings, "shared_gpu")));
    rs_reading_free(&r);
}

static void small_forms_are_read(void **state) {
    (void)state;
    static const char *const rows[][2] = {
        {"[1,0]<stdout>:" NATIVE("a") "\n" NATIVE("b"), "a=2 ms; b=2 ms"},
        {"[{\"name\": \"a\", \"unit\": \"req/s\", \"value\": 70, \"range\": \"5%\"},"
         " {\"name\": \"b\", \"unit\": \"Megabytes\", \"value\": \"1.5\"}]",
         "a=70 req/s (higher); b=1.5 Megabytes (unknown)"},
        {"{\"a\": {\"latency\": {\"value\": 3}, \"throughput\": {\"value\": 4}, \"heat\": {\"value\": 5}}}",
         "a/latency=3 ns; a/throughput=4 ops/s (higher); a/heat=5 heat (unknown)"},
        {"[{\"count\": 2}, {\"name\": \"a\", \"averageMs\": 1}, {\"name\": \"b\", \"averageMs\": 2}]",
         "trtexec/layers=3 ms"},
        {"Results, Monday\n\nsep=;\n UNIT ;Name;Value;\n;;;\nms;a;\"1,234\";\nms;b;0,5\n", "a=1.234 ms; b=0.5 ms"},
        {"name\tvalue\tunit\na\t1,234.5\tms\nname\tvalue\tunit\na\t2,000\tms", "a=1234.5,2000 ms"},
        {"name;value;unit\na;1 234,5;ms\nb;1.000;ms", "a=1234.5 ms; b=1000 ms"},
        {"name,value,unit\n\"say \"\"a\"\"\",1e3,ms\nb,,ms",
         "say \"a\"=1000 ms; b: a measurement is not a finite number"},
        {"x net\u00a0time:\u00a01ms (= 2ms / 2)", "net=1 ms"},
        {NATIVE("a") "[{\"computeMs\": 1}]\nBenchmarkB 1 3 ns/op\nstart,4,s\nloss, 0.5\na,5,ms",
         "a=2 ms; trtexec=1 ms; BenchmarkB=3 ns/op; start=4 s; a#2=5 ms"},
        {"a,1.5,ms\nb,2,GB/s\n", "a=1.5 ms; b=2 GB/s (higher)"},
        {"x swin dataloader time: 0.005s (= 0.918s / 200, num_workers=2)", "swin dataloader/num_workers=2=0.00459 s"},
        {"2026-01-05T09:00:00.123Z " TIME("x", "1.0", "10.0") TIME("x", "2.0", "20.0"), "train/fp32/b8=1 ms"},
        {TIME("old", "2.0", "20.0") TIME("new", "1.0", "10.0") "Relative speed: 2.00 (= 2.0ms / 1.0ms)\n" TIME(
             "old", "2.2", "22.0") TIME("new", "1.1", "11.0"),
         "train/fp32/b8=1,1.1 ms"},
        {TIME("old", "2.0", "20.0") TIME("new", "1.0", "10.0") "Relative Speed: 2.00 (= 2.0ms / 1.0ms)",
         "train/fp32/b8=1 ms"},
        {TIME("- old", "2.0", "20.0") TIME("- new", "1.0", "10.0") "- Relative speed: 2.00 (= 2.0ms / 1.0ms)",
         "train/fp32/b8=1 ms"},
        {"x resnet50 Time: 1ms (= 2ms / 2, Input_Shape=[8, 3, 224, 224], DDP, World Size=2, Precision=bf16)",
         "train/bf16/b8/ddp2=1 ms"},
        {"GPU Name: a\nCPU Name: b\nSpeed stats:\nRelative speed: 2\nname,value,unit\na,1,ms", "a=1 ms"},
    };
    for (size_t i = 0; i < RS_COUNT(rows); i++) assert_reads(rows[i][0], rows[i][1]);
}

static void refusals_give_the_true_reason(void **state) {
    (void)state;
    static const char *const rows[][2] = {
        {"", "it is empty"},
        {"hello", "no result was found"},
        {"{\"time\": 3}", "no known format"},
        {"{'relspeed': 1}", "not valid JSON"},
        {"log\nlog\n{\"relspeed\": 1,\n\"cases\": [}", "line 4"},
        {"{\"relspeed\": 1, \"sittings\": [{}], \"cases\": []}" NATIVE("a"), "a baseline and another result"},
        {NATIVE("a") "\n{\"relspeed\": 1, \"cases\": [", "cut off"},
        {"{\"relspeed\": 1, \"cases\": []}", "holds no cases"},
        {"{\"relspeed\": 1, \"verdict\": \"pass\", \"cases\": []}", "--save"},
        {"Benchmark   Time   CPU   Iterations\nBM_a   3 ns   3 ns   100\n", "--benchmark_format=json"},
        {"{\"context\": {}, \"benchmarks\": [{\"name\": \"a\", \"real_time\": 1}]}", "lacks \"time_unit\""},
        {"{\"devices\": [], \"benchmarks\": []}", "only version 1"},
        {"{\"machine_info\": {}, \"benchmarks\": [{\"name\": \"a\", \"stats\": {}}]}", "lacks \"median\""},
        {"BenchmarkA 10 5 ns/op\nBenchmarkB 10 12", "line 2: BenchmarkB needs pairs"},
        {"BenchmarkA 10 5,5 ns/op\nBenchmarkB 10 12 ns/op", "line 1: BenchmarkA needs pairs"},
        {"name,value,unit\n", "no rows follow"},
        {TIME("x", "1.0", "10.0") "Relative speed: 2.00 (= 2.0ms / 1.0ms)", "one of the two times"},
        {"name,value\na,1", "the column \"unit\" is missing"},
        {"name;value;unit\na;1,234;ms", "line 2: the comma in the number \"1,234\""},
        {"name;value;unit\na;1,5;ms\nb;2.5;ms", "another decimal mark"},
        {"name,value,unit\na,1,5,ms", "4 fields where 3"},
        {"name,value,unit\na,fast,ms", "\"fast\" is not a number"},
        {"name,value,unit\n\"a,1,ms\nb,2,ms", "never closed"},
        {"Speed stats:\n", "no measurements"},
        {"Relative speed: 1.50 (= 3.0ms / 2.0ms)", "only ratios"},
        {TIME("x", "1.0", "90.0"), "was the line edited?"},
        {"x resnet50 time: 1.0ms (= 10.0ms / 10, input_shape=[8, 3, 224, 224], dd", "cut off"},
        {TIME("x", "1.0", "10.0") TIME("y", "1.0", "10.0") TIME("z", "1.0", "10.0"), "a third side"},
    };
    for (size_t i = 0; i < RS_COUNT(rows); i++) {
        rs_error err;
        rs_reading reading;
        assert_refused(rs_read_text(&reading, rows[i][0], NULL, &err), rows[i][1]);
    }
}

static void cases_have_a_limit(void **state) {
    (void)state;
    rs_text text = {0};
    for (int i = 0; i <= RS_MAX_CASES; i++) rs_text_addf(&text, "Benchmark%d 1 1 ns/op\n", i);
    rs_error err;
    rs_reading reading;
    assert_refused(rs_read_text(&reading, text.data, NULL, &err), "limit of 100000 cases");
    rs_text_free(&text);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_format_is_read_alone_and_inside_a_log),
        cmocka_unit_test(json_that_was_cut_off_is_never_read_in_part),
        cmocka_unit_test(details_are_kept),
        cmocka_unit_test(small_forms_are_read),
        cmocka_unit_test(refusals_give_the_true_reason),
        cmocka_unit_test(cases_have_a_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
