"""The action's step and the templates. No CI's own runner takes part."""

import os
import shutil
import subprocess

import pytest
import requirements
from bot import CONFIG, Project, environment, pull_variables, relay_variables


@pytest.fixture
def step(root, bin_dir, tmp_path):
    def run(folder, variables, **inputs):
        inputs = {f"INPUT_{name.upper()}": value for name, value in inputs.items()}
        env = environment(tmp_path, RUNNER_TEMP=tmp_path, GITHUB_OUTPUT=tmp_path / "outputs", **variables, **inputs)
        command = [root / "scripts" / "action", bin_dir / "relspeed"]
        return subprocess.run(command, cwd=folder, env=env, text=True, capture_output=True, timeout=300)

    return run


@pytest.fixture
def slow_pull(github, tmp_path):
    project = Project(tmp_path, config=None)
    github.head = project.commit("topic", {"kernel.conf": "cost=125"})
    return project.checkout(github.head), pull_variables(github, tmp_path, github.head, github.head)


def test_inputs_become_flags_and_are_not_expanded(step, slow_pull, github):
    args = "--min-speed 0.7\n--head-label 'my $(echo head)'"
    run = step(*slow_pull, build=CONFIG["build"], run="./bench", suite="cpu only", args=args, post="auto", base="")
    assert run.returncode == 0, run.stderr
    assert github.states(github.head) == {"relspeed/cpu only": "success"} and "my $(echo head)" in run.stdout


@pytest.mark.parametrize("inputs", [{"post": "maybe"}, {"args": "--suite 'open"}])
def test_bad_inputs_run_nothing(step, slow_pull, github, inputs):
    run = step(*slow_pull, run="./bench", **inputs)
    assert run.returncode == 2 and run.stderr and not github.requests


def test_a_fork_is_measured_in_one_step_and_posted_in_another(step, slow_pull, github, tmp_path):
    checkout, variables = slow_pull
    github.source = "visitor:topic"
    run = step(checkout, variables | {"TOKEN_IS_READ_ONLY": "true"}, build=CONFIG["build"], run="./bench")
    assert run.returncode == 1 and "::notice" in run.stdout and not github.requests
    result = (tmp_path / "outputs").read_text().strip().removeprefix("result=")
    assert os.path.basename(result) == "result.json", "speed-forks.yml relies on the name"
    assert step(tmp_path, relay_variables(github, tmp_path, github.head), result=result).returncode == 1
    assert github.states(github.head) == {"relspeed": "failure"} and len(github.comments()) == 1


def test_the_workflows_pass_actionlint(root, tmp_path):
    """With the action in reach as ./, actionlint also reads action.yml and checks the inputs and outputs used."""
    actionlint = requirements.program("actionlint")
    (tmp_path / ".git").mkdir()
    shutil.copy(root / "action.yml", tmp_path)
    workflows = shutil.copytree(root / ".github" / "workflows", tmp_path / ".github" / "workflows")
    for template in (root / "templates" / "github").iterdir():
        (workflows / f"template-{template.name}").write_text(
            template.read_text().replace("OWNER/relspeed@COMMIT", "./")
        )
    run = subprocess.run([actionlint], cwd=tmp_path, text=True, capture_output=True)
    assert run.returncode == 0, run.stdout + run.stderr
