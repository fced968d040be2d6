"""The packages of this build, unpacked and used far from the checkout."""

import json
import os
import re
import subprocess
import sys

import pytest
import requirements

TINY = ["--device", "cpu", "--workload", "infer", "--image-size", "32", "--steps", "1", "--warmup", "0"]


def attempt(*command, cwd=None):
    env = {name: value for name, value in os.environ.items() if not name.startswith("RELSPEED_")}
    env |= {"CUDA_VISIBLE_DEVICES": "", "OMP_NUM_THREADS": "1"}
    return subprocess.run(command, cwd=cwd, env=env, text=True, capture_output=True, timeout=300)


def output(*command, cwd=None):
    done = attempt(*command, cwd=cwd)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def pack(bin_dir, generator, folder):
    config = bin_dir.parent / "CPackConfig.cmake"
    if not config.exists():
        pytest.skip("RELSPEED_BIN is not part of a build")
    output("cpack", "--config", config, "-G", generator, "-B", folder)
    return folder


@pytest.fixture(scope="module")
def prefix(bin_dir, tmp_path_factory):
    (tarball,) = pack(bin_dir, "TGZ", tmp_path_factory.mktemp("tarball")).glob("*.tar.gz")
    folder = tmp_path_factory.mktemp("my tools é")
    output("tar", "-xf", tarball, "--strip-components=1", "-C", folder)
    return folder


@pytest.fixture
def rn50(prefix, bin_dir):
    if not (bin_dir / "rn50").exists():
        pytest.skip("the reporter was built alone")
    return prefix / "bin" / "rn50"


def names(result):
    return [case["name"] for case in json.loads(result)["cases"]]


def test_the_version_names_the_commit(prefix, root):
    if not (root / ".git").exists():
        pytest.skip("the source is no checkout")
    found = re.fullmatch(
        r"relspeed [\d.]+ \(commit (\w{12})(, modified)?\)\n", output(prefix / "bin/relspeed", "--version")
    )
    assert output("git", "cat-file", "-t", found[1], cwd=root) == "commit\n"


def test_the_programs_compare_a_suite_from_any_folder(prefix, rn50, tmp_path):
    (tmp_path / "rn50").symlink_to(rn50)
    bench = " ".join(["./rn50 bench --config configs/quick.json --format json", *TINY])
    sides = ["--head", bench, "--reference", bench, "--max-pairs", "1", "--no-warmup", "--format", "json"]
    report = output(
        prefix / "bin/relspeed", "compare", *sides, "--config", "configs/oneflow-thresholds.json", cwd=tmp_path
    )
    assert sorted(names(report)) == ["infer/fp32/b1/32px", "infer/fp32/b16/32px"]


def test_a_suite_of_the_users_own_wins(rn50, tmp_path):
    (tmp_path / "configs").mkdir()
    (tmp_path / "configs" / "quick.json").write_text('{"batch": 3, "format": "json"}')
    assert names(output(rn50, "bench", "--config", "configs/quick.json", *TINY, cwd=tmp_path)) == ["infer/fp32/b3/32px"]
    refusal = attempt(rn50, "bench", "--config", "configs/none.json", cwd=tmp_path)
    assert refusal.returncode == 2 and refusal.stderr.startswith("rn50: configs/none.json")


def test_rn50_says_why_it_has_no_gpu(rn50, tmp_path):
    done = attempt(rn50, "bench", "--device", "cuda", cwd=tmp_path)
    assert done.returncode == 2 and re.fullmatch(r"rn50: .*(CUDA|GPU|driver).*\n", done.stderr)


def test_ranks_find_the_mpi_module(rn50, bin_dir, tmp_path):
    if not (bin_dir / "rn50-mpi.so").exists():
        pytest.skip("rn50 was built without MPI")
    ranks = ["--workload", "train", "--batch", "2", "--world", "2", "--format", "json"]
    result = output("env", "ASAN_OPTIONS=detect_leaks=0", rn50, "bench", *TINY, *ranks, cwd=tmp_path)  # MPI leaks
    assert names(result) == ["train/fp32/b2/ddp2/32px"]


def test_the_pytorch_runner_finds_its_modules_and_suites(rn50, tmp_path):
    """-S hides any PyTorch, which the runner asks for only after it has read the suite."""
    runner = [sys.executable, "-S", rn50.with_name("rn50-pytorch"), "--config"]
    assert "No module named 'torch'" in attempt(*runner, "configs/quick.json", cwd=tmp_path).stderr
    assert "cannot read the suite" in attempt(*runner, "configs/none.json", cwd=tmp_path).stderr


def test_the_manual_pages_hold_every_option(prefix):
    groff = requirements.program("groff")
    programs = [program for program in (prefix / "bin").iterdir() if not program.is_symlink()]
    assert programs
    for program in programs:
        page = attempt(
            groff, "-man", "-ww", "-Tascii", "-P-cbou", "-rLL=500n", prefix / f"share/man/man1/{program.name}.1"
        )
        assert (page.returncode, page.stderr) == (0, "")
        commands = re.findall(r"^  (\w+)  ", output(program, "--help"), re.MULTILINE)
        assert len(commands) > 5
        for command in commands:
            assert f"{program.name} {command} " in page.stdout
            for option in re.findall(r"^  (--\S+)", output(program, command, "--help"), re.MULTILINE):
                assert re.search(rf"^ +{option}\s", page.stdout, re.MULTILINE)


def test_each_deb_asks_only_for_what_it_needs(bin_dir, tmp_path):
    requirements.program("dpkg-shlibdeps")
    requirements.program("file")
    debs = {deb.name.split("_")[0]: deb for deb in pack(bin_dir, "DEB", tmp_path).glob("*.deb")}
    needs = {name: output("dpkg-deb", "--field", deb, "Depends") for name, deb in debs.items()}
    assert "libjansson" in needs["relspeed"] and not re.search("blas|mpi|cuda", needs["relspeed"])
    if (bin_dir / "rn50").exists():
        assert "relspeed" in needs["relspeed-rn50"] and "mpi" not in needs["relspeed-rn50"]
    output("dpkg-deb", "--extract", debs["relspeed"], tmp_path / "root")
    assert [path.name for path in (tmp_path / "root/usr/bin").iterdir()] == ["relspeed"]
    assert output(tmp_path / "root/usr/bin/relspeed", "--version") == output(bin_dir / "relspeed", "--version")
