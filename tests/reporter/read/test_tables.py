"""CSV, and the tables that users describe: no row is dropped or pooled in silence, and no number is guessed."""

import json

import pytest


@pytest.mark.parametrize(
    "first, value",
    [("a,.5,ms", 0.5), ("a,+2,ms", 2), ("a,5e-1,ms", 0.5), ('"a","7,48",ms', 7.48), ("a,512,MB", 512), ("a,3,laps", 3)],
)
def test_the_first_row_is_no_title(desk, first, value):
    assert desk.read(f"Results of Monday\nshape: 1, 3, 224\n{first}\nb,10,ms\n").values == {"a": value, "b": 10}


@pytest.mark.parametrize(
    "line", ["f<128,64>,7,ms", "a,7,48,ms", "a,7", "a,7 ms", "a;7,5 ms", "a,7,ms,lower", "a,~7,ms", "a,OOM,ms", "7,ms"]
)
def test_a_line_that_may_be_a_measurement_is_refused_with_its_number(desk, line):
    for number, text in ((1, f"{line}\nb,10,ms\nc,9,ms\n"), (3, f"b,10,ms\nc,9,ms\n{line}\n")):
        done = desk.read(text)
        assert done.code == 2 and f"line {number}: " in done.said, done.said
    assert "line 3: " in desk.read(f"name,value,unit\nb,10,ms\n{line}\n").said


def test_a_row_above_the_header_is_refused_and_a_log_line_is_not(desk):
    assert "line 1: " in desk.read("a,7,ms\nname,value,unit\nb,10,ms\n").said
    done = desk.read("Exported,2026-01-05\nname,value,unit\nb,10,ms\nAll done, bye\n")
    assert done.values == {"b": 10} and "line 4 is no row" in done.said


def test_quotes_hold_line_ends_but_swallow_no_rows(desk):
    assert desk.read('name,value,unit\n"a\nb",1,ms\n5" disk,2,ms\n').values == {"a\nb": 1, '5" disk': 2}
    assert "line 2: a quote" in desk.read('name,value,unit\n"a" x,1,ms\n"b",2,ms\n').said


def with_column(title, cells=(1, 8, 64)):
    return f"name,{title},value,unit\n" + "".join(f"conv,{cell},{k + 1},ms\n" for k, cell in enumerate(cells))


@pytest.mark.parametrize("title", ["batch", "batch_size", "seqLen", "N", "max_tokens", "dtype", "backend", "threads"])
def test_a_parameter_joins_the_name(desk, title):
    key = title if len(title) == 1 else title.lower()
    assert desk.read(with_column(title)).values == {f"conv/{key}=1": 1, f"conv/{key}=8": 2, f"conv/{key}=64": 3}


@pytest.mark.parametrize(
    "title",
    ["run", "Trial", "run_id", "rep #", "", "timestamp", "stddev", "std_ms", "iterations", "gpu_temp_c", "power (W)"]
    + ["min", "p99_ms", "cpu_ms", "GB/s", "batch_time", "peak_mem_mb"],
)
def test_a_repetition_or_a_figure_never_joins_it(desk, title):
    assert desk.read(with_column(title)).head["conv"]["samples"] == [1, 2, 3]


def test_a_date_is_known_by_its_cells(desk):
    assert desk.read(with_column("Datum", ["05.01.2026", "06.01.2026", "2026-01-07 10:00"])).values == {"conv": 2}


@pytest.mark.parametrize("title", ["flavour", "alpha", "timeout_ms", "memory_size", "output_tokens"])
def test_any_other_column_is_asked_about_and_both_answers_work(desk, title):
    said = desk.read(with_column(title)).said
    assert f'differ in "{title}"' in said
    decode = json.JSONDecoder().raw_decode
    as_parameter, _ = decode(said, said.index('{"tables"'))
    as_samples, _ = decode(said, said.rindex('{"tables"'))
    desk.put("relspeed.json", as_parameter)
    assert list(desk.read(with_column(title)).values) == [f"conv/{title}={cell}" for cell in (1, 8, 64)]
    desk.put("relspeed.json", as_samples)
    assert desk.read(with_column(title)).values == {"conv": 2}


