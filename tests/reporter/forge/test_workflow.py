"""The workflow that `init` writes, run by act on the jobs that a real Gitea hands out, each with its own token."""

import itertools
import json
import os
import shutil
import subprocess

import gitea
import pytest
import requirements
from bot import Project, environment, git, relspeed

COMMIT = "c0ffee12" * 5
NAMES = (f"flow{number}" for number in itertools.count())

# Stands in for actions/checkout, unless RELSPEED_CHECKOUT_ACTION names a clone of the real one.
CHECKOUT = """\
inputs: {persist-credentials: {}, submodules: {}, lfs: {}}
runs:
  using: composite
  steps:
    - shell: bash
      run: |
        export GIT_LFS_SKIP_SMUDGE=1
        login=(-c "http.extraHeader=Authorization: Basic $(printf x-access-token:${{ github.token }} | base64 -w0)")
        git init -q && git remote add origin "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY"
        git "${login[@]}" fetch -q --depth=1 origin "$GITHUB_SHA" && git checkout -q FETCH_HEAD
        [[ '${{ inputs.submodules }}' == false ]] || git "${login[@]}" submodule -q update --init --recursive --depth=1
        [[ '${{ inputs.lfs }}' != true ]] || git "${login[@]}" lfs pull
"""


class Flow:
    """A repository on Gitea that `init` has set up, and a runner for its jobs."""

    def __init__(self, server, root, bin_dir, folder, private=True):
        self.act, self.bin_dir, self.folder = requirements.program("act"), bin_dir, folder
        self.forge, self.project = gitea.Repository(server, next(NAMES), private), Project(folder)
        git(self.project.path, "remote", "add", "origin", self.forge.clone_url)
        self.checkout = os.environ.get("RELSPEED_CHECKOUT_ACTION", folder / "checkout-action")
        (folder / "checkout-action").mkdir()
        (folder / "checkout-action/action.yml").write_text(CHECKOUT)
        # The action as it is, but with the program under test in place of a fresh build.
        (folder / "action/scripts").mkdir(parents=True)
        shutil.copy(root / "action.yml", folder / "action")
        shutil.copy(root / "scripts/action", folder / "action/scripts")
        (folder / "action/scripts/get-reporter").write_text(f'#!/bin/sh\necho "{bin_dir}/relspeed"\n')
        (folder / "action/scripts/get-reporter").chmod(0o755)

    def start(self, edit=lambda workflow: workflow):
        done = relspeed(
            self.bin_dir, self.project.path, "init", "--source", f"{self.forge.origin}/acme/relspeed@{COMMIT}"
        )
        assert "The forge is Gitea" in done.stdout, done.stderr
        self.workflow = self.project.path / ".gitea/workflows/speed.yml"
        self.workflow.write_text(edit(self.workflow.read_text()))
        self.text = self.workflow.read_text().replace(f"{self.forge.origin}/", "")  # act takes no URL
        self.project.commit("main", {})
        git(self.project.path, "branch", "-f", "topic", "main")
        self.push("main")

    def push(self, branch, to="origin"):
        git(self.project.path, *self.forge.git_options, "push", "-q", to, branch)

    def open_pull(self, files):
        self.head = self.project.commit("topic", files)
        self.push("topic")
        self.forge.open_pull(self.head, required="relspeed*")

    def run_job(self, event="pull_request"):
        """Runs the next job for such an event, tells Gitea how it ended, and returns whether it passed."""
        while (task := self.forge.take_job())["context"]["event_name"] != event:
            self.forge.end_job(task, True)
        job = task["context"]
        (self.folder / "event.json").write_text(json.dumps(job["event"]))
        (self.folder / "speed.yml").write_text(self.text)
        names = ["api_url", "server_url", "repository", "ref", "run_id", "run_number"]
        variables = {f"GITHUB_{name.upper()}": job[name] for name in names}
        variables |= {"GITHUB_SERVER_URL": self.forge.origin, "GITEA_ACTIONS": "true", "SHA_REF": job["sha"]}
        command = [self.act, event, "-W", "speed.yml", "-e", "event.json", "-P", "ubuntu-latest=-self-hosted"]
        command += ["--no-skip-checkout", "--no-cache-server", "--container-daemon-socket", "-", "-s", "GITHUB_TOKEN"]
        command += [f"--env={name}={value}" for name, value in variables.items()]
        command += [f"--local-repository=actions/checkout@v4={self.checkout}"]
        command += [f"--local-repository=acme/relspeed@{COMMIT}={self.folder / 'action'}"]
        env = environment(self.folder, ACT_DISABLE_VERSION_CHECK=1, GITHUB_TOKEN=job["token"])
        done = subprocess.run(
            command, cwd=self.folder, env=env, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, timeout=300
        )
        self.log = done.stdout
        assert "relspeed: comparing" in self.log and "could not" not in self.log, self.log
        self.forge.end_job(task, done.returncode == 0)
        return done.returncode == 0

    def blocks_a_loss(self):
        return not self.run_job() and "0.80" in self.forge.comments()[0][1] and not self.forge.merge()


