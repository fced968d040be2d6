"""A pull request's life under `relspeed ci`: on a real Gitea with branch protection, and on the two mocks."""

import itertools

import gitea
import pytest
from bot import Project, actions_variables, git, pull_variables, relspeed

NAMES = (f"engine{number}" for number in itertools.count())


@pytest.fixture(params=["gitea", "github", "gitlab"])
def forge(request):
    if request.param == "gitea":
        return gitea.Repository(request.getfixturevalue("gitea_server"), next(NAMES))
    return request.getfixturevalue(request.param)


class PullRequest:
    def __init__(self, bin_dir, forge, folder, kernel):
        self.bin_dir, self.forge, self.folder, self.project = bin_dir, forge, folder, Project(folder)
        if forge.name == "gitea":
            self.project.url, self.project.git_options = forge.clone_url, forge.git_options
        self.project.commit("main", {"README": "Main has moved on."})
        forge.open_pull(self.commit({"kernel.conf": kernel}))
        forge.add_label("automerge")

    def commit(self, files):
        self.head = self.project.commit("topic", files)
        if self.forge.name == "gitea":
            git(self.project.path, *self.project.git_options, "push", "-q", self.project.url, "main", "topic")
        return self.head

    def push(self, files):
        self.forge.await_head(self.commit(files))

    def run_ci(self, head=None):
        head = head or self.head
        commit = self.project.trial_merge(second=head) if self.forge.name == "github" else head
        variables = pull_variables(self.forge, self.folder, head, commit)
        return relspeed(self.bin_dir, self.project.checkout(commit), "ci", **variables)


def test_a_slowdown_is_blocked_until_it_is_fixed(bin_dir, forge, tmp_path):
    pull = PullRequest(bin_dir, forge, tmp_path, "cost=125")
    slow = pull.head
    run = pull.run_ci()
    assert run.returncode == 1, run.stderr
    [(comment_id, body)] = forge.comments()
    assert "0.80" in body and slow[:7] in body and "`automerge` was removed" in body
    assert forge.states(slow) == {"relspeed": "failure"}
    assert forge.labels() == []
    assert not forge.merge()

    pull.push({"kernel.conf": "cost=100 # again"})
    assert not forge.merge(), "a commit that nobody has measured"
    run = pull.run_ci()
    assert run.returncode == 0, run.stderr
    [(same_id, fixed)] = forge.comments()
    assert same_id == comment_id and pull.head[:7] in fixed and slow[:7] not in fixed

    assert pull.run_ci(slow).returncode == 1
    assert forge.comments() == [(comment_id, fixed)], "a late run of the old commit"
    assert forge.states(pull.head) == {"relspeed": "success"}
    assert forge.merge()


def test_a_label_accepts_the_loss_shown_but_no_broken_build_and_no_larger_loss(bin_dir, forge, tmp_path):
    pull = PullRequest(bin_dir, forge, tmp_path, "cost=125")
    assert pull.run_ci().returncode == 1
    forge.add_label("speed-accepted")
    assert pull.run_ci().returncode == 0
    bench = (pull.project.path / "bench.in").read_text()
    pull.push({"bench.in": None})
    run = pull.run_ci()
    assert run.returncode == 2, run.stderr
    [(_, body)] = forge.comments()
    assert "build" in body and "bench.in" in body
    assert forge.labels() == ["speed-accepted"]
    assert not forge.merge()

    pull.push({"bench.in": bench})
    run = pull.run_ci()
    assert run.returncode == 0, run.stderr
    [(_, body)] = forge.comments()
    assert "`speed-accepted`" in body.splitlines()[2] and "0.80" in body

    pull.push({"kernel.conf": "cost=150"})
    assert [pull.run_ci().returncode for _ in range(2)] == [1, 1] and not forge.merge()
    assert "larger than the one that was accepted" in forge.comments()[0][1]
    forge.remove_label("speed-accepted")
    forge.add_label("speed-accepted")
    assert pull.run_ci().returncode == 0
    assert forge.merge()


def test_flags_reach_a_renamed_repository_and_find_its_pull_request(bin_dir, gitea_server, tmp_path):
    forge = gitea.Repository(gitea_server, next(NAMES))
    pull = PullRequest(bin_dir, forge, tmp_path, "cost=125")
    checkout, flags = pull.project.checkout(pull.head), ["--api-url", forge.api_url, "--repo", forge.repo]
    forge.repo = forge.call("PATCH", "", {"name": next(NAMES)})["full_name"]
    run = relspeed(bin_dir, checkout, "ci", *flags, GITEA_TOKEN=forge.token)
    assert run.returncode == 1, run.stdout + run.stderr
    assert forge.states(pull.head) == {"relspeed": "failure"} and len(forge.comments()) == 1 and not forge.labels()


def test_the_token_pushes_the_history_but_not_in_a_dry_run(bin_dir, gitea_server, tmp_path):
    forge = gitea.Repository(gitea_server, next(NAMES))
    project = PullRequest(bin_dir, forge, tmp_path, "cost=125").project
    tip = git(project.path, "rev-parse", "main")
    checkout, variables = project.checkout(tip), actions_variables(forge, tmp_path, "push", {}, tip)
    for flags in (["--dry-run"], []):
        run = relspeed(bin_dir, checkout, "ci", "--history", *flags, **variables)
        assert run.returncode == 0, run.stderr
        assert bool(git(checkout, *forge.git_options, "ls-remote", "origin", "relspeed-history")) == (not flags)
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and forge.token.encode() in path.read_bytes()]


def test_names_stay_text_when_gitea_renders_them(bin_dir, gitea_server, tmp_path):
    forge = gitea.Repository(gitea_server, next(NAMES))
    name = "@acme #1 | `x` <b>bold</b> :smile: $a$"
    pull = PullRequest(bin_dir, forge, tmp_path, f"cost=100; name='{name}'")
    assert pull.run_ci().returncode == 2
    [(_, body)] = forge.comments()
    page = gitea_server.call("POST", "/markdown", {"Text": body, "Mode": "comment", "Context": f"/{forge.repo}"})
    assert "@acme #1 | `x` &lt;b&gt;bold&lt;/b&gt; :smile: $a$" in page
    assert not [mark for mark in ("mention", "ref-issue", "<b>bold", "language-math", "relspeed suite") if mark in page]
    rows = page.split("</table>")[0].split("<tr>")[1:]
    assert len({row.count("</td>") + row.count("</th>") for row in rows}) == 1