@pytest.mark.parametrize("title", ["step", "id", "memory", "range", "description"])
def test_words_under_the_title_of_a_number_are_asked_about(desk, title):
    assert f'differ in "{title}"' in desk.read(with_column(title, ["forward", "backward"])).said


def test_hashes_remarks_and_missing_figures_are_not(desk):
    for title, cells in (("run_id", ["a1f", "b2e"]), ("note", ["warm", "cold"]), ("stddev", ["N/A", "nan"])):
        assert desk.read(with_column(title, cells)).values == {"conv": 1.5}


@pytest.mark.parametrize("unknown", ["kernel,time_ms\nscan,7\n", "|kernel|time_ms|\n|---|---|\n|scan|7|\n"])
def test_an_unknown_table_beside_a_known_one_is_not_left_out(desk, unknown):
    text = unknown + "\nname,value,unit\nb,10,ms\n"
    said = desk.read(text).said
    desk.put("relspeed.json", said[said.index('{"tables"') :])
    assert desk.read(text).values == {"scan": 7, "b": 10}


def test_names_that_are_enough_stay_and_their_parameters_must_agree(desk):
    text = "name,batch,alpha,value,unit\nconv,{},{},1,ms\npool,1,2,1,ms\npool,2,3,1,ms\n"
    done = desk.compare(text.format(8, 1), text.format(8, 2))
    assert done.code == 0 and list(done.values) == ["conv", "pool/batch=1", "pool/batch=2"]
    assert "batch is 4 on the head and 8" in desk.compare(text.format(8, 1), text.format(4, 1)).said


def test_one_name_in_two_kinds_of_unit_is_two_cases(desk):
    assert desk.read("a,1,ms\na,5,GB/s\na,0.003,s\n").values == {"a": 2, "a/unit=GB/s": 5}


@pytest.mark.parametrize(
    "text, value",
    [
        ("a;1.974;us\nb;0.5;us", 1.974),
        ("a;1.974;us\nb;0,5;us", 1974),
        ("a;1.974;us\nb;1.234.567;us", 1974),
        ("name;value;unit;stddev\na;1.974;us;12,5", 1974),
        ("a,1.974,us", 1.974),
        ("a\t1.974\tus", 1.974),
        ("a;1974.125;us", 1974.125),
        ("a;1 974;us", 1974),
    ],
)
def test_a_point_is_what_the_file_shows_it_to_be(desk, text, value):
    assert desk.read(text).values["a"] == value


@pytest.mark.parametrize("text", ["a;1.974;us\nb;987;us", "name;value;unit;date;version\na;1.974;us;05.01.2026;1.2"])
def test_a_point_that_may_mark_thousands_is_refused(desk, text):
    assert 'the point in the number "1.974" may mark decimals or thousands' in desk.read(text).said


ROWS = [{"kernel": "gemm", "size": 64, "time_ms": 1.5, "stddev": 0.1}, {"kernel": "gemm", "size": 128, "time_ms": 4.5}]
ROWS[1]["stddev"] = 0.2
LINES = [ROWS[0].keys(), *(row.values() for row in ROWS)]
UNKNOWN_TABLES = {
    "csv": "Sweep\n" + "".join(",".join(map(str, line)) + "\n" for line in LINES),
    "spaces": "".join("  ".join(map(str, line)) + "\n" for line in LINES),
    "markdown": "".join(f"| {' | '.join(map(str, line))} |\n" for line in [LINES[0], ["---"] * 4, *LINES[1:]]),
    "json": json.dumps(ROWS),
    "json lines": "starting\n" + "\n".join(map(json.dumps, ROWS)),
    "nested json": json.dumps({"tool": "sweep", "out": {"rows": ROWS}}),
}


