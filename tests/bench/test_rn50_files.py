"""rn50 infer and train, and the files that they read and write."""

import json
import math
import subprocess
from array import array

import pytest
from images import draw_images, floats, integers
from leaks import LEAK_CHECK

from peer.tensor_file import Tensor, load, save


@pytest.fixture(scope="module")
def state(weights):
    return load(weights)


@pytest.fixture(scope="module")
def infer(rn50, folder):
    def logits(weights, *args):
        rn50.output("infer", "--weights", weights, "--save", folder / "logits", *args)
        return list(load(folder / "logits")["logits"].values)

    return logits


def test_saved_weights_are_torchvisions_state_dict(state):
    assert len(state) == 320
    assert state["conv1.weight"].shape == (64, 3, 7, 7)
    assert state["fc.weight"].shape == (1000, 2048)
    assert state["layer4.0.downsample.1.num_batches_tracked"] == ((), array("q", [0]))


def test_training_learns_counts_batches_and_resumes(rn50, folder, small_weights, inputs):
    def train(start, steps):
        args = ("--inputs", inputs, "--lr", 1e-4, "--momentum", 0, "--save", folder / "trained")
        lines = rn50.output("train", "--weights", start, "--steps", steps, *args).splitlines()
        return [float(line.split()[-1]) for line in lines]

    losses = train(small_weights, 2)
    assert losses[1] < losses[0] == pytest.approx(math.log(7), abs=1)
    assert train(small_weights, 1) + train(folder / "trained", 1) == losses
    assert load(folder / "trained")["bn1.num_batches_tracked"].values[0] == 2


def test_batches_are_taken_in_turn(rn50, folder, weights):
    path = save(folder / "other", {"images": draw_images(4), "labels": Tensor((4,), array("q", range(4)))})
    lines = rn50.output("train", "--weights", weights, "--inputs", path, "--batch", 2, "--steps", 3, "--lr", 0)
    first, second, third = (line.split()[-1] for line in lines.splitlines())
    assert first == third != second
    assert "whole number of steps" in rn50.refusal("train", "--inputs", path, "--batch", 3)


def test_logits_do_not_depend_on_the_batch(infer, weights, inputs):
    whole = infer(weights, "--inputs", inputs)
    assert len(whole) == 5000 and whole[:1000] != pytest.approx(whole[4000:], abs=1e-4)
    assert infer(weights, "--inputs", inputs, "--batch", 2) == pytest.approx(whole, abs=1e-5)


def test_a_wrapped_bf16_state_dict_without_counters_loads(infer, folder, weights, state, inputs):
    narrow = {
        f"module.{name}": Tensor(shape, array("H", values.tobytes())[1::2])
        for name, (shape, values) in state.items()
        if shape
    }
    exact = infer(weights, "--inputs", inputs)
    assert math.dist(infer(save(folder / "other", narrow), "--inputs", inputs), exact) < 0.1 * math.hypot(*exact)


def test_labelled_inputs_give_the_accuracy(rn50, folder, small_weights, inputs):
    result = json.loads(rn50.output("infer", "--weights", small_weights, "--inputs", inputs, "--format=json"))
    right = sum(image["top"][0]["class"] == i for i, image in enumerate(result["images"]))
    assert [image["label"] for image in result["images"]] == [0, 1, 2, 3, 4]
    assert result["accuracy"]["top1"] == right / 5
    unlabelled = save(folder / "other", {"images": draw_images(1), "labels": integers([-1])})
    assert "top-1" not in rn50.output("infer", "--weights", small_weights, "--inputs", unlabelled)


def test_tensors_may_come_through_a_pipe(rn50, small_weights, inputs):
    command = "infer", "--weights", small_weights, "--inputs"
    with subprocess.Popen(["cat", inputs], stdout=subprocess.PIPE) as cat:
        assert rn50.output(*command, "/dev/stdin", stdin=cat.stdout) == rn50.output(*command, inputs)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"layer1.0.conv3.weight": None}, '"layer1.0.conv3.weight" is missing'),
        ({"layer2.0.conv2.weight": None}, "not a ResNet's weights"),
        ({"fc.bias": floats((2,), [0, 0])}, '"fc.bias" has the shape [2], not [1000]'),
        ({"layer3.6.bn1.bias": floats((1,), [0])}, '"layer3.6.bn1.bias" is no part'),
        ({"bn1.bias": floats((64,), [math.nan] * 64)}, '"bn1.bias" holds a NaN'),
        ({"bn1.running_var": floats((64,), [-1] * 64)}, "negative variance"),
    ],
)
def test_mismatched_weights_get_one_line(rn50, folder, state, inputs, change, words):
    path = save(folder / "other", {name: stored for name, stored in (state | change).items() if stored})
    line = rn50.refusal("infer", "--weights", path, "--inputs", inputs)
    assert str(path) in line and words in line


def test_truncated_weights_get_one_line(rn50, folder, weights, inputs):
    with weights.open("rb") as file:
        (folder / "other").write_bytes(file.read(1 << 20))
    assert "truncated" in rn50.refusal("train", "--weights", folder / "other", "--inputs", inputs)


@pytest.mark.parametrize(
    ("content", "as_weights", "as_picture"),
    [
        (b"", "empty", "empty"),
        (b"<html>Not found</html>", "not a safetensors file", "not a JPEG or PNG"),
        (b"PK\3\4" + bytes(40), "torch.save", "not a JPEG or PNG"),
        (b"version https://git-lfs.example/spec", "git lfs pull", "not a JPEG or PNG"),
        (b"GIF89a" + bytes(40), "not a safetensors file", "GIF"),
        (b"RIFF\0\0\0\0WEBPVP8 ", "not a safetensors file", "WebP"),
        (b"\0\0\0\x18ftypheic", "not a safetensors file", "HEIC"),
    ],
)
def test_other_kinds_of_file_are_named(rn50, folder, weights, inputs, content, as_weights, as_picture):
    path = folder / "photo.jpg"
    path.write_bytes(content)
    assert as_weights in rn50.refusal("infer", "--weights", path, "--inputs", inputs)
    assert as_picture in rn50.refusal("infer", "--weights", weights, path)


def test_bad_usage_gets_one_line(rn50, folder, weights, inputs):
    (folder / "names").write_text("cat\ndog\n")
    assert "--weights" in rn50.refusal("infer", "--inputs", inputs)
    assert "pictures or --inputs" in rn50.refusal("infer", "--weights", weights)
    assert "2 lines" in rn50.refusal("infer", "--weights", weights, "--inputs", inputs, "--labels", folder / "names")
    assert "--resize" in rn50.refusal("infer", "--weights", weights, "cat.png", "--resize", 100)
    assert "split evenly" in rn50.refusal("train", "--inputs", inputs, "--world", 2, env={"LSAN_OPTIONS": LEAK_CHECK})
