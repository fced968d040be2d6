"""rn50 infer on folders and lists of pictures: what it finds, how it prepares them, and what it reports."""

import json
import math
import signal
import subprocess

import pytest
from images import SIZE, floats, grey_png, png

from peer.tensor_file import load, save

NAMES = ["ant", "bee, honeybee", "n03 cow", "dog", "eel", "fire fox", "gnu, antelope"]
SHADES = [0, 60, 120, 180, 255]


@pytest.fixture(scope="module", autouse=True)
def reads_pictures(rn50, folder, small_weights):
    (folder / "grey.png").write_bytes(grey_png(200))
    if "without pictures" in rn50.run("infer", "--weights", small_weights, folder / "grey.png").stderr:
        pytest.skip("built without pictures")


@pytest.fixture
def model(tmp_path, small_weights):
    """A folder of its own, in which the weights are a link, as in Hugging Face's cache."""
    (tmp_path / "model").mkdir()
    (tmp_path / "model" / "model.safetensors").symlink_to(small_weights)
    return tmp_path / "model"


@pytest.fixture
def infer(rn50, tmp_path, model):
    def infer(*args, status=0, size=("--image-size", SIZE), **options):
        flags = "--device=cpu", "--weights", model, *size, "--output=out.json"
        done = rn50.run("infer", *flags, *args, cwd=tmp_path, **options)
        assert done.returncode == status, done.stderr
        done.json = json.loads((tmp_path / "out.json").read_text()) if (tmp_path / "out.json").exists() else None
        return done

    return infer


@pytest.fixture
def put(tmp_path):
    def put(files):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            text = json.dumps(content) if isinstance(content, dict) else content
            (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)

    return put


def field(done, key):
    return [image.get(key) for image in done.json["images"]]


def logits_of(path):
    (count, classes), values = load(path)["logits"]
    return [list(values[i * classes : (i + 1) * classes]) for i in range(count)]


def test_the_table_and_the_json_give_the_top_classes_by_name(infer, put, tmp_path):
    put({"a\nb.png": grey_png(200), "names": "\r\n".join(NAMES)})
    done = infer("a\nb.png", "--labels=names", "--top=3", "--save=logits")
    (logits,) = logits_of(tmp_path / "logits")
    top = sorted(range(len(NAMES)), key=lambda i: -logits[i])[:3]
    chances = [math.exp(logits[i]) / sum(map(math.exp, logits)) for i in top]
    rows = [f"  {i:3} {chance:7.2%}  {NAMES[i]}" for i, chance in zip(top, chances, strict=True)]
    assert done.stdout.splitlines() == ["a b.png", *rows]
    guesses = [
        {"class": i, "name": NAMES[i], "probability": pytest.approx(p)} for i, p in zip(top, chances, strict=True)
    ]
    assert done.json["images"] == [{"index": 0, "path": "a\nb.png", "top": guesses}]
    assert (done.json["model"], done.json["classes"], done.json["precision"]) == ("resnet18", 7, "fp32")
    assert json.loads(infer("a\nb.png", "--labels=names", "--top=3", "--format=json").stdout) == done.json
    assert "at most 7" in infer("a\nb.png", "--top=8", status=2).stderr


def test_a_folder_gives_its_pictures_in_order_and_nothing_else(infer, put, tmp_path):
    pictures = ["d/B.PNG", "d/a/deep/x.png", "d/no extension"]
    clutter = {"d/.hidden.png": b"", "d/__MACOSX/x.png": b"", "d/notes.txt": "BMW", "d/Thumbs.db": b"\0"}
    put(dict.fromkeys(pictures, grey_png(1)) | clutter)
    (tmp_path / "d/a/up").symlink_to(tmp_path / "d")
    done = infer("d/")
    assert field(done, "path") == pictures
    assert "accuracy" not in done.json and "d/ gives no accuracy" in done.stderr
    assert "no picture in this folder" in infer("model", status=2).stderr


def test_a_damaged_picture_is_reported_and_disturbs_no_other(infer, put, tmp_path):
    put({f"d/{2 * i}.png": grey_png(shade) for i, shade in enumerate(SHADES)})
    infer("d", "--save=logits", "--batch=3")
    sound = logits_of(tmp_path / "logits")
    put({"d/1.png": grey_png(1)[:-30], "d/3.webp": b"RIFF\0\0\0\0WEBP"})
    (tmp_path / "d/5.jpg").symlink_to("gone")
    done = infer("d", "--save=logits", "--batch=3", status=2)
    for words in "d/1.png: cannot decode", "d/3.webp: this is WebP", "d/5.jpg: cannot read", "3 of 8 pictures":
        assert words in done.stderr
    rows = logits_of(tmp_path / "logits")
    skipped = [bool(error) for error in field(done, "error")]
    assert skipped == [math.isnan(row[0]) for row in rows] == [i in (1, 3, 5) for i in range(8)]
    assert [row for row in rows if not math.isnan(row[0])] == [pytest.approx(row, abs=1e-5) for row in sound]
    assert (done.json["classified"], done.json["skipped"]) == (5, 3)


