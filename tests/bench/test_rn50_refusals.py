"""What rn50 refuses so that no file is lost and no flag is silently ignored."""

import json
import os
import shutil

import pytest
from full_disk import killed_or_not, room_for
from images import SIZE, floats, grey_png, integers

from peer.tensor_file import save

STEP = ("--batch", 2, "--image-size", SIZE)
TRAIN = ("train", "--model", "resnet18", *STEP)
BENCH = ("bench", "--model", "resnet18", "--workload", "infer", *STEP, "--steps", 1, "--warmup", 0)
RESULT = {"relspeed": 1, "cases": [{"name": "a", "unit": "ms", "samples": [1]}]}


def stamp(path):
    info = path.stat()
    return info.st_ino, info.st_size, info.st_mtime_ns


@pytest.fixture(scope="module")
def files(rn50, folder, small_weights, inputs):
    """A file of each kind that a user has at hand."""
    texts = {
        "notes": "Do not lose this.",
        "suite": json.dumps({"batch": [2]}),
        "result": json.dumps(RESULT),
        "baseline": json.dumps(RESULT | {"per_process": True}),
        "comparison": json.dumps({"relspeed": 1, "kind": "comparison"}),
        "trace": json.dumps({"traceEvents": []}),
    }
    for kind, text in texts.items():
        (folder / kind).write_text(text)
    (folder / "photo").write_bytes(grey_png(9))
    save(folder / "logits", {"logits": floats((1, 2), [0, 1])})
    save(folder / "detector", {"backbone.layer1.0.conv1.weight": floats((1,), [0])})
    rn50.output("infer", "--weights", small_weights, "--inputs", inputs, "--output", folder / "predictions")
    rn50.output(*TRAIN, "--steps", 0, "--checkpoint", folder / "checkpoint")
    made = {kind: folder / kind for kind in [*texts, "photo", "logits", "detector", "predictions", "checkpoint"]}
    return made | {"weights": small_weights, "inputs": inputs}


@pytest.fixture(scope="module")
def writers(small_weights, inputs):
    """For each kind of output, a command line that lacks only the file's name."""
    return {
        "result": (*BENCH, "--output"),
        "trace": (*BENCH, "--trace"),
        "logits": ("infer", "--weights", small_weights, "--inputs", inputs, "--save"),
        "predictions": ("infer", "--weights", small_weights, "--inputs", inputs, "--output"),
        "weights": ("train", "--weights", small_weights, "--inputs", inputs, "--save"),
        "checkpoint": (*TRAIN, "--checkpoint"),
    }


@pytest.mark.parametrize("written", ["result", "trace", "logits", "predictions", "weights", "checkpoint"])
def test_only_a_file_of_the_same_kind_is_replaced(rn50, folder, files, writers, written):
    for kind, path in files.items():
        if kind != written:
            before = stamp(path)
            assert f"{path}: {writers[written][-1]} would replace" in rn50.refusal(*writers[written], path), kind
            assert stamp(path) == before
    earlier = shutil.copy(files[written], folder / "earlier")
    before = stamp(earlier)
    rn50.output(*writers[written], earlier)
    assert stamp(earlier) != before


def test_the_file_that_relspeed_names_is_held_to_that_too(rn50, files):
    assert "RELSPEED_OUTPUT would replace" in rn50.refusal(*BENCH, env={"RELSPEED_OUTPUT": str(files["suite"])})


def test_an_empty_file_and_a_stream_take_any_output(rn50, tmp_path):
    (tmp_path / "empty").touch()
    assert '"traceEvents"' in rn50.output(*BENCH, "--output", tmp_path / "empty", "--trace", "/dev/stdout")
    assert json.loads((tmp_path / "empty").read_text())["cases"]


def test_two_outputs_cannot_share_a_file(rn50, tmp_path):
    line = rn50.refusal(*BENCH, "--output", "out.json", "--trace", tmp_path / "." / "out.json", cwd=tmp_path)
    assert "would replace the file of --trace" in line and not list(tmp_path.iterdir())


@pytest.mark.skipif(os.geteuid() == 0, reason="root may write any file")
def test_a_write_protected_file_stays(rn50, tmp_path):
    (tmp_path / "result").write_text(json.dumps(RESULT))
    (tmp_path / "result").chmod(0o444)
    assert "Permission denied" in rn50.refusal(*BENCH, "--output", tmp_path / "result")


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_weights_are_not_replaced_after_training_on_noise(rn50, tmp_path, small_weights, link):
    link(small_weights, tmp_path / "alias")
    assert "--inputs" in rn50.refusal("train", *STEP, "--weights", small_weights, "--save", tmp_path / "alias")
    (tmp_path / "alias").unlink()


