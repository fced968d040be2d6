"""Repositories as they are: with submodules, with Git LFS, and owned by another user."""

import os
import subprocess

import pytest
import requirements
from bot import Project, environment, git, pull_variables

LOCAL = {"GIT_ALLOW_PROTOCOL": "file"}
RUN = "find . -name times.csv -exec cat {} +"


def library(folder, *costs):
    """A repository with a commit for each cost, and one more, so that none of those is the tip."""
    git(folder.parent, "init", "-q", "-b", "main", folder)
    for ms in (*costs, 999):
        (folder / "times.csv").write_text(f"step,{ms},ms\n")
        git(folder, "add", ".")
        git(folder, "commit", "-qm", "Change")
    return git(folder, "rev-list", "--reverse", "HEAD").split()


def link(repository, path, url, commit, name="lib"):
    """Commits a submodule in place of any other."""
    for entry in git(repository, "ls-files", "--stage").splitlines():
        if entry.startswith("160000"):
            git(repository, "update-index", "--force-remove", entry.split("\t")[1])
    (repository / ".gitmodules").write_text(f'[submodule "{name}"]\npath = {path}\nurl = {url}\n')
    git(repository, "update-index", "--add", "--cacheinfo", f"160000,{commit},{path}")
    git(repository, "add", ".gitmodules")
    git(repository, "commit", "-qm", "Link")
    return git(repository, "rev-parse", "HEAD")


@pytest.mark.parametrize("change", ["bumped", "moved", "from a fork", "vendored", "nested"])
def test_each_side_gets_its_own_submodules_from_a_shallow_checkout(ci, github, tmp_path, change):
    project = Project(tmp_path, {"run": RUN})
    old, new, _ = library(tmp_path / "lib", 100, 125)
    url = "../lib"
    if change == "nested":
        git(tmp_path, "init", "-q", "outer")
        old, new = (link(tmp_path / "outer", "inner", url, commit) for commit in (old, new))
        url = "../outer"
    link(project.path, "lib", url, old)
    git(project.path, "checkout", "-q", "-B", "topic")
    if change == "vendored":
        git(project.path, "rm", "-q", "--cached", "lib")
        project.commit("topic", {".gitmodules": None, "times.csv": "step,125,ms\n"})
    elif change == "from a fork":
        link(project.path, "lib", (tmp_path / "fork").as_uri(), library(tmp_path / "fork", 125)[0])
    else:
        link(
            project.path,
            "third party/lib" if change == "moved" else "lib",
            url,
            new,
            name=change.replace("bumped", "lib"),
        )
    github.head = git(project.path, "rev-parse", "HEAD")
    checkout = project.checkout(github.head)
    git(checkout, "-c", "protocol.file.allow=always", "submodule", "-q", "update", "--init", "--recursive", "--depth=1")
    run = ci(checkout, **pull_variables(github, tmp_path, github.head, github.head), **LOCAL)
    assert run.returncode == 1 and "0.800" in run.stdout, run.stdout + run.stderr


def test_a_submodule_that_the_job_left_out_is_not_fetched(ci, project, github, tmp_path):
    git(project.path, "checkout", "-q", "main")
    link(project.path, "private", "../nowhere", "a" * 40)
    git(project.path, "checkout", "-q", "-B", "topic")
    github.head = link(project.path, "private", "../nowhere", "b" * 40)
    run = ci(project.checkout(github.head), **pull_variables(github, tmp_path, github.head, github.head), **LOCAL)
    assert run.returncode == 0 and "submodule" not in run.stderr


@pytest.fixture
def lfs(tmp_path):
    """A project whose times and weights are in Git LFS, with the filter installed as on a CI's machine."""
    requirements.program("git-lfs")
    subprocess.run(["git", "lfs", "install", "--skip-repo"], env=environment(tmp_path), check=True, capture_output=True)
    project = Project(tmp_path, {"run": "cat times.csv"})
    git(project.path, "lfs", "install", "--local")
    files = {".gitattributes": "*.csv filter=lfs\n*.bin filter=lfs\n", "weights.bin": "unused"}
    project.commit("main", files | {"times.csv": "step,100,ms\n"})
    git(project.path, "branch", "-f", "topic", "main")
    oid = git(project.path, "show", "main:weights.bin").split("sha256:")[1].split()[0]
    next(project.path.glob(f".git/lfs/objects/*/*/{oid}")).unlink()  # so it cannot be fetched
    return project


def test_a_side_gets_the_lfs_files_that_the_checkout_has_and_no_others(ci, lfs, github, tmp_path):
    github.head = lfs.commit("topic", {"times.csv": "step,125,ms\n"})
    checkout, variables = lfs.checkout(github.head), pull_variables(github, tmp_path, github.head, github.head)
    run = ci(checkout, **variables)
    assert run.returncode == 2 and "Git LFS pointer" in run.stdout
    subprocess.run(["git", "lfs", "pull", "-I", "times.csv"], cwd=checkout, env=environment(tmp_path), check=True)
    run = ci(checkout, **variables)
    assert run.returncode == 1 and "0.800" in run.stdout, run.stdout + run.stderr


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give files away")
def test_a_workspace_of_another_user_is_measured(ci, project, github, tmp_path):
    github.head = project.commit("topic", {"kernel.conf": "cost=125"})
    checkout = project.checkout(github.head)
    subprocess.run(["chown", "-R", "nobody", checkout], check=True)
    (tmp_path / ".gitconfig").write_text("[user]\nname = kept\n")
    build = 'test "$(git config user.name)" = kept && cp bench.in bench && chmod +x bench'
    assert ci(checkout, "--build", build, **pull_variables(github, tmp_path, github.head, github.head)).returncode == 1
    assert github.states(github.head) == {"relspeed": "failure"}
    assert (tmp_path / ".gitconfig").read_text() == "[user]\nname = kept\n"
