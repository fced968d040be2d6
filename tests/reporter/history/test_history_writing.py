"""Adding to the data branch, and taking a baseline from it."""

import json

import pytest
from full_disk import killed_or_not, room_for
from histories import BRANCH, Repository, record, runner


def recording(time, *flags):
    return "record", "--run", runner({"a": time}), "--runs", "1", "--no-warmup", "--history", *flags


@pytest.fixture
def origin(repo, tmp_path):
    """It refuses a push that would drop a commit."""
    repo.make_commits(["First"])
    path = str(tmp_path / "origin.git")
    repo.git("clone", "--quiet", "--bare", ".", path)
    repo.git("-C", path, "config", "receive.denyNonFastForwards", "true")
    repo.git("remote", "add", "origin", path)
    return path


def clone(repo, origin, name):
    other = Repository(repo.program, repo.folder.parent / name)
    other.git("remote", "add", "origin", origin)
    other.git("pull", "--quiet", "origin", "main")
    return other


def test_recording_leaves_the_checkout_and_the_index_alone(repo):
    first, second = repo.make_commits(["First", "Second"])
    repo.relspeed(*recording(5))
    (repo.folder / "code").write_text("staged")
    repo.git("add", "code")
    assert "uncommitted changes" in repo.relspeed(*recording(6), code=2)
    repo.relspeed(*recording(4, "--commit", "HEAD~"))
    assert repo.git("status", "--porcelain") == "M  code"
    assert not list((repo.folder / ".git").glob("relspeed*"))
    history = repo.history()
    assert [entry["commit"] for entry in history["records"]] == [first, second]
    assert history["cases"] == [{"name": "a", "unit": "ms", "better": "lower", "values": [4, 5]}]


def test_only_the_new_sitting_of_a_baseline_is_added(repo):
    repo.make_commits(["First"])
    for time in 1, 9:
        repo.relspeed(*recording(time, "--output", "kept.json", "--append"))
    assert json.loads((repo.folder / "kept.json").read_text())["cases"][0]["samples"] == [1, 9]
    assert repo.history()["cases"][0]["values"] == [1, 9]


@pytest.mark.parametrize("apart", [False, True], ids=["in one repository", "through a remote"])
def test_twelve_writers_at_once_lose_nothing(repo, origin, apart):
    flags = ["--history-remote", "origin"] if apart else []
    homes = [clone(repo, origin, f"clone {i}") if apart else repo for i in range(12)]
    writers = [home.start(*recording(i + 1, *flags)) for i, home in enumerate(homes)]
    for writer in writers:
        _, err = writer.communicate(timeout=500)
        assert writer.returncode == 0, err
    assert sorted(repo.history(*flags)["cases"][0]["values"]) == list(range(1, 13))


def test_a_refused_push_keeps_the_measurement_in_a_file(repo, origin, tmp_path):
    hook = tmp_path / "origin.git/hooks/pre-receive"
    hook.parent.mkdir(exist_ok=True)
    hook.write_text("#!/bin/sh\necho tried >> tries\necho 'read-only token'\nexit 1\n")
    hook.chmod(0o755)
    assert "read-only token" in repo.relspeed(*recording(5, "--history-remote", "origin"), code=4)
    assert len((tmp_path / "origin.git/tries").read_text().split()) <= 4
    (kept,) = repo.folder.glob("relspeed-*.json")
    assert json.loads(kept.read_text())["cases"][0]["samples"] == [5]


@pytest.mark.parametrize(("branch", "words"), [("main", "is not a history"), ("a..b", "no name for a branch")])
def test_no_other_branch_is_written_to(repo, branch, words):
    (commit,) = repo.make_commits(["First"])
    assert words in repo.relspeed(*recording(5, "--history-branch", branch), code=4)
    assert repo.git("for-each-ref", "--format=%(objectname)") == commit


def test_suites_are_kept_apart_whatever_their_names(repo):
    repo.make_commits(["First"])
    repo.relspeed(*recording(1, "--suite", "../.git/ü x"))
    repo.relspeed(*recording(2, "--suite", "h100"))
    assert repo.history("--suite", "../.git/ü x")["cases"][0]["values"] == [1]
    assert "choose a --suite among: ../.git/ü x, h100" in repo.relspeed("history", code=2)


def against_history(repo, time, revision="main", code=0):
    flags = "--base", f"history:{revision}", "--head", runner({"a": time}), "--max-pairs", "2", "--no-profile"
    return repo.relspeed("compare", *flags, code=code)


def test_the_baseline_is_the_commit_that_the_branch_left_from(repo):
    old, fork, later = repo.make_commits(["Old", "Fork", "Later"])
    repo.write_history([(old, record({"a": 200})), (fork, record({"a": 100})), (later, record({"a": 300}))])
    repo.git("checkout", "--quiet", "-b", "change", fork)
    for _ in range(2):  # the record of the first push must not become the baseline of the second
        repo.git("-c", "user.name=Test", "-c", "user.email=test@localhost", "commit", "--allow-empty", "-m", "Push")
        report = against_history(repo, 150, code=1)
        assert fork[:7] in report and "100.0 ms" in report
        repo.relspeed(*recording(150))


def test_a_missing_baseline_is_said_and_never_passes(repo):
    old, new = repo.make_commits(["Old", "New"])
    assert f"no history on a branch {BRANCH}" in against_history(repo, 100, code=2)
    repo.write_history([(old, record({"a": 100}))])
    message = against_history(repo, 100, code=2)
    assert f"no baseline exists for commit {new[:12]}: the branch {BRANCH}" in message
    assert f"history:{old[:12]}, 1 commit earlier" in message
    against_history(repo, 100, old[:12])


@killed_or_not
@pytest.mark.parametrize("room", [0, 100, 400])
def test_a_write_that_stops_halfway_leaves_the_history_whole(repo, room, killed):
    repo.make_commits(["First"])
    repo.relspeed(*recording(1))
    tip = repo.git("rev-parse", BRANCH)
    stopped = repo.start(*recording(2), preexec_fn=room_for(room, killed))
    stopped.communicate(timeout=120)
    assert stopped.returncode != 0 and repo.git("rev-parse", BRANCH) == tip
    repo.git("fsck", "--strict")
    repo.relspeed(*recording(3, "--commit", "HEAD"))
    assert repo.history()["cases"][0]["values"] == [1, 3]