def test_random_weights_replace_only_random_weights(rn50, tmp_path, small_weights, inputs):
    before, drawn = stamp(small_weights), tmp_path / "drawn"
    rn50.output(*TRAIN, "--steps", 0, "--save", drawn)
    for start in (), ("--steps", 0), ("--weights", drawn), ("--weights", drawn, "--steps", 0):
        assert "without --inputs" in rn50.refusal(*TRAIN, *start, "--save", small_weights)
    assert stamp(small_weights) == before
    rn50.output(*TRAIN, "--save", drawn)
    rn50.output("train", "--weights", drawn, "--inputs", inputs, "--save", drawn)
    assert "without --inputs" in rn50.refusal(*TRAIN, "--save", drawn)
    drawn.unlink()


def test_a_run_that_measured_nothing_keeps_the_earlier_result(rn50, tmp_path):
    path = tmp_path / "result"
    failing = *BENCH, "--device", "cpu", "--precision", "bf16", "--output", path
    assert rn50.run(*failing).returncode == 2 and json.loads(path.read_text())["cases"][0]["error"]
    path.write_text(json.dumps(RESULT))
    assert "keeps its earlier result" in rn50.run(*failing).stderr
    assert json.loads(path.read_text()) == RESULT


def test_training_given_weights_on_noise_is_said(rn50, small_weights):
    done = rn50.run("train", "--device", "cpu", *STEP, "--weights", small_weights)
    assert done.returncode == 0 and "trained on noise" in done.stderr


def test_statistics_that_overflow_under_a_finite_loss_are_divergence(rn50, folder, small_weights):
    """The stem's batch norm hides the size of such images from all that follows it."""
    images = floats((2, 3, SIZE, SIZE), [1e20 * (i % 7 - 3) for i in range(2 * 3 * SIZE * SIZE)])
    huge = save(folder / "huge", {"images": images, "labels": integers([1, 2])})
    for saving in (), ("--save", folder / "diverged"):
        done = rn50.run("train", "--device", "cpu", "--weights", small_weights, "--inputs", huge, *saving)
        assert done.returncode == 2 and "step 1 loss" in done.stdout
        assert 'diverged: after step 1, "bn1.running_var"' in done.stderr
    assert not (folder / "diverged").exists()


def test_diverged_training_leaves_the_saved_file_alone(rn50, small_weights, inputs):
    before = stamp(small_weights)
    assert "diverged" in rn50.refusal("train", "--inputs", inputs, "--steps", 20, "--lr", 1e6, "--save", small_weights)
    assert stamp(small_weights) == before


@killed_or_not
def test_a_write_that_stops_halfway_leaves_the_old_weights(rn50, small_weights, inputs, killed):
    before = stamp(small_weights)
    flags = "--device", "cpu", "--weights", small_weights, "--inputs", inputs, "--steps", 0, "--save", small_weights
    done = rn50.run("train", *flags, preexec_fn=room_for(1 << 20, killed))
    assert done.returncode < 0 if killed else f"{small_weights}: cannot write it" in done.stderr
    assert stamp(small_weights) == before


@pytest.mark.parametrize("device", ["auto", "cpu"])
@pytest.mark.parametrize("command", ["bench", "check", "train"])
def test_library_kernels_need_a_gpu(rn50, command, device):
    assert "need a GPU" in rn50.refusal(command, *STEP, "--kernels", "library", "--device", device)


@pytest.mark.parametrize(
    ("command", "flag"),
    [
        ("infer", "--resize=256"),
        ("infer", "--interpolation=bicubic"),
        ("infer", "--image-size=64"),
        ("infer", "--seed=1"),
        ("train", "--image-size=64"),
        ("train", "--last-scale=0.1"),
        ("train", "--seed=1"),
        ("train", "--checkpoint-every=1"),
        ("train", "--gradients=bf16"),
        ("train", "--share-gpu"),
        ("train", "--rendezvous=localhost:1"),
    ],
)
def test_a_flag_that_could_have_no_effect_is_refused(rn50, small_weights, inputs, command, flag):
    line = rn50.refusal(command, "--weights", small_weights, "--inputs", inputs, flag)
    assert line.startswith(f"rn50: {flag.partition('=')[0]} ")


def test_flags_of_ranks_need_ranks_to_be_asked_for(rn50):
    assert "--world" in rn50.refusal(*BENCH, "--disable-async-collectives", "ALLREDUCE")
    rn50.output(*BENCH, "--disable-async-collectives", "ALLREDUCE", "--world", 1)
