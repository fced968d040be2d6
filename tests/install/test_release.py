"""What scripts/release built, and how a CI job gets it. RELSPEED_RELEASE names the folder, and RELSPEED_RELEASE_SOURCE
the clean checkout that it was built from; .ci/run sets both."""

import functools
import http.server
import json
import os
import re
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import pytest

if "RELSPEED_RELEASE" not in os.environ:
    pytest.skip("no release was built", allow_module_level=True)

RELEASE, SOURCE = Path(os.environ["RELSPEED_RELEASE"]), Path(os.environ["RELSPEED_RELEASE_SOURCE"])
(WHEEL,), (TARBALL,) = RELEASE.glob("*.whl"), RELEASE.glob("*.tar.gz")


def run(*command, **options):
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(command, env=env, text=True, capture_output=True, timeout=500, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def assert_self_contained(program, tree):
    """It loads nothing from the system but the C library and zlib, and it has its tracer and its Python package."""
    libraries = re.findall(r"=> (/.*) \(", run("ldd", program).stdout)
    foreign = {Path(path).name.split(".")[0] for path in libraries if tree not in Path(path).resolve().parents}
    assert any("curl" in path for path in libraries) and foreign <= {"libc", "libm", "libresolv", "libz"}
    assert (program.parents[1] / "lib/relspeed/tracer.so").exists()
    assert (program.parents[1] / "share/relspeed/python/relspeed/__init__.py").exists()


def assert_compares(command, folder):
    sides = "--base", "echo step,2,ms", "--head", "echo step,1,ms"
    report = json.loads(run(command, "compare", *sides, "--format", "json", cwd=folder).stdout)
    assert [case["speed"] for case in report["cases"]] == [2]


def test_the_checksums_cover_both_files():
    assert run("sha256sum", "--check", "SHA256SUMS", cwd=RELEASE).stdout.count(": OK") == 2


def test_the_wheel_gives_the_command_and_the_package(tmp_path):
    env = tmp_path / "my env é"
    run(sys.executable, "-m", "venv", env)
    run(env / "bin/python", "-m", "pip", "install", "--no-index", WHEEL)
    (program,) = env.glob("lib/*/site-packages/relspeed_program/bin/relspeed")
    assert_self_contained(program, env)
    assert_compares(env / "bin/relspeed", tmp_path)
    run(env / "bin/python", "-c", "import relspeed.timing", cwd=tmp_path)
    assert list(program.parents[1].glob("share/doc/relspeed/bundled/libcurl*"))
    # The wheel's command starts in Python, which ignores SIGPIPE (13) and SIGXFSZ (25). A runner must not inherit that.
    ignored = "0x$(sed -n 's/^SigIgn:.//p' /proc/self/status)"
    runner = f"test $(({ignored} & (1 << 12 | 1 << 24))) = 0 && echo step,1,ms"
    run(env / "bin/relspeed", "compare", "--base", runner, "--head", runner, cwd=tmp_path)


@pytest.fixture
def releases(tmp_path):
    """A forge's downloads. Gives its address, and the folder of this version's files."""
    folder = shutil.copytree(RELEASE, tmp_path / "forge/releases/download" / f"v{WHEEL.name.split('-')[1]}")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "forge")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", folder
        server.shutdown()


def get_reporter(source, cache, address):
    done = run(source / "scripts/get-reporter", cache, address)
    return Path(done.stdout.rstrip("\n")), done.stderr


def test_a_job_downloads_the_release_of_its_commit_once(releases, tmp_path):
    """The source is an archive, as GitHub gives an action."""
    source = tmp_path / "action"
    source.mkdir()
    run("sh", "-c", 'git -C "$1" archive HEAD | tar -x', "sh", SOURCE, cwd=source)
    program, said = get_reporter(source, tmp_path / "cache", releases[0])
    assert said == f"Downloaded {TARBALL.name}\n"
    assert_self_contained(program, tmp_path / "cache")
    assert_compares(program, tmp_path)
    assert get_reporter(source, tmp_path / "cache", releases[0]) == (program, "")


def test_a_job_builds_once_where_the_release_is_not_sound(releases, tmp_path):
    address, folder = releases
    with (folder / TARBALL.name).open("ab") as tarball:
        tarball.write(b"\0")
    program, said = get_reporter(SOURCE, tmp_path / "cache", address)
    assert "does not match its checksum" in said and "Building" in said
    assert_self_contained(program, tmp_path / "cache")
    assert_compares(program, tmp_path)
    assert get_reporter(SOURCE, tmp_path / "cache", address) == (program, "")
    assert run("git", "rev-parse", "--short=12", "HEAD", cwd=SOURCE).stdout.strip() in run(program, "--version").stdout