@pytest.fixture
def flow(gitea_server, root, bin_dir, tmp_path):
    return Flow(gitea_server, root, bin_dir, tmp_path)


def test_a_loss_is_blocked_until_the_label_starts_a_job_and_is_recorded_once_merged(flow):
    forge = flow.forge
    flow.start()
    flow.open_pull({"kernel.conf": "cost=125"})
    forge.add_label("automerge")
    forge.add_label("docs")
    assert flow.blocks_a_loss(), flow.log
    assert forge.labels() == ["docs"] and forge.states(flow.head)["relspeed"] == "failure"
    [comment] = forge.call("GET", f"/issues/{forge.pull}/comments")
    assert comment["user"]["login"] == "gitea-actions"

    forge.cancel_jobs()
    forge.add_label("speed-accepted")
    assert flow.run_job() and "is reused" in flow.log
    assert forge.merge()
    assert flow.run_job("push"), flow.log
    assert git(flow.project.path, *forge.git_options, "ls-remote", "origin", "relspeed-history")


def test_a_fork_is_gated_by_its_jobs_own_status(gitea_server, root, bin_dir, tmp_path):
    flow = Flow(gitea_server, root, bin_dir, tmp_path, private=False)
    forge = flow.forge
    flow.start()
    fork = forge.fork()
    for cost in (125, 150):
        head = flow.project.commit("topic", {"kernel.conf": f"cost={cost}"})
        flow.push("topic", fork)
        forge.await_head(head) if forge.pull else forge.open_pull(head, required="relspeed*", source="visitors:topic")
        assert not flow.run_job() and not forge.merge() and not forge.comments(), flow.log
        if forge.labels():
            forge.remove_label("speed-accepted")
            forge.cancel_jobs()
        forge.add_label("speed-accepted")
        assert flow.run_job(), flow.log
        gitea.await_next_second()
    assert forge.merge()


def test_files_in_git_lfs(flow):
    requirements.program("git-lfs")
    git(flow.folder, "lfs", "install", "--skip-repo")  # in the job's home
    git(flow.project.path, "lfs", "install", "--local")
    flow.project.commit("main", {".gitattributes": "*.conf filter=lfs\n", "kernel.conf": "cost=100\n"})
    flow.start(lambda text: text.replace("submodules: false", "submodules: false\n          lfs: true"))
    flow.open_pull({"kernel.conf": "cost=125\n"})
    assert flow.blocks_a_loss(), flow.log


def test_a_bumped_submodule(flow, gitea_server, tmp_path):
    (tmp_path / "lib").mkdir()
    hosted, library = gitea.Repository(gitea_server, next(NAMES), private=False), Project(tmp_path / "lib")
    slow = library.commit("main", {"kernel.conf": "cost=125"})
    git(library.path, *hosted.git_options, "push", "-q", hosted.clone_url, "main")
    git(flow.project.path, "checkout", "-q", "main")
    git(flow.project.path, "submodule", "-q", "add", f"../{hosted.repo.split('/')[1]}.git", "lib")
    git(flow.project.path / "lib", "checkout", "-q", library.start)
    flow.project.commit("main", {"kernel.conf": ". lib/kernel.conf"})
    flow.start()
    git(flow.project.path / "lib", "checkout", "-q", slow)
    flow.open_pull({})
    assert flow.blocks_a_loss(), flow.log


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give files away")
def test_a_workspace_of_another_user(flow):
    flow.start(lambda text: text.replace("# Install here", "- run: chown -R nobody .\n      # Install here"))
    flow.open_pull({"kernel.conf": "cost=125"})
    assert flow.blocks_a_loss(), flow.log
