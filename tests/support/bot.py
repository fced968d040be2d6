"""Drives `relspeed post` and `relspeed ci`: a small project in git, and the checkouts and variables of each CI."""

import json
import os
import subprocess

# The times wobble by 0.1% in a fixed pattern.
BENCH = """\
#!/bin/sh
. ./kernel.conf
echo >> .runs
set -- $(wc -l < .runs)
printf '{"relspeed": 1, "cases": [{"name": "%s", "unit": "us", "samples": [%d]}]}' \\
    "${name:-gemm}" $((cost * 1000 + $1 % 3 * 100))
"""
CONFIG = {"build": "cp bench.in bench && chmod +x bench", "run": "./bench", "max_pairs": 6}


def environment(home, **variables):
    """Nothing is inherited that could name a real forge, a token or a proxy, nor the machine's own settings of git."""
    inherited = {name: value for name, value in os.environ.items() if name == "PATH" or "SAN_OPTIONS" in name}
    own = {"HOME": home, "GIT_CONFIG_NOSYSTEM": 1, **variables}
    return inherited | {name: str(value) for name, value in own.items()}


def git(folder, *arguments):
    command = ["git", "-c", "user.name=acme", "-c", "user.email=acme@example.invalid", *map(str, arguments)]
    return subprocess.check_output(command, cwd=folder, env=environment(folder), text=True).strip()


def relspeed(bin_dir, folder, *arguments, **variables):
    """Its children find its process id in $TESTED_PID."""
    command = ["sh", "-c", 'TESTED_PID=$$ exec "$@"', "-", bin_dir / "relspeed", *map(str, arguments)]
    env = environment(folder.parent, **variables)
    return subprocess.run(command, cwd=folder, env=env, text=True, capture_output=True, timeout=300)


def flags_for(forge):
    return ["--forge", forge.name, "--api-url", forge.api_url, "--repo", forge.repo, "--pr", forge.pull]


class Project:
    """A repository whose benchmark costs what kernel.conf says, with the branches main and topic."""

    def __init__(self, folder, config=CONFIG):
        self.path = folder / "origin"
        self.url, self.git_options, self.clones = self.path.as_uri(), [], 0
        git(folder, "init", "-q", "-b", "main", self.path)
        files = {"bench.in": BENCH, "kernel.conf": "cost=100"}
        self.start = self.commit("main", files | ({"relspeed.json": json.dumps(config)} if config else {}))
        git(self.path, "branch", "topic")

    def commit(self, branch, files):
        git(self.path, "checkout", "-q", *([] if git(self.path, "branch", "--list", branch) else ["-b"]), branch)
        for name, text in files.items():
            (self.path / name).unlink(missing_ok=True)
            if text is not None:
                (self.path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        git(self.path, "add", "-A")
        git(self.path, "commit", "-q", "--allow-empty", "-m", f"Change {', '.join(files)}")
        return git(self.path, "rev-parse", "HEAD")

    def trial_merge(self, first="main", second="topic"):
        git(self.path, "checkout", "-q", "--detach", first)
        git(self.path, "merge", "-q", "--no-ff", "--no-edit", second)
        git(self.path, "update-ref", "refs/pull/7/merge", "HEAD")
        return git(self.path, "rev-parse", "HEAD")

    def checkout(self, commit):
        """One commit deep, with no branches and no credentials, as a CI makes it."""
        self.clones += 1
        folder = self.path.parent / f"checkout {self.clones}"
        git(self.path, "init", "-q", folder)
        git(folder, "remote", "add", "origin", self.url)
        git(folder, *self.git_options, "fetch", "-q", "--depth=1", "origin", commit)
        git(folder, "checkout", "-q", "FETCH_HEAD")
        return folder


def actions_variables(forge, folder, event, payload, sha="0f" * 20):
    (folder / "event.json").write_text(json.dumps({"repository": {"default_branch": "main"}, **payload}))
    return {
        "GITHUB_ACTIONS": "true",
        "GITEA_ACTIONS": "true" if forge.name == "gitea" else "",
        "GITHUB_API_URL": forge.api_url,
        "GITHUB_SERVER_URL": forge.origin,
        "GITHUB_REPOSITORY": forge.repo,
        "GITHUB_EVENT_NAME": event,
        "GITHUB_EVENT_PATH": folder / "event.json",
        "GITHUB_SHA": sha,
        "GITHUB_RUN_ID": 555,
        "GITHUB_RUN_NUMBER": 5,
        "GITHUB_STEP_SUMMARY": folder / "summary.md",
        "GITHUB_TOKEN": forge.token,
    }


def pull_variables(forge, folder, head, checked_out, head_repo=None, event="pull_request"):
    if forge.name != "gitlab":
        source = {"sha": head, "repo": {"full_name": head_repo or forge.repo}}
        pull = {"number": forge.pull, "head": source, "base": {"ref": "main"}}
        return actions_variables(forge, folder, event, {"number": forge.pull, "pull_request": pull}, checked_out)
    return {
        "GITLAB_CI": "true",
        "CI_API_V4_URL": forge.api_url,
        "CI_SERVER_URL": forge.origin,
        "CI_PROJECT_ID": forge.project_id,
        "CI_PIPELINE_ID": forge.pipeline_id,
        "CI_JOB_URL": f"{forge.origin}/{forge.repo}/-/jobs/555",
        "CI_COMMIT_SHA": checked_out,
        "CI_MERGE_REQUEST_IID": forge.pull,
        "CI_MERGE_REQUEST_PROJECT_ID": forge.project_id,
        "CI_MERGE_REQUEST_TARGET_BRANCH_NAME": "main",
        "CI_MERGE_REQUEST_SOURCE_BRANCH_SHA": head if head != checked_out else "",
        "GITLAB_TOKEN": forge.token,
    }


def relay_variables(forge, folder, head, owner="visitor", **more):
    """Those of a job that a finished workflow of a fork has started."""
    source = {"full_name": f"{owner}/engine", "owner": {"login": owner}}
    run = {"event": "pull_request", "head_sha": head, "head_branch": "topic", "head_repository": source, **more}
    return actions_variables(forge, folder, "workflow_run", {"workflow_run": run})


def config(**changes):
    return json.dumps(CONFIG | changes)