def test_a_run_that_classifies_nothing_leaves_earlier_results(infer, put):
    put({"a.png": grey_png(1)})
    assert infer("a.png").json == infer("absent.png", status=2).json


def test_a_list_takes_paths_from_here_or_from_its_own_folder(infer, put):
    put(dict.fromkeys(["here.png", "set/beside.png", "set/photo 1", "d/x.png"], grey_png(1)))
    put({"set/list": "here.png\t6\r\n\r\nbeside.png, 0\r\nphoto 1\r\nd\r\n".encode("utf-16"), "wrong": "d\nhere.png 7"})
    done = infer("--list=set/list", "--list=-", input="here.png\n")
    assert field(done, "path") == ["here.png", "set/beside.png", "set/photo 1", "d/x.png", "here.png"]
    assert field(done, "label") == [6, 0, None, None, None]
    assert "wrong, line 2: the label is 7; use 0 to 6" in infer("--list=wrong", status=2).stderr


def test_a_list_may_be_csv_as_spreadsheets_save_it(infer, put):
    put(dict.fromkeys(["a.png", 'b, "c".png'], grey_png(1)))
    put({"list": 'path,label\n"a.png","1"\na.png;2;\n,,\n"b, ""c"".png",3.0\n"a.png"\na.png,\nno such.png'})
    done = infer("--list=list", status=2)
    assert field(done, "path") == ["a.png", "a.png", 'b, "c".png', "a.png", "a.png", "no such.png"]
    assert field(done, "label") == [1, 2, 3, None, None, None]
    for label in "bee", "1.5":
        assert f"line 1: the label is {label};" in infer("--list=-", input=f"a.png,{label}", status=2).stderr


def test_a_picture_is_no_list_and_top_0_needs_labels(infer, put):
    put({"a.png": grey_png(1)})
    assert "a.png: this is not text" in infer("--list=a.png", status=2).stderr
    assert "no image has a label" in infer("a.png", "--top=0", status=2).stderr


def test_accuracy_counts_the_labels_among_the_top_one_and_five(infer, put):
    put({f"{shade}.png": grey_png(shade) for shade in SHADES})
    orders = field(infer(*(f"{shade}.png" for shade in SHADES), "--top=7"), "top")
    places = [0, 0, 1, 4, 5]
    lines = [f"{s}.png {order[place]['class']}" for s, order, place in zip(SHADES, orders, places, strict=True)]
    put({"list": "\n".join([*lines, "0.png"])})
    done = infer("--list=list", "--top=0", "--batch=2")
    assert done.stdout == "top-1  40.00%  (2 of 5)\ntop-5  80.00%  (4 of 5)\n"
    assert done.json["accuracy"] == {"images": 5, "top1": 0.4, "top5": 0.8}


@pytest.mark.parametrize(
    ("subfolders", "named", "labels", "words"),
    [
        ("Fire_Fox honeybee n03", True, [5, 1, 2], "names"),
        ("0 06 3", False, [0, 6, 3], "numbers"),
        ("1 2 3 4 5 6 7", False, range(7), "alphabetical order"),
        ("a b c d e f g", True, range(7), "alphabetical order"),
        ("a b c d dog e f", True, [None] * 7, '"a" names no class'),
        ("ant fire", True, [None] * 2, '"fire" names no class'),
        ("ant bee", False, [None] * 2, "--labels"),
    ],
)
def test_subfolders_stand_for_classes_only_where_that_is_plain(infer, put, subfolders, named, labels, words):
    put({f"d/{name}/x.png": grey_png(1) for name in subfolders.split()} | {"d/z.png": grey_png(1)})
    put({"names": "\n".join(NAMES)})
    done = infer("d", *(["--labels=names"] if named else []))
    assert field(done, "label") == [*labels, None] and words in done.stderr


def timm(**settings):
    usual = {"input_size": [3, 38, 38], "interpolation": "bicubic", "crop_pct": 0.95, "crop_mode": "center"}
    return {"model/config.json": {"architecture": "resnet18", "pretrained_cfg": usual | settings}}


def transformers(config=None, **settings):
    usual = {"image_processor_type": "ConvNextImageProcessor", "size": {"shortest_edge": 35}, "resample": 2}
    return {
        "model/config.json": {"model_type": "resnet", "depths": [2, 2, 2, 2]} | (config or {}),
        "model/preprocessor_config.json": usual | settings,
    }


