"""Training that is stopped, and goes on."""

import filecmp
import shutil
import signal
import subprocess

import pytest
from images import draw_images, floats, integers

from peer.rn50 import parse_losses
from peer.tensor_file import load, save


@pytest.fixture(scope="module")
def data(folder):
    """Three batches, so that no run here stops where the data starts again."""
    return save(folder / "data", {"images": draw_images(6), "labels": integers(range(6))})


@pytest.fixture(scope="module")
def command(small_weights, data):
    return "train", "--device=cpu", f"--weights={small_weights}", f"--inputs={data}", "--batch=2", "--deterministic"


@pytest.fixture(scope="module")
def at_step_two(rn50, folder, command):
    rn50.output(*command, "--steps=2", "--checkpoint", folder / "at-two", "--save", folder / "weights-at-two")
    return folder / "at-two"


@pytest.fixture
def scratch(tmp_path):
    yield tmp_path
    shutil.rmtree(tmp_path)


def assert_ends_as_an_unbroken_run(rn50, scratch, command, steps):
    whole = parse_losses(rn50.output(*command, f"--steps={steps}", "--save", scratch / "whole"))
    printed = rn50.output(*command, f"--steps={steps}", "--checkpoint", scratch / "run", "--save", scratch / "resumed")
    rest = parse_losses(printed)
    assert 0 < len(rest) < steps and rest == whole[-len(rest) :]
    assert filecmp.cmp(scratch / "whole", scratch / "resumed", shallow=False)
    return steps - len(rest)


def test_seeded_training_goes_on_to_the_same_bits(rn50, scratch):
    command = "train", "--model=resnet18", "--batch=2", "--image-size=32", "--seed=3", "--lr=1e-4"
    rn50.output(*command, "--steps=1", "--checkpoint", scratch / "run")
    assert assert_ends_as_an_unbroken_run(rn50, scratch, command, 3) == 1


def test_ctrl_c_saves_the_step_reached(rn50, scratch, command):
    """Ctrl-C also ends what reads our output, such as `tee`."""
    files = "--checkpoint", scratch / "run", "--save", scratch / "resumed"
    with rn50.start(*command, "--steps=100000", *files, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        process.stdout.close()
        message = process.stderr.read()
    assert process.returncode == 2 and not (scratch / "resumed").exists()
    step = int(message.removeprefix("rn50: interrupted after step ").split()[0])
    assert assert_ends_as_an_unbroken_run(rn50, scratch, command, step + 1) == step


def test_a_killed_run_goes_on_from_the_last_of_its_checkpoints(rn50, scratch, command):
    with rn50.start(*command, "--steps=100000", "--checkpoint", scratch / "run", "--checkpoint-every=2") as process:
        lines = [process.stdout.readline() for _ in range(3)]
        process.kill()
        taken = len(lines + process.stdout.readlines())
    assert assert_ends_as_an_unbroken_run(rn50, scratch, command, taken + 1) in {(taken - 1) // 2 * 2, taken // 2 * 2}


def test_a_finished_run_only_saves(rn50, folder, scratch, command, at_step_two):
    assert not rn50.output(*command, "--steps=2", "--checkpoint", at_step_two, "--save", scratch / "again")
    assert filecmp.cmp(folder / "weights-at-two", scratch / "again", shallow=False)


def test_a_checkpoint_is_also_a_file_of_weights(rn50, folder, data, at_step_two):
    checkpoint, weights = load(at_step_two), load(folder / "weights-at-two")
    assert all(checkpoint.pop(name) == tensor for name, tensor in weights.items())
    assert len(checkpoint) == 62 and all(any(momentum.values) for momentum in checkpoint.values())
    infer = "infer", "--inputs", data, "--weights"
    assert rn50.output(*infer, at_step_two) == rn50.output(*infer, folder / "weights-at-two")


def test_weights_that_were_trained_in_place_can_be_trained_further(rn50, scratch, command, small_weights):
    own = shutil.copy(small_weights, scratch / "own")
    for steps in 1, 2, 3:
        rn50.output(*command, "--weights", own, "--save", own, "--checkpoint", scratch / "run", "--steps", steps)
    rn50.output(*command, "--steps=3", "--save", scratch / "whole")
    assert filecmp.cmp(own, scratch / "whole", shallow=False)


def test_the_checkpoint_of_another_run_is_refused_and_kept(rn50, scratch, command, small_weights, at_step_two):
    weights = save(scratch / "weights", load(small_weights) | {"fc.bias": floats((7,), range(7))})
    other = save(scratch / "other", {"images": draw_images(6, seed=1), "labels": integers(range(6))})
    before = at_step_two.stat().st_mtime_ns
    for flag, words in {
        "--lr=0.01": "had --lr 0.001, not 0.01",
        "--batch=3": "had --batch 2, not 3",
        f"--inputs={other}": "had other --inputs",
        f"--weights={weights}": "started from other weights",
        "--model=resnet34": "holds a resnet18",
        "--steps=1": "at step 2 already",
        f"--save={at_step_two}": "would replace",
    }.items():
        assert words in rn50.refusal(*command, "--steps=3", "--checkpoint", at_step_two, flag)
    assert at_step_two.stat().st_mtime_ns == before


def test_a_damaged_checkpoint_is_not_taken_for_a_fresh_start(rn50, scratch, command, at_step_two):
    with at_step_two.open("rb") as file:
        (scratch / "run").write_bytes(file.read(1 << 20))
    assert "truncated" in rn50.refusal(*command, "--checkpoint", scratch / "run")


def test_divergence_leaves_a_checkpoint_that_loads(rn50, scratch, command):
    flags = "--lr=1e6", "--steps=20", "--checkpoint", scratch / "run", "--checkpoint-every=1"
    assert "diverged" in rn50.refusal(*command, *flags)
    rn50.output(*command, "--weights", scratch / "run", "--steps=0")
