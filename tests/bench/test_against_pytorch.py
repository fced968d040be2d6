"""rn50 on the CPU against stored results of PyTorch, from the same weights and data."""

import against_pytorch
import pytest

from peer import stored, tensor_file

CLASSES = 1000


@pytest.fixture(scope="module", params=[[], ["--no-fusion"]], ids=["fused", "unfused"])
def plan(request):
    return request.param


def test_logits_agree(rn50, tmp_path, plan):
    saved = tmp_path / "logits.safetensors"
    rn50.output("infer", *against_pytorch.input_flags(tmp_path), f"--save={saved}", *plan)
    logits = tensor_file.load(saved)["logits"]
    assert logits.shape == (stored.BATCH, CLASSES)
    for i in range(stored.BATCH):
        sketch = stored.sketch(logits.values[i * CLASSES : (i + 1) * CLASSES])
        wanted = against_pytorch.stored_values(1)["logits"][f"image{i}"]
        assert stored.relative_error(sketch, wanted) < against_pytorch.LOGITS_TOLERANCE


def test_three_training_steps_agree(rn50, tmp_path, plan):
    printed = rn50.output("train", *against_pytorch.train_flags(tmp_path), *plan)
    against_pytorch.assert_training_agrees(tmp_path, 1, printed)


def test_training_with_another_momentum_does_not_agree(rn50, tmp_path):
    flags = [flag for flag in against_pytorch.train_flags(tmp_path) if not flag.startswith("--momentum")]
    printed = rn50.output("train", *flags, "--momentum=0.8")
    with pytest.raises(AssertionError):
        against_pytorch.assert_training_agrees(tmp_path, 1, printed)


@pytest.mark.parametrize("factor", [0, -1, 0.5])
def test_one_wrong_tensor_is_enough_to_fail(factor):
    wanted = against_pytorch.stored_values(1)["changes"]
    assert len(wanted) == 161 + 2 * 53
    for name, sketch in wanted.items():
        with pytest.raises(AssertionError, match=name):
            against_pytorch.assert_changes_agree({**wanted, name: [factor * value for value in sketch]}, wanted)