@pytest.mark.parametrize(
    ("files", "flags", "recipe"),
    [
        ({}, [], [None, 256, 224, "bilinear", False]),
        ({"model/config.json": {"model_type": "vit"}}, ["--image-size=35"], [None, 40, 35, "bilinear", False]),
        (timm(), [], ["config.json", 40, 38, "bicubic", False]),
        (timm(), ["--image-size=57"], ["config.json", 60, 57, "bicubic", False]),
        (timm(crop_mode="squash"), [], ["config.json", 40, 38, "bicubic", True]),
        (
            timm(crop_mode="border"),
            ["--resize=50", "--interpolation=bilinear"],
            ["config.json", 50, 38, "bilinear", False],
        ),
        (transformers(), [], ["preprocessor_config.json", 40, 35, "bilinear", False]),
        (transformers(size=384, resample=3), [], ["preprocessor_config.json", 384, 384, "bicubic", True]),
    ],
)
def test_the_recipe_is_the_models_own_and_is_said(infer, put, model, files, flags, recipe):
    put(files | {"a.png": grey_png(1)})
    done = infer("a.png", *flags, size=())
    config, *rest = (
        done.json["preprocessing"].get(key) for key in ("config", "resize", "crop", "interpolation", "squash")
    )
    assert [config and config.removeprefix(f"{model}/"), *rest] == recipe
    assert (config or "no config") in done.stderr and f"{recipe[1]} px, {recipe[3]}" in done.stderr


def test_a_configs_recipe_does_what_the_same_flags_do(infer, put):
    put({"a.png": png(61, 47, lambda x, y: [x * x % 256, x * y % 256, 5 * y])})
    usual = field(infer("a.png", size=["--image-size=38"]), "top")
    by_flags = field(infer("a.png", "--resize=40", "--interpolation=bicubic", size=["--image-size=38"]), "top")
    put(timm())
    assert field(infer("a.png", size=()), "top") == by_flags != usual


@pytest.mark.parametrize(
    ("files", "colour"),
    [
        ({}, [(0.8 - 0.485) / 0.229, (0.8 - 0.456) / 0.224, (0.8 - 0.406) / 0.225]),
        (timm(mean=[0.1, 0.2, 0.3], std=[1, 0.5, 0.25]), [0.7, 1.2, 2]),
        (transformers(), [0.6] * 3),
        (transformers(do_normalize=False, rescale_factor=0.01), [2.04] * 3),
    ],
)
def test_colours_are_normalised_as_the_config_says(infer, put, tmp_path, files, colour):
    put(files | {"a.png": grey_png(204)})
    save(tmp_path / "same", {"images": floats((1, 3, SIZE, SIZE), [c for c in colour for _ in range(SIZE * SIZE)])})
    infer("a.png", "--save=picture")
    infer("--inputs=same", "--save=tensor")
    assert logits_of(tmp_path / "picture")[0] == pytest.approx(logits_of(tmp_path / "tensor")[0], abs=1e-4)


def test_classes_are_named_by_the_config(infer, put):
    put(transformers({"id2label": dict(enumerate(NAMES))}) | {"d/dog/a.png": grey_png(1)})
    done = infer("d")
    assert field(done, "label") == [3] and all(
        guess["name"] == NAMES[guess["class"]] for guess in field(done, "top")[0]
    )


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"model/config.json": '{"architecture": '}, "config.json"),
        ({"model/config.json": {"architecture": "resnetblur18", "pretrained_cfg": {}}}, "describes a resnetblur18"),
        ({"model/config.json": {"architecture": "resnet18", "pretrained_cfg": {}, "global_pool": "max"}}, "variant"),
        (transformers({"depths": [3, 4, 6, 3]}), '"depths"'),
        (transformers({"downsample_in_first_stage": True}), "variant"),
        (transformers(image_processor_type="ViTImageProcessor"), "--resize"),
        (timm(interpolation="lanczos"), "--interpolation"),
        (timm(input_size=[3, 64, 48]), "--image-size"),
        (timm(std=[1, 0, 1]), '"std" must be'),
    ],
)
def test_a_config_that_cannot_be_followed_is_refused(infer, put, model, files, words):
    put(files | {"a.png": grey_png(1)})
    (line,) = infer("a.png", size=(), status=2).stderr.splitlines()
    assert f"{model}/" in line and words in line


def test_results_come_as_they_are_ready_and_ctrl_c_leaves_no_file(rn50, put, tmp_path, small_weights):
    put({"a.png": grey_png(1), "list": "a.png\n" * 100_000})
    flags = "--device=cpu", f"--weights={small_weights}", f"--image-size={SIZE}", "--list=list", "--save=logits"
    with rn50.start("infer", *flags, cwd=tmp_path, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline() == "a.png\n"
        process.send_signal(signal.SIGINT)
        assert "interrupted" in process.communicate()[1]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.png", "list"]