@pytest.mark.parametrize("form", UNKNOWN_TABLES)
def test_the_config_that_a_refusal_prints_reads_the_table(desk, form):
    done = desk.read(UNKNOWN_TABLES[form])
    assert done.code == 2
    desk.put("relspeed.json", done.said[done.said.index('{"tables"') :])
    assert desk.read(UNKNOWN_TABLES[form]).values == {"gemm/size=64": 1.5, "gemm/size=128": 4.5}


def test_a_table_without_units_gets_them_from_the_config(desk):
    saved = "M,N,cuBLAS,Triton\n256.000000,256.000000,5.500000,{:.6f}\n"
    printed = "matmul:\n       M      N  cuBLAS  Triton\n0  256.0  256.0     5.5     4.0\n"
    said = desk.read(printed).said
    assert said[said.index("{") :] == desk.read(saved.format(4)).said[said.index("{") - len("line 2: ") :]
    desk.put("relspeed.json", said[said.index("{") :])
    assert "replace UNIT" in desk.read(printed).said
    desk.describe(
        {"title": "soft*", "name": ["M"], "values": {"*": "ms"}}, {"name": ["M", "N"], "values": {"*": "TFLOPS"}}
    )
    assert desk.read(printed).values == {"matmul/M=256/N=256/cuBLAS": 5.5, "matmul/M=256/N=256/Triton": 4}
    assert desk.compare(saved.format(4), saved.format(2)).speeds == {"M=256/N=256/cuBLAS": 1, "M=256/N=256/Triton": 0.5}


def test_a_spreadsheets_decimal_commas_change_no_name(desk):
    assert desk.read("M;Triton (TFLOPS)\n4.096,000000;5,5\n").values == {"M=4096/Triton": 5.5}


def test_every_key_of_a_description_is_used_by_compare_too(desk):
    values = {"stats.times": {"unit": "ms", "name": "time"}, "score": {"unit": "points", "better": "higher"}}
    values["extra"] = {"unit": "ms", "optional": True}
    lists = {"settings": ["alpha"], "method": ["how"], "metrics": ["beta"], "ignore": ["gamma"]}
    desk.describe({"name": ["op"], "values": values, "environment": {"gpu": "card"}, **lists})
    row = {"op": "scan", "stats": {"times": [1, 2, 6]}, "score": 7, "alpha": 1, "how": "x", "beta": 3, "gamma": 4}
    desk.put("out.json", {"card": "Example GPU", "rows": [row]})
    done = desk.run("compare", "--base", "out.json", "--head", "cat out.json", "--max-pairs", "2")
    assert done.values == {"scan/time": 2, "scan/score": 7} and "Example GPU" in done.said
    case = done.head["scan/score"]
    kept = case["better"], case["settings"], case["method"], case["metrics"]
    assert kept == ("higher", {"parameters": {"alpha": "1"}}, {"how": "x"}, {"beta": 3})


def test_a_json_row_that_lacks_its_value_is_refused(desk):
    desk.describe({"name": ["kernel"], "values": {"time_ms": "ms"}})
    failed = {"kernel": "scan", "error": "out of memory"}
    assert 'entry 1: it lacks "time_ms"' in desk.read([failed, *ROWS]).said
    assert "line 3: " in desk.read("\n".join(map(json.dumps, [*ROWS, failed]))).said
    assert "cut off" in desk.read(json.dumps(ROWS, indent=1)[:-9]).said


@pytest.mark.parametrize(
    "tables, cause",
    [
        ({}, "must be a list"),
        ([{"value": {"t": "ms"}}], 'did you mean "values"'),
        ([{"name": "kernel", "values": {"t": "ms"}}], "a list of columns"),
        ([{"name": ["kernel"]}], '"values" is missing'),
        ([{"values": {"t": {"better": "less"}}}], 'use "lower" or "higher"'),
    ],
)
def test_a_wrong_description_is_refused_before_anything_runs(desk, tables, cause):
    desk.put("relspeed.json", {"tables": tables})
    assert cause in desk.run("compare", "--base", "touch ran", "--head", "touch ran").said
    assert not (desk.folder / "ran").exists()
