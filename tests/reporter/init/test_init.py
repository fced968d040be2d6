"""relspeed init, in repositories of several kinds."""

import json
import subprocess

import pytest
import requirements
from bot import environment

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
        ({"go.mod": "", "Makefile": "", "a/a_test.go": "func BenchmarkSort("}, "", "go test"),
        ({"tests/test_a.py": "def test_sort(benchmark):"}, "", "python3 -m pytest"),
    ],
)
def test_the_commands_are_guessed(repo, files, build, run):
    repo.write(files)
    repo.init("--forge", "none")
    config = json.loads(repo.read("relspeed.json"))
    assert config.get("build", "").split(" ")[0] == build and config["run"].startswith(run)


def test_a_second_benchmark_is_named(repo):
    repo.write({"CMakeLists.txt": GBENCH + GBENCH.replace("speed", "other")})
    assert "other in CMakeLists.txt" in repo.init("--forge", "none").stderr


@pytest.mark.parametrize(
    ("files", "args", "message"),
    [
        ({"CMakeLists.txt": "# target_link_libraries(old benchmark::benchmark)"}, [], "--run"),
        ({"CMakeLists.txt": "target_link_libraries(b_${name} benchmark::benchmark)"}, [], "--run"),
        ({"CMakeLists.txt": "", "a;b/CMakeLists.txt": GBENCH}, [], "--run"),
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
    ("origin", "path", "line"),
    [
        ("git@github.com:acme/gitlab.git", ".github/workflows/speed.yml", "uses: acme/relspeed@main"),
        ("https://me:secret@gitea.test/acme/a", ".gitea/workflows/speed.yml", "https://gitea.test/acme/relspeed@main"),
        ("ssh://git@codeberg.org:22/acme/a", ".forgejo/workflows/speed.yml", "https://codeberg.org/acme/relspeed@main"),
        ("https://gitlab.test/acme/team/a.git", ".gitlab/speed.yml", "https://gitlab.test/acme/team/relspeed.git"),
    ],
)
def test_the_workflow_suits_the_origin_and_leaves_the_commands_to_the_config(repo, origin, path, line):
    repo.git("remote", "add", "origin", origin)
    done = repo.init("--run", "./speed")
    workflow = repo.read(path)
    assert line in workflow and "secret" not in workflow + done.stdout
    assert "./bench" not in workflow and "RELSPEED_RUN" not in workflow
    assert ("merge_group" in workflow) == path.startswith(".github")
    assert ("contents: write" in workflow) == path.startswith((".gitea", ".forgejo")), "a status needs it there"


def test_a_source_that_cannot_be_guessed_is_pointed_out(repo):
    advice = repo.init("--run", "./speed", "--forge", "gitea").stdout
    assert "https://HOST/OWNER/relspeed" in advice and "change the address" in advice
    assert "https://HOST/OWNER/relspeed@main" in repo.read(".gitea/workflows/speed.yml")


def test_the_workflow_passes_actionlint(repo):
    actionlint = requirements.program("actionlint")
    repo.write({".github/CODEOWNERS": ""})
    repo.init("--run", "./speed", "--source", "https://github.com/tools/speed.git")
    assert "uses: tools/speed@main" in repo.read(".github/workflows/speed.yml")
    subprocess.run([actionlint], cwd=repo.folder, check=True)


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
