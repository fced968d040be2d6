"""relspeed init, in repositories of several kinds."""

import json
import os
import pty
import re
import subprocess

import pytest
import requirements
from bot import environment
from mock_server import MockServer, Reply

COMMIT = "c0ffee12" * 5

GBENCH = "add_executable(speed speed.cc)\nTARGET_LINK_LIBRARIES(\n  speed PRIVATE core benchmark::benchmark_main)\n"


class Repository:
    def __init__(self, program, home):
        self.program, self.env, self.folder = program, environment(home), home / "my project"
        self.folder.mkdir()
        self.git("init", "-q")

    def git(self, *args):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        subprocess.run(["git", *identity, *args], cwd=self.folder, env=self.env, check=True)

    def write(self, files):
        for name, text in files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_text(text)

    def read(self, name):
        return (self.folder / name).read_text()

    def run(self, *args, within="."):
        command = [self.program, *args]
        return subprocess.run(command, cwd=self.folder / within, env=self.env, text=True, capture_output=True)

    def init(self, *args, **options):
        done = self.run("init", *args, **options)
        assert done.returncode == 0, done.stderr
        return done


@pytest.fixture
def repo(bin_dir, tmp_path):
    return Repository(bin_dir / "relspeed", tmp_path)


@pytest.mark.parametrize(
    ("files", "build", "run"),
    [
        ({"CMakeLists.txt": GBENCH}, "cmake", "build/speed --benchmark_out="),
        ({"CMakeLists.txt": "", "perf/CMakeLists.txt": GBENCH}, "cmake", "build/perf/speed --benchmark_out="),
        ({"CMakeLists.txt": "target_link_libraries(k nvbench::main)"}, "cmake", "build/k --json"),
        ({"CMakeLists.txt": "", "a;b c/CMakeLists.txt": GBENCH}, "cmake", "'build/a;b c/speed' --benchmark_out="),
        ({"Größe; x/test_a.py": "def test_a(benchmark):"}, "", "python3 -m pytest 'Größe; x/test_a.py' --"),
        ({"it's.py": "pyperf.Runner()"}, "", "python3 'it'\\''s.py' --processes"),
        ({"go.mod": "", "Makefile": "", "a/a_test.go": "func BenchmarkSort("}, "", "go test"),
        ({"tests/test_a.py": "def test_sort(benchmark):", "Makefile": ""}, "", "python3 -m pytest tests/test_a.py --"),
        ({"bench/test_a.py": "class TestA:\n    def test_a(self, benchmark):"}, "", "python3 -m pytest bench --"),
        ({"perf/sort.py": "def test_a(\n    size,\n    benchmark: Fixture,\n):"}, "", "python3 -m pytest perf/sort.py"),
        (
            {"test_a.py": "def test_a(benchmark):", "pytest.ini": "addopts = --cov"},
            "",
            "python3 -m pytest test_a.py -o addopts= --",
        ),
        (
            {"test_a.py": "def test_a(benchmark):", "pyproject.toml": "addopts = [\n    '--benchmark-disable',\n]"},
            "",
            "python3 -m pytest test_a.py -o addopts= --",
        ),
        (
            {f"bench/{name}": "def test_a(benchmark):" for name in ("nn/test_a.py", "test_b.py")},
            "",
            "python3 -m pytest bench --",
        ),
        (
            {"test_a.py": "@pytest.mark.benchmark\ndef test_a(timed):", "requirements.txt": "pytest-benchmark"},
            "",
            "python3 -m pytest test_a.py --",
        ),
        (
            {"CMakeLists.txt": "add_subdirectory(perf)", "perf/CMakeLists.txt": "project(p)\n" + GBENCH},
            "cmake",
            "build/perf/speed --",
        ),
        ({"CMakeLists.txt": 'target_link_libraries (b core "benchmark_main")'}, "cmake", "build/b --benchmark_out="),
        (
            {"CMakeLists.txt": "add_library(a a.cc)\ntarget_link_libraries(a benchmark)\n" + GBENCH},
            "cmake",
            "build/speed",
        ),
        ({"CMakeLists.txt": "set(CMAKE_RUNTIME_OUTPUT_DIRECTORY bin)\n" + GBENCH}, "cmake", '"$(find'),
        ({"test_a.py": "def test_a(\r\n    a: int, benchmark, b\r\n):"}, "", "python3 -m pytest test_a.py --"),
        ({"test_a.py": "def setup(self, benchmark):\ndef test_a(self):"}, "", "python3 -m pytest test_a.py --"),
        ({"b.py": "def bench_a(benchmark):", "tox.ini": "python_functions = bench_*"}, "", "python3 -m pytest b.py --"),
        (
            {
                "CMakeLists.txt": "project(k CXX)\nadd_subdirectory(perf)",
                "perf/CMakeLists.txt": 'set(T "${PROJECT_NAME}_b")\n'
                "set(L core benchmark)\ntarget_link_libraries(${T} ${L})",
            },
            "cmake",
            "build/perf/k_b --",
        ),
        (
            {"CMakeLists.txt": "add_library(a)\ntarget_link_libraries(a benchmark)\ntarget_link_libraries(b a)"},
            "cmake",
            "build/b --",
        ),
        ({"Cargo.toml": '[dev-dependencies]\ncriterion = "0.5"'}, "cargo", "cargo bench"),
        ({"speed.py": "runner = pyperf.Runner()"}, "", "python3 speed.py --processes 1 --output"),
        ({"speed.py": 'relspeed.benchmark("a", step)'}, "", "python3 speed.py"),
        ({"k.py": "@triton.testing.perf_report("}, "", "python3 k.py"),
        ({"src/all_reduce.cu": "ncclAllReduce("}, "make", "build/all_reduce_perf"),
    ],
)
def test_the_commands_are_guessed(repo, files, build, run):
    repo.write(files)
    repo.init("--forge", "none")
    config = json.loads(repo.read("relspeed.json"))
    assert config.get("build", "").split(" ")[0] == build and config["run"].startswith(run)


