"""Other projects' real files, held against a reading of them that is done here in another way. They are not part of the
project: see RELSPEED_SAMPLES."""

import json
import os
import re
import subprocess
from collections import defaultdict
from pathlib import Path
from statistics import median

import pytest

SAMPLES = Path(os.environ.get("RELSPEED_SAMPLES", Path(__file__).resolve().parents[4] / "shared" / "samples"))
if not (SAMPLES / "formats").is_dir():
    pytest.skip("no sample files", allow_module_level=True)

REFUSED = {"pr9800-1.txt": "no measurements", "pr7221-1.txt": "only ratios"}


def gbench(text):
    for row in json.loads(text)["benchmarks"]:
        if "real_time" in row and not re.search("_(mean|median|stddev)$", row["name"]):
            yield row["name"], row["time_unit"], row["real_time"]  # 0 where it failed


def nvbench(text):
    for benchmark in json.loads(text)["benchmarks"]:
        for state in benchmark["states"]:
            for summary in state["summaries"] or []:
                if summary["tag"] == "nv/cold/time/gpu/mean":
                    yield f"{benchmark['name']}/{state['name']}", "s", float(summary["data"][0]["value"])


def go(text):
    for section in text.split("pkg: ")[1:]:
        for name, time in re.findall(r"^(Benchmark\S+)\s+\d+\s+(\S+) ns/op", section, re.M):
            yield f"{section.split()[0]}.{name}", "ns/op", float(time)


def trtexec(text):
    rows = json.loads(text)
    if "count" in rows[0]:
        return [("trtexec/layers", "ms", sum(row["averageMs"] for row in rows[1:]))]
    return [("trtexec", "ms", row["computeMs"]) for row in rows]


READERS = {
    "gbench": gbench,
    "nvbench": nvbench,
    "go": go,
    "trtexec": trtexec,
    "pytest": lambda text: [(b["fullname"], "s", b["stats"]["median"]) for b in json.loads(text)["benchmarks"]],
    "hyperfine": lambda text: [(r["command"], "s", r["median"]) for r in json.loads(text)["results"]],
    "gab": lambda text: [(row["name"], row["unit"], row["value"]) for row in json.loads(text)],
    "bmf": lambda text: [(f"{name}/latency", "ns", m["latency"]["value"]) for name, m in json.loads(text).items()],
}


@pytest.fixture
def report(bin_dir, tmp_path):
    def run(*files):
        command = [bin_dir / "relspeed", "report", *files, "--format", "json", "--save", "saved.json"]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    return run


def cases_of(folder, role):
    return json.loads((folder / "saved.json").read_text())["sides"][role]["runs"][0]["result"]["cases"]


@pytest.mark.parametrize("path", sorted(SAMPLES.glob("formats/*-*.*")), ids=lambda path: path.name)
def test_a_tools_file_is_read_to_its_values(report, tmp_path, path):
    expected = defaultdict(list)
    for name, unit, value in READERS[path.name.split("-")[0]](path.read_text()):
        expected[name, unit].append(value)
    speeds = {case["speed"] for case in json.loads(report(path, path).stdout)["cases"]}
    assert speeds <= {1, None}
    read = {(c["name"], c["unit"]): 0 if "error" in c else median(c["samples"]) for c in cases_of(tmp_path, "head")}
    assert read == pytest.approx({key: median(row) for key, row in expected.items()}, rel=1e-9, abs=0)


@pytest.mark.parametrize("path", sorted(SAMPLES.glob("speed-stats/**/*.txt")), ids=lambda path: path.name)
def test_speed_stats_give_their_times_and_ratios(report, tmp_path, path):
    run, text = report(path), path.read_text()
    if path.name in REFUSED:
        assert run.returncode == 2 and REFUSED[path.name] in run.stderr
        return
    for role, label in [("head", "OneFlow"), ("reference", "PyTorch")]:
        totals = re.findall(label + r" .* time: .*\(= ([\d.]+)m?s / (\d+)", text)
        times = [float(total) / int(steps) for total, steps in totals]
        assert [case["samples"][0] for case in cases_of(tmp_path, role)] == pytest.approx(times)
    printed = [float(ratio) for ratio in re.findall(r"Relative speed: (\S+)", text)]
    assert [case["speed"] for case in json.loads(run.stdout)["cases"]] == pytest.approx(printed, abs=0.0051)


def test_go_gives_what_benchstat_documents(report):
    run = report(SAMPLES / "formats/go-old.txt", SAMPLES / "formats/go-new.txt")
    changes = [100 * (1 / case["speed"] - 1) for case in json.loads(run.stdout)["cases"]]
    assert changes == pytest.approx([-17.20, 0.15], abs=0.01)


EXPECTED = SAMPLES / "more-formats/EXPECTED.tsv"


@pytest.mark.parametrize(
    "row", EXPECTED.read_text().splitlines()[1:] if EXPECTED.exists() else [], ids=lambda r: r.split()[0]
)
def test_a_gpu_tools_file_gives_its_expected_value(desk, row):
    name, _, value, unit, better = row.split("\t")
    if unit == "unknown":
        desk.describe({"name": ["M", "N", "K"], "values": {"*": {"unit": unit, "better": better}}})
    done = desk.read(EXPECTED.with_name(name).read_text())
    assert done.code == 0, done.said
    assert (float(value), unit) in [
        (pytest.approx(done.values[name]), case["unit"]) for name, case in done.head.items()
    ]
