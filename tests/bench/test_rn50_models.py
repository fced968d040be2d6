"""ResNets of every depth, with heads of any size, under the names of each library."""

import json
import re

import pytest
from images import SIZE, floats

from peer import stored
from peer.cases import MODELS
from peer.tensor_file import load, save


@pytest.mark.parametrize("model", MODELS)
def test_the_first_step_agrees_with_torchvision(rn50, model):
    wanted = json.loads(stored.CHECKS_PATH.read_text())["checks"]
    flags = f"--batch={stored.BATCH}", f"--image-size={stored.CHECKS_SIZE}", "--steps=1", "--warmup=0", "--format=json"
    train, infer = json.loads(rn50.output("bench", "--model", model, *flags))["cases"]
    for case in train, infer:
        assert case["settings"]["model"] == model and case["check"]["name"] == f"{model}-v1-seed0"
        assert case["check"]["values"] == pytest.approx(wanted[case["name"]], abs=case["check"]["rtol"])


def test_check_takes_the_model(rn50):
    report = rn50.output("check", "--model=resnet18", "--workload=infer", "--batch=1", "--image-size", SIZE)
    assert "resnet18/infer/fp32/b1/32px on cpu: ok" in report


def test_the_model_is_told_from_the_weights(rn50, folder, inputs):
    model = "resnet34"  # which has every tensor of a ResNet18, and as many blocks as a ResNet50
    rn50.output("train", "--model", model, "--steps=0", "--inputs", inputs, "--save", folder / "drawn")
    infer = "infer", "--weights", folder / "drawn", "--inputs", inputs
    assert json.loads(rn50.output(*infer, "--format=json"))["model"] == model
    assert f"--model is resnet50, but {folder / 'drawn'} holds a {model}" in rn50.refusal(*infer, "--model=resnet50")


@pytest.mark.parametrize("classes", [1, 2])
def test_a_smaller_head_gives_the_first_logits_of_the_larger(rn50, folder, small_weights, inputs, classes):
    state = load(small_weights)
    state["fc.weight"] = floats((classes, 512), state["fc.weight"].values[: classes * 512])
    state["fc.bias"] = floats((classes,), state["fc.bias"].values[:classes])
    logits = []
    for weights in small_weights, save(folder / "cut", state):
        rn50.output("infer", "--weights", weights, "--inputs", inputs, "--save", folder / "logits")
        logits.append(load(folder / "logits")["logits"])
    assert logits[1].shape == (5, classes)
    assert list(logits[1].values[-classes:]) == pytest.approx(list(logits[0].values[-7:][:classes]), abs=1e-5)
    assert f"; use 0 to {classes - 1}" in rn50.refusal("train", "--weights", folder / "cut", "--inputs", inputs)


def transformers_name(name):
    def block(match):
        return f"resnet.encoder.stages.{int(match[1]) - 1}.layers.{match[2]}."

    name = re.sub(r"^layer(\d)\.(\d+)\.", block, name)
    for ours, theirs, position in ("conv", "convolution", 0), ("bn", "normalization", 1):
        name = name.replace(f"downsample.{position}", f"shortcut.{theirs}")
        name = re.sub(rf"^{ours}1", f"resnet.embedder.embedder.{theirs}", name)
        for i in range(3):
            name = name.replace(f".{ours}{i + 1}.", f".layer.{i}.{theirs}.")
    return name.replace("fc.", "classifier.1.")


def test_weights_under_the_names_of_transformers_train_alike_and_keep_their_names(rn50, folder, weights, inputs):
    renamed = save(folder / "renamed", {transformers_name(name): tensor for name, tensor in load(weights).items()})
    for start, end in (weights, folder / "trained"), (renamed, renamed):
        rn50.output("train", "--weights", start, "--inputs", inputs, "--save", end)
    assert load(renamed) == {transformers_name(name): tensor for name, tensor in load(folder / "trained").items()}