def test_the_switch_that_builds_the_benchmarks_is_turned_on(repo):
    repo.write({"CMakeLists.txt": 'option(K_BUILD_BENCHMARKS "" OFF)\noption(K_DISABLE_BENCH "" OFF)\n' + GBENCH})
    repo.init("--forge", "none")
    assert "Release -DK_BUILD_BENCHMARKS=ON && " in repo.read("relspeed.json")


def test_a_build_is_guessed_for_a_given_command_unless_that_builds(repo):
    repo.write({"CMakeLists.txt": ""})
    assert "The build is a guess" in repo.init("--forge", "none", "--run", "build/speed").stdout
    repo.init("--forge", "none", "--force", "--run", "bazel run //:speed")
    assert "build" not in json.loads(repo.read("relspeed.json"))


def test_a_second_benchmark_is_named(repo):
    repo.write({"CMakeLists.txt": GBENCH + GBENCH.replace("speed", "other")})
    assert "other in CMakeLists.txt" in repo.init("--forge", "none").stderr


@pytest.mark.parametrize(
    ("files", "args", "message"),
    [
        ({"CMakeLists.txt": "# target_link_libraries(old benchmark::benchmark)"}, [], "--run"),
        ({"CMakeLists.txt": "target_link_libraries(b_${name} benchmark::benchmark)"}, [], "--run"),
        ({"CMakeLists.txt": "", "third_party/x/CMakeLists.txt": GBENCH}, [], "--run"),
        ({"CMakeLists.txt": "", "public/example/CMakeLists.txt": "project(p)\n" + GBENCH}, [], "--run"),
        ({"test_a.py": "@pytest.mark.benchmark\ndef test_a():"}, [], "found no benchmark"),
        ({"BUILD": "", "b.cc": "#include <benchmark/benchmark.h>"}, [], "--run 'PROGRAM --benchmark_out="),
        ({"k.py": "ms = triton.testing.do_bench(step)"}, [], "relspeed.report"),
        ({"time.sh": "trtexec --onnx=a"}, [], "time.sh uses trtexec"),
        ({}, ["--run", "curl https://me:password@host.invalid"], "holds a secret"),
        ({}, ["--run", "./bench"], "--forge"),
        ({}, ["--run", "./bench", "--forge", "github", "--source", "relspeed"], "--source"),
        ({}, ["--run", "./bench", "--forge", "gitea", "--source", "https://h/a/b\nrun: x"], "--source"),
    ],
)
def test_a_refusal_names_the_flag_and_writes_nothing(repo, files, args, message):
    repo.write(files)
    before = set(repo.folder.iterdir())
    done = repo.run("init", *args)
    assert done.returncode == 2 and message in done.stderr and set(repo.folder.iterdir()) == before


def test_it_needs_a_repository(repo):
    done = repo.run("init", "--run", "./bench", within="..")
    assert done.returncode == 2 and "no git repository" in done.stderr


@pytest.mark.parametrize(
    ("origin", "path", "forge"),
    [
        ("git@github.com:acme/gitlab.git", ".github/workflows/speed.yml", "GitHub"),
        ("https://me:secret@gitea.test/acme/a", ".gitea/workflows/speed.yml", "Gitea"),
        ("ssh://git@codeberg.org:22/acme/a", ".forgejo/workflows/speed.yml", "Forgejo"),
        ("https://gitlab.test/acme/team/a.git", ".gitlab/speed.yml", "GitLab"),
    ],
)
def test_the_workflow_suits_the_origin_and_is_pinned_to_this_programs_commit(repo, origin, path, forge):
    own = re.search(r"commit ([0-9a-f]{12})", repo.run("--version").stdout) or pytest.skip("built outside git")
    repo.git("remote", "add", "origin", origin)
    repo.write({".forgejo/left-over": "", ".github/left-over": "", ".gitmodules": '[submodule "a"]\npath = a\n'})
    done = repo.init("--run", "./speed")
    workflow = repo.read(path)
    assert f"The forge is {forge}, since origin is on" in done.stdout
    assert re.search(rf'(uses: \S+@|REVISION: "){own[1]}[0-9a-f]{{28}}\b', workflow) and "OWNER" not in workflow
    assert "secret" not in workflow + done.stdout
    assert "--history" in workflow and re.search("(submodules|SUBMODULE_STRATEGY): recursive", workflow)


