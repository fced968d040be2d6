"""Runs rn50 as a user would, with any GPU hidden."""

import contextlib
import os
import shutil
import subprocess

import pytest
from images import SIZE, draw_images, floats, integers

from peer.tensor_file import load, save


class Rn50:
    def __init__(self, program):
        self.program = program

    def call(self, args, env):
        clean = {name: value for name, value in os.environ.items() if not name.startswith("RELSPEED_")}
        variables = clean | {"CUDA_VISIBLE_DEVICES": "", "OMP_NUM_THREADS": "1"} | (env or {})
        return {"args": [self.program, *map(str, args)], "env": variables, "text": True}

    def run(self, *args, env=None, **options):
        return subprocess.run(**self.call(args, env), capture_output=True, timeout=300, **options)

    @contextlib.contextmanager
    def start(self, *args, **options):
        with subprocess.Popen(**self.call(args, None), stdout=subprocess.PIPE, **options) as process:
            try:
                yield process
                process.wait(timeout=300)
            finally:
                process.kill()

    def output(self, *args, **options):
        done = self.run(*args, "--device", "cpu", **options)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def refusal(self, *args, **options):
        """The one line that a failure must be."""
        done = self.run(*args, *(() if "--device" in args else ("--device", "cpu")), **options)
        assert done.returncode == 2, done.stderr
        (line,) = done.stderr.splitlines()
        return line


@pytest.fixture(scope="session")
def rn50(bin_dir):
    return Rn50(bin_dir / "rn50")


@pytest.fixture(scope="session")
def relspeed(bin_dir):
    """For `run` alone, which gives its runners the same environment."""
    return Rn50(bin_dir / "relspeed")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("rn50")
    yield path
    shutil.rmtree(path)  # each set of weights takes 100 MB


@pytest.fixture(scope="module")
def weights(rn50, folder):
    rn50.output("train", "--steps", 0, "--last-scale", 0.1, "--batch", 2, "--image-size", SIZE, "--save", folder / "w")
    return folder / "w"


@pytest.fixture(scope="module")
def small_weights(rn50, folder):
    """A ResNet18 with seven classes."""
    path = folder / "small"
    rn50.output("train", "--model=resnet18", "--steps=0", "--last-scale=0.1", "--image-size", SIZE, "--save", path)
    state = load(path)
    state["fc.weight"] = floats((7, 512), state["fc.weight"].values[: 7 * 512])
    state["fc.bias"] = floats((7,), state["fc.bias"].values[:7])
    return save(path, state)


@pytest.fixture(scope="module")
def inputs(folder):
    return save(folder / "inputs", {"images": draw_images(5), "labels": integers([0, 1, 2, 3, 4])})
