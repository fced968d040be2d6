"""The scripts that make the performance page's chart and table."""

import json
import subprocess
import sys
from xml.etree import ElementTree


def run(root, script, *args, text=""):
    command = [sys.executable, root / "scripts" / script, *args]
    return subprocess.run(command, input=text, capture_output=True, text=True)


def test_bars_are_as_tall_as_their_speeds(root):
    speeds = {"train/bf16/b1": 2.4, "train/bf16/b2": 1.2, "train/bf16/b4": None, "other": 9}
    report = json.dumps({"cases": [{"name": name, "speed": speed} for name, speed in speeds.items()]})
    chart = ElementTree.fromstring(run(root, "plot_speed.py", text=report).stdout)
    heights = []
    for bar in (part.get("d") for part in chart if part.tag.endswith("path") and part.get("fill")):
        top, bottom = bar.split()[1].split("h")[0], bar.split("V")[1].split("H")[0]
        heights.append(float(bottom) - float(top))
    assert len(heights) == 2 and heights[0] == 2 * heights[1]


def test_a_chart_needs_a_report(root):
    result = run(root, "plot_speed.py", text="Case  base  head")
    assert (result.returncode, result.stdout) == (2, "") and "--format json" in result.stderr


def test_layers_show_the_fastest_of_each_side(root, tmp_path):
    times = {
        "a1": {"kernel": "rn50:a", "us": 5.0},
        "a2": {"kernel": "rn50:b", "us": 3.0},
        "a3": {"kernel": "rn50:refused", "us": None},
        "a4": {"kernel": "cudnn:a", "us": 8.0},
        "a5": {"kernel": "cublas:a", "us": 7.0},
        "cudnn cd": {"offers": [["cudnn:a", False]]},
        "in resnet50 ef": {"kernels": ["rn50:a", "rn50:b"], "us": [1.0, 2.0]},
    }
    for inputs in ("f", "3"):  # with bias and residual; then training's, with neither
        (tmp_path / f"conv_fp16_4x14x14x256_1024x1x1x256_s1p0_{inputs}-10_relu.json").write_text(json.dumps(times))
    rows = run(root, "layer_table.py", tmp_path).stdout.splitlines()[2:]
    assert rows == ["| `1x1/1 256>1024 @14 +` |  | 3.0 / 7.0 |  |"]
    assert "has no such times" in run(root, "layer_table.py", tmp_path, "--precision", "tf32").stderr


def test_a_merged_layer_is_held_against_all_of_its_parts(root, tmp_path):
    problems = {
        "4x14x14x256_1024x1x1x256_4x28x28x512_s1p0_70007-10_relu": {"rn50:a": 6.0},
        "4x14x14x256_1024x1x1x256_s1p0_f-10_relu": {"cudnn:a": 4.0},
        "4x28x28x512_1024x1x1x512_s2p0_7-10": {"cudnn:a": 5.5},
        "4x7x7x512_2048x1x1x512_4x14x14x1024_s1p0_70007-10_relu": {"rn50:its projection was not timed": 7.0},
        "4x7x7x512_2048x1x1x512_s1p0_f-10_relu": {"cudnn:a": 4.0},
    }
    for name, times in problems.items():
        rows = {kernel: {"kernel": kernel, "us": us} for kernel, us in times.items()}
        (tmp_path / f"conv_fp16_{name}.json").write_text(json.dumps(rows))
    rows = run(root, "layer_table.py", tmp_path).stdout.splitlines()[2:]
    assert rows == ["| `1x1/1 256>1024 @14 + 512 @28` |  | 6.0 / 9.5 |  |"]


def test_presets_are_the_winners_of_the_latest_undisturbed_search(root, tmp_path):
    def search(us, **more):
        return {"kernels": ["conv a, bn a", "conv b, bn b", "conv c, bn c"], "us": us, **more}

    problems = {
        "conv_bf16_fastest": {"in resnet50 1": search([1, 2, 3]), "in resnet50 2": search([3, 1, 2])},
        "conv_bf16_kept": {"in resnet50 1": search([1, 2, 3], preset=2), "in resnet18 1": search([1, 2, 3])},
        "conv_bf16_disturbed": {
            "in resnet50 1": search([1, 2, 3]),
            "in resnet50 2": search([3, 2, 1], provisional=True),
        },
        "conv_fp16_fastest": {"in resnet50 1": search([1, 2, 3])},
    }
    assert "has no tuning of ResNet50" in run(root, "record_presets.py", tmp_path).stderr
    for name, rows in problems.items():
        (tmp_path / f"{name}.json").write_text(json.dumps(rows))
    assert json.loads(run(root, "record_presets.py", tmp_path).stdout) == {
        "conv_bf16_fastest": ["conv b", "bn b"],
        "conv_bf16_kept": ["conv c", "bn c"],
        "conv_bf16_disturbed": ["conv a", "bn a"],
    }


def test_no_presets_come_from_a_cache_with_a_gap(root, tmp_path):
    search = {"kernels": ["conv a"], "us": [1]}
    (tmp_path / "conv_bf16_good.json").write_text(json.dumps({"in resnet50 1": search}))
    gap = tmp_path / "conv_bf16_gap.json"
    disturbed = json.dumps({"in resnet50 1": {**search, "provisional": True}})
    for text, cause in [(disturbed, "was timed on a disturbed GPU"), (disturbed[:9], "cannot be read")]:
        gap.write_text(text)
        refused = run(root, "record_presets.py", tmp_path)
        assert (refused.returncode, refused.stdout) == (1, "")
        assert refused.stderr.startswith(f"{gap} {cause}")
    assert "is not a folder" in run(root, "record_presets.py", tmp_path / "absent").stderr
