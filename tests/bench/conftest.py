"""Runs rn50 as a user would, with any GPU hidden."""

import os
import shutil
import subprocess

import pytest
from images import SIZE, draw_images, integers

from peer.tensor_file import save


class Rn50:
    def __init__(self, program):
        self.program = program

    def run(self, *args, env=None, **options):
        clean = {name: value for name, value in os.environ.items() if not name.startswith("RELSPEED_")}
        variables = clean | {"CUDA_VISIBLE_DEVICES": "", "OMP_NUM_THREADS": "1"} | (env or {})
        command = [self.program, *map(str, args)]
        return subprocess.run(command, env=variables, capture_output=True, text=True, timeout=300, **options)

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
def inputs(folder):
    return save(folder / "inputs", {"images": draw_images(5), "labels": integers([0, 1, 2, 3, 999])})
