"""A folder of its own for each test, in which relspeed measures runners that print made-up times."""

import json
import os
import subprocess
import time

import pytest


class Lab:
    def __init__(self, folder, program, support):
        self.folder = folder / "work place"
        self.log = folder / "runs.log"
        self.scratch = folder / "tmp"
        self.program = program
        self.folder.mkdir()
        self.scratch.mkdir()
        self.log.touch()
        kept = {k: v for k, v in os.environ.items() if not k.startswith(("GIT_", "RELSPEED_", "RN50_", "CUDA_"))}
        self.env = kept | {
            "RUNNER": str(support / "synthetic_runner.sh"),
            "RUN_LOG": str(self.log),
            "TMPDIR": str(self.scratch),
            "XDG_CACHE_HOME": str(folder / "cache"),
            "RELSPEED_LOCK_DIR": str(folder),
            "GIT_CONFIG_GLOBAL": os.devnull,
            "GIT_CEILING_DIRECTORIES": str(folder),
        }

    @staticmethod
    def runner(cases):
        return f'sh "$RUNNER" {cases}'

    def start(self, *args, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "cwd": self.folder} | options
        return subprocess.Popen([self.program, *map(str, args)], env=self.env, text=True, **options)

    def run(self, *args, **options):
        process = self.start(*args, **options)
        stdout, stderr = process.communicate(timeout=120)
        return subprocess.CompletedProcess(args, process.returncode, stdout, stderr)

    def judged(self, *args, code, **options):
        """The JSON report of `compare`, with its cases by name and the saved file under "saved"."""
        saved = self.log.with_name("saved.json")
        done = self.run("compare", "--seed", 1, *args, "--format", "json", "--save", saved, **options)
        assert done.returncode == code, done.stdout + done.stderr
        report = json.loads(done.stdout)
        cases = {case["name"]: case for case in report["cases"]}
        return report | {"cases": cases, "text": done.stdout, "saved": json.loads(saved.read_text())}

    def compare(self, base, head, *args, code):
        return self.judged("--base", self.runner(base), "--head", self.runner(head), *args, code=code)

    def refused(self, *args):
        done = self.run(*args)
        assert (done.returncode, done.stdout) == (2, "")
        assert done.stderr.count("\n") == 1
        return done.stderr

    def runs(self):
        """(side, cases asked for, profile) of every run so far."""
        return [tuple(line.split("\t")) for line in self.log.read_text().splitlines()]

    def sides(self):
        return [side for side, _, _ in self.runs()]

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content))
        return path

    def read(self, name):
        return (self.folder / name).read_text()

    @staticmethod
    def wait_until(condition):
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.02)

    def git(self, *args):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        return subprocess.check_output(["git", *identity, *args], cwd=self.folder, env=self.env, text=True).strip()

    def commit(self, files, subject="change"):
        if not (self.folder / ".git").exists():
            self.git("init", "-q", "-b", "main")
        for name, content in files.items():
            self.write(name, content)
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", subject)
        return self.git("rev-parse", "HEAD")


@pytest.fixture
def lab(tmp_path, bin_dir, root):
    lab = Lab(tmp_path, bin_dir / "relspeed", root / "tests" / "support")
    yield lab
    assert not list(lab.scratch.iterdir()), "temporary files were left behind"
