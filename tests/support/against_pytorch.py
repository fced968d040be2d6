"""Holds a run of rn50 against the PyTorch results that scripts/make_stored_values.py stored."""

import functools
import json
import statistics

import pytest

from peer import stored, tensor_file
from peer.rn50 import parse_losses

# PyTorch's own float32 is off by 4e-7 in logits and losses. In the changes it is off by up to 0.008 for the median
# tensor and 0.04 for the worst, since rounding moves a few values across a ReLU's corner. A halved gradient gives 0.5.
LOGITS_TOLERANCE = 1e-5
LOSS_TOLERANCE = 1e-4
MEDIAN_CHANGE_TOLERANCE = 0.025
CHANGE_TOLERANCE = 0.15

weights = functools.cache(stored.weights)


def stored_values(world):
    return json.loads(stored.values_path(world).read_text())


def input_flags(folder, world=1):
    """Writes the problem into `folder`."""
    weights_file = tensor_file.save(folder / "weights.safetensors", weights())
    inputs_file = tensor_file.save(folder / "inputs.safetensors", stored.inputs(world))
    return [f"--weights={weights_file}", f"--inputs={inputs_file}"]


def train_flags(folder, world=1):
    return [
        *input_flags(folder, world),
        f"--steps={stored.STEPS}",
        f"--lr={stored.LEARNING_RATE}",
        f"--momentum={stored.MOMENTUM}",
        f"--save={folder / 'trained.safetensors'}",
    ]


def saved_changes(folder):
    return stored.sketch_changes(weights(), tensor_file.load(folder / "trained.safetensors"))


def assert_changes_agree(changes, wanted):
    errors = {name: stored.relative_error(changes[name], sketch) for name, sketch in wanted.items()}
    wrong = {name: round(error, 3) for name, error in errors.items() if not error < CHANGE_TOLERANCE}
    assert not wrong, f"these tensors changed otherwise than in PyTorch: {wrong}"
    assert statistics.median(errors.values()) < MEDIAN_CHANGE_TOLERANCE


def assert_training_agrees(folder, world, stdout):
    """For a run that was given `train_flags(folder, world)`."""
    wanted = stored_values(world)
    assert parse_losses(stdout) == pytest.approx(wanted["losses"]["rank0"], rel=LOSS_TOLERANCE)
    assert_changes_agree(saved_changes(folder), wanted["changes"])