@pytest.mark.parametrize(("path", "code", "forge"), [("v1/version", 200, "Gitea"), ("v4/version", 401, "GitLab")])
def test_a_server_whose_name_does_not_tell_is_asked_rather_than_a_left_over_folder(repo, path, code, forge):
    repo.write({".github/workflows/old.yml": ""})
    with MockServer() as server:
        repo.git("remote", "add", "origin", f"{server.origin}/acme/a.git")
        assert "--forge" in repo.run("init", "--run", "./speed").stderr
        server.fail("GET", f"^/api/{path}", Reply(code, {}))
        assert f"The forge is {forge}" in repo.init("--run", "./speed", "--source", f"https://h/a/b@{COMMIT}").stdout
    assert not [request for request in server.requests if request.headers["Authorization"]]


@pytest.mark.parametrize(
    ("root", "stage"),
    [
        ("stages: [.pre, build, deploy]\n", '"build"'),
        ("stages:\n- build # first\n- 'unit tests'\n- deploy\nbench:\n  script: [x]\n", '"unit tests"'),
        ("stages:\n  - test\n\n  - benchmark\n", '"benchmark"'),
        ("lint:\n  script: x\n", "test"),
    ],
)
def test_the_gitlab_job_joins_a_stage_that_exists(repo, root, stage):
    repo.write({".gitlab-ci.yml": root})
    repo.init("--run", "./speed", "--source", f"https://h/a/b@{COMMIT}")
    assert f"  stage: {stage}\n" in repo.read(".gitlab/speed.yml")


def test_the_workflows_pass_actionlint(repo):
    actionlint = requirements.program("actionlint")
    repo.git("checkout", "-qb", "trunk")
    repo.write({".github/CODEOWNERS": "", "setup.py": "", "test_a.py": "def test_a(benchmark):"})
    repo.init("--source", f"https://github.com/tools/speed.git@{COMMIT}")
    workflow = repo.read(".github/workflows/speed.yml")
    assert f"uses: tools/speed@{COMMIT}" in workflow and 'branches: ["trunk"]' in workflow
    assert workflow.count("pip install . pytest pytest-benchmark") == 2
    assert f"uses: tools/speed@{COMMIT}" in repo.read(".github/workflows/speed-forks.yml")
    subprocess.run([actionlint], cwd=repo.folder, check=True)


def test_a_person_is_offered_an_anchor_and_a_first_comparison(repo):
    repo.write({"times.csv": "sort,2,ms\n"})
    repo.git("add", ".")
    repo.git("commit", "-qm", "Start")
    ours, terminal = pty.openpty()
    os.write(ours, b"y\ny\n")
    command = [repo.program, "init", "--run", "cat times.csv", "--forge", "none"]
    assert subprocess.run(command, cwd=repo.folder, env=repo.env, stdin=terminal, stdout=terminal).returncode == 0
    os.close(ours), os.close(terminal)
    first = json.loads(repo.read("relspeed.json"))["anchor"]
    assert json.loads(repo.read("noise.json"))["sides"]["anchor"]["commit"] == first

    repo.git("commit", "-qm", "Later", "--allow-empty")
    repo.init("--anchor", "HEAD")
    moved = json.loads(repo.read("relspeed.json"))
    assert moved["anchor"] != first and moved["run"] == "cat times.csv"


def test_files_are_replaced_only_by_force(repo):
    mine = {"relspeed.json": '{"run": "mine"}', ".gitlab/speed.yml": "mine", ".gitlab-ci.yml": "mine"}
    repo.write(mine)
    repo.init()
    assert repo.run("init", "--run", "./speed").returncode == 2
    assert {name: repo.read(name) for name in mine} == mine
    repo.init("--run", "./speed", "--force")
    assert [name for name in mine if "mine" in repo.read(name)] == [".gitlab-ci.yml"]


def test_the_steps_that_it_prints_work(repo):
    repo.write({"Makefile": "all:\n\tcp src/times.csv out.csv\n", "src/times.csv": "name,value,unit\nsort,2,ms\n"})
    repo.git("add", ".")
    repo.git("commit", "-qm", "Start")
    advice = repo.init("--run", 'cat "out.csv"', "--forge", "gitlab", within="src").stdout
    assert repo.read(".gitlab-ci.yml") == "include: .gitlab/speed.yml\n"
    steps = [line.split()[1:] for line in advice.splitlines() if line.startswith("    relspeed ")]
    assert len(steps) == 2
    for step in steps:
        done = repo.run(*step)
        assert done.returncode == 0 and "sort" in done.stdout, done.stderr
