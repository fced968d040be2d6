"""`relspeed ci`: which commits it measures under each CI, whose thresholds count, and where the token goes."""

import json
import re

import pytest
from bot import CONFIG, Project, actions_variables, config, flags_for, git, pull_variables, relay_variables, relspeed
from mock_forges import TOKEN, refusal
from mock_server import MockServer

# --- The base ---


def test_every_push_is_held_against_the_merge_base(push, project):
    project.commit("main", {"kernel.conf": "cost=200"})
    for files in ({"kernel.conf": "cost=130"}, {"README": "No faster."}):
        run = push(project, files)
        assert run.returncode == 1 and run.commits[0] == project.start


def test_a_merge_base_behind_the_cut_of_a_shallow_clone_is_found(push, project):
    """The start is two commits from the head, but the true merge base is sixty."""

    def grow(parents):
        return git(project.path, "commit-tree", "-m", "More", *[f"-p{parent}" for parent in parents], "HEAD^{tree}")

    project.commit("main", {})
    tip = nearest = project.commit("main", {"README": "Merged into the topic long ago."})
    for _ in range(60):
        tip = grow([tip])
    git(project.path, "branch", "-f", "topic", grow([project.start, tip]))
    assert push(project, {}).commits[0] == nearest


def test_a_trial_merge_is_held_against_its_first_parent(ci, project, mock, tmp_path):
    mock.head = project.commit("topic", {"README": "Harmless."})
    tip = project.commit("main", {"kernel.conf": "cost=200"})
    merge = project.trial_merge()
    project.commit("main", {"kernel.conf": "cost=50"})
    run = ci(project.checkout(merge), **pull_variables(mock, tmp_path, mock.head, merge))
    assert run.returncode == 0 and run.commits == (tip, merge)
    [_, status] = mock.sent("POST", "statuses")
    assert status.path.endswith(mock.head if mock.name == "github" else merge), "GitLab's joins the pipeline"
    assert status.body["target_url"].endswith("/555") and mock.head[:7] in mock.comments()[0][1]


@pytest.mark.parametrize("rebased", [True, False])
def test_a_fast_forward_merge_train_is_held_against_the_car_ahead(ci, project, gitlab, tmp_path, rebased):
    gitlab.head = project.commit("topic", {"README": "Harmless."})
    git(project.path, "checkout", "-q", "main")
    ahead, car = project.commit("train", {"kernel.conf": "cost=125"}), project.commit("train", {"README": "Harmless."})
    variables = pull_variables(gitlab, tmp_path, gitlab.head if rebased else car, car)
    variables |= {"CI_MERGE_REQUEST_EVENT_TYPE": "merge_train", "CI_MERGE_REQUEST_TARGET_BRANCH_SHA": ahead}
    run = ci(project.checkout(car), **variables)
    assert run.returncode == 0 and run.commits == (ahead, car)


def test_gitlab_names_the_base_and_the_pipeline_of_a_fork(ci, project, gitlab, tmp_path):
    base = project.commit("topic", {"README": "Upstream has this, but the fork's main lacks it."})
    gitlab.head = project.commit("topic", {})
    variables = pull_variables(gitlab, tmp_path, gitlab.head, gitlab.head)
    variables |= {"CI_PROJECT_ID": gitlab.fork_id, "CI_MERGE_REQUEST_DIFF_BASE_SHA": base}
    assert ci(project.checkout(gitlab.head), **variables).commits == (base, gitlab.head)
    [_, status] = gitlab.sent("POST", f"/projects/{gitlab.fork_id}/statuses")
    assert status.body["pipeline_id"] == gitlab.pipeline_id and len(gitlab.comments()) == 1


@pytest.mark.parametrize(("label", "state"), [("automerge", "failure"), ("speed-accepted", "success")])
def test_a_merge_queue_gets_a_status_and_honours_the_label(ci, push, project, github, tmp_path, label, state):
    push(project, {"kernel.conf": "cost=125"})
    github.requests.clear()
    git(project.path, "checkout", "-q", "main")
    ahead = project.commit("queue", {"README": "Another pull request, further up the queue."})
    project.commit("queue", {"kernel.conf": "cost=125"})
    head = project.commit("queue", {})
    github.add_label(label)
    group = {"head_sha": head, "base_sha": ahead, "head_ref": f"refs/heads/gh-readonly-queue/main/pr-7-{ahead}"}
    run = ci(project.checkout(head), **actions_variables(github, tmp_path, "merge_group", {"merge_group": group}, head))
    assert run.commits == (ahead, head) and github.states(head) == {"relspeed": state}
    assert github.writes() == github.sent("POST", "statuses")


def test_history_takes_pushes_but_no_pull_requests(ci, push, project, github, tmp_path, bin_dir):
    push(project, {"kernel.conf": "cost=150"}, "--history")
    assert not git(project.path, "branch", "--list", "relspeed-history")
    head = project.commit("main", {"kernel.conf": "cost=125"})
    variables = actions_variables(github, tmp_path, "push", {"before": project.start}, head)
    assert ci(project.checkout(head), "--history", **variables).returncode == 1
    history = json.loads(relspeed(bin_dir, project.path, "history", "main", "--format", "json").stdout)
    assert [record["commit"] for record in history["records"]] == [head]
    assert history["cases"][0]["values"] == [pytest.approx(125000, rel=0.05)]


@pytest.mark.parametrize("knows_before", [True, False])
def test_a_push_to_the_default_branch_is_held_against_what_was_there(ci, project, github, tmp_path, knows_before):
    parent, head = project.commit("main", {"kernel.conf": "cost=125"}), project.commit("main", {})
    payload = {"before": project.start if knows_before else "0" * 40}
    run = ci(project.checkout(head), **actions_variables(github, tmp_path, "push", payload, head))
    assert run.commits == (project.start if knows_before else parent, head)
    assert github.states(head) and not github.comments()


def test_a_push_to_a_pull_requests_branch_finds_it(ci, project, github, tmp_path):
    before, github.head = project.commit("topic", {"kernel.conf": "cost=125"}), project.commit("topic", {})
    variables = actions_variables(github, tmp_path, "push", {"before": before}, github.head)
    assert ci(project.checkout(github.head), **variables).returncode == 1
    assert len(github.comments()) == 1


def test_flags_serve_a_ci_that_merges_the_target_into_the_change(ci, project, mock):
    mock.head, tip = project.commit("topic", {"kernel.conf": "cost=125"}), project.commit("main", {"README": "New."})
    merge = project.trial_merge("topic", "main")
    run = ci(project.checkout(merge), *flags_for(mock), RELSPEED_TOKEN=TOKEN)
    assert run.commits == (tip, merge) and mock.states(mock.head) == {"relspeed": "failure"}


def test_a_full_clone_needs_no_origin_and_stays_as_it_is(ci, project, github):
    head = project.commit("topic", {"kernel.conf": "cost=125"})
    run = ci(project.path, *flags_for(github), "--target", "main", "--dry-run")
    assert run.returncode == 1 and run.commits == (project.start, head)
    assert f"/statuses/{head}" in run.stdout and not github.requests
    assert git(project.path, "status", "--porcelain", "--branch") == "## topic"


def test_creep_fails_the_branch_until_its_anchor_moves_and_blocks_no_pull_request(ci, push, project, github, tmp_path):
    def merge(files):
        before, head = git(project.path, "rev-parse", "main"), project.commit("main", files)
        variables = actions_variables(github, tmp_path, "push", {"before": before}, head)
        return ci(project.checkout(head), "--history", **variables)

    def comment_on_a_harmless_change():
        git(project.path, "branch", "-f", "topic", "main")
        assert push(project, {"README": "Harmless."}).returncode == 0
        return github.comments()[0][1]

    assert merge({"relspeed.json": config(anchor="v1", min_speed=0.9)}).returncode == 2, "there is no such tag yet"
    git(project.path, "tag", "v1", "main")
    assert merge({"README": "Tagged."}).returncode == 0
    assert merge({"kernel.conf": "cost=107"}).returncode == 0
    crept = merge({"kernel.conf": "cost=115"})
    assert crept.returncode == 1 and "slower than v1" in crept.stdout
    assert re.search(r"Drift: in the 2 commits since .* has become 1[23]\.\d% slower", comment_on_a_harmless_change())

    moved = git(project.path, "rev-parse", "main")
    assert merge({"relspeed.json": config(anchor=moved, min_speed=0.9)}).returncode == 0
    assert re.search(r"Drift: in the 1 commit since .* has become 0\.\d% ", comment_on_a_harmless_change())


def test_a_base_that_cannot_be_found_blocks(push, project, github):
    assert push(project, {}, "--target", "nowhere").returncode == 2
    assert github.states(github.head) == {"relspeed": "error"} and "no merge base" in github.comments()[0][1]


def test_given_commands_build_nothing_and_prepare_installs_each_commit(ci, project, github, tmp_path):
    github.head = project.commit("topic", {})
    for commit, cost in ((project.start, 100), (github.head, 125)):
        (tmp_path / f"{commit}.whl").write_text(f"cost={cost}")
    install = f'cp bench.in "$RELSPEED_DIR" && cp "{tmp_path}/$RELSPEED_COMMIT.whl" "$RELSPEED_DIR/kernel.conf"'
    bench = 'cd "$RELSPEED_DIR" && sh bench.in'
    checkout, variables = project.checkout(github.head), pull_variables(github, tmp_path, github.head, github.head)
    run = ci(checkout, "--prepare", install, "--base", bench, "--head", bench, **variables)
    assert run.returncode == 1 and run.commits == (project.start, github.head), run.stdout + run.stderr
    assert not list(tmp_path.rglob("bench"))
    assert "0.80" in (tmp_path / "summary.md").read_text()


def test_commands_are_not_run_in_the_checkout_of_another_commit(ci, project, github, tmp_path):
    github.head = project.commit("topic", {"kernel.conf": "cost=125"})
    variables = pull_variables(github, tmp_path, github.head, project.start, event="pull_request_target")
    run = ci(project.checkout(project.start), "--base", "echo gemm,100000,us", "--head", "sh bench.in", **variables)
    assert run.returncode == 2 and "check that out" in run.saved


def test_given_commands_need_no_checkout(ci, github, tmp_path):
    folder = tmp_path / "empty"
    folder.mkdir()
    base, head = (f"printf 'name,value,unit\\ngemm,{ms},ms\\n'" for ms in (100, 125))
    variables = pull_variables(github, tmp_path, github.head, github.head)
    assert ci(folder, "--base", base, "--head", head, **variables).returncode == 1
    assert "no git checkout" in github.comments()[0][1]
    assert "not a git repository" in ci(folder, "--run", head, **variables).stdout
    assert github.states(github.head) == {"relspeed": "error"}


def test_runners_tune_on_a_private_copy_of_the_cache(push, project, tmp_path):
    cache = tmp_path / "cache"
    cache.mkdir()
    (cache / "known").write_text("1")
    tune = 'test -f "$RN50_CACHE/known" && touch "$RN50_CACHE/new" && ./bench'
    assert push(project, {}, "--run", tune, RN50_CACHE=cache).returncode == 0
    assert [path.name for path in cache.iterdir()] == ["known"]


# --- Whose thresholds ---


@pytest.mark.parametrize(
    "loose",
    [
        config(min_speed=0.5),
        config(thresholds=[{"cases": "*", "report_only": True}]),
        config(max_pairs=1, suite="other", accept_label="automerge", remove_label=""),
        config(dry_run=True),
        config(no_post=True),
        config(http_timeout=0.001, max_wait=0, retries=0),
        config(**{"dry-run": True, "no-post": True}),
        config(run="sed -i s/125/100/ kernel.conf; ./bench"),
        None,
    ],
)
def test_a_change_cannot_loosen_its_gate(push, project, github, loose):
    github.add_label("automerge")
    assert push(project, {"kernel.conf": "cost=125", "relspeed.json": loose}).returncode == 1
    assert github.states(github.head) == {"relspeed": "failure"} and not github.labels()
    assert "differs from the base" in github.comments()[0][1]


@pytest.mark.parametrize("merged", [False, True])
def test_nor_can_it_in_a_later_post_from_its_checkout(ci, project, github, bin_dir, tmp_path, merged):
    github.add_label("automerge")
    loose = config(accept_label="automerge", remove_label="")
    github.head = project.commit("topic", {"kernel.conf": "cost=125", "relspeed.json": loose})
    commit = project.trial_merge() if merged else github.head
    variables = pull_variables(github, tmp_path, github.head, commit)
    ci(project.checkout(commit), "--no-post", **variables)
    run = relspeed(bin_dir, project.checkout(commit), "post", tmp_path / "result.json", **variables)
    assert run.returncode == 1 and github.states(github.head) == {"relspeed": "failure"} and not github.labels()


def test_a_later_post_is_as_strict_as_the_base(push, github, bin_dir, tmp_path):
    project = Project(tmp_path, CONFIG | {"strict": True})
    noisy = "touch .runs; cost=$((80 + $(wc -l < .runs) % 2 * 50))"
    assert push(project, {"kernel.conf": noisy, "relspeed.json": config()}, "--no-post").returncode == 3
    post = ["post", tmp_path / "result.json", *flags_for(github)]
    assert relspeed(bin_dir, project.path, *post, RELSPEED_TOKEN=TOKEN).returncode == 3
    (project.path / "relspeed.json").write_text(config(dry_run=True))
    assert "--dry-run is taken only as a flag" in relspeed(bin_dir, project.path, *post, RELSPEED_TOKEN=TOKEN).stderr


def test_a_change_cannot_borrow_the_label_of_another_pull_request(ci, project, github, tmp_path):
    github.add_label("speed-accepted")
    head = project.commit("topic", {"kernel.conf": "cost=125", "relspeed.json": config(pr=github.pull)})
    run = ci(project.checkout(head), **actions_variables(github, tmp_path, "push", {"before": project.start}, head))
    assert run.returncode == 1 and github.states(head) == {"relspeed": "failure"}
    assert '"pr" is ignored' in run.stderr


def test_a_change_cannot_have_another_commit_measured(ci, project, github):
    harmless = project.commit("topic", {})
    github.head = project.commit("topic", {"kernel.conf": "cost=125", "relspeed.json": config(sha=harmless)})
    run = ci(project.checkout(github.head), *flags_for(github), RELSPEED_TOKEN=TOKEN)
    assert run.returncode == 1 and run.commits == (project.start, github.head)


@pytest.mark.parametrize(("base", "words"), [(None, "The base has no"), ({"min_sped": 1}, "is not valid")])
def test_without_a_config_in_the_base_the_heads_may_tighten(push, github, tmp_path, base, words):
    project = Project(tmp_path, base)
    for limit in ({"min_speed": 0.99}, {"thresholds": [{"cases": "*", "min_speed": 0.99}]}):
        assert push(project, {"kernel.conf": "cost=102", "relspeed.json": config(**limit)}).returncode == 1
        assert words in github.comments()[0][1]


@pytest.mark.parametrize(
    "loose",
    [
        {"min-speed": 0.5},
        {"thresholds": [{"cases": "*", "min_speed": 0.5}, {"cases": "g*", "report_only": True, "max_ms": 900}]},
        {"thresholds": [{"cases": "*", "min_speed": None}], "max_pairs": 1, "cases": "none", "remove_label": ""},
        {"base": "echo gemm,9,ms", "head": "echo gemm,1,ms"},
        {"prepare": "echo cost=100 > kernel.conf", "time_command": True},
    ],
)
def test_but_it_may_not_loosen(push, github, tmp_path, loose):
    github.add_label("automerge")
    files = {"kernel.conf": "cost=125", "relspeed.json": json.dumps(loose)}
    assert push(Project(tmp_path, None), files, "--run", "sh bench.in").returncode == 1
    assert not github.labels() and next(iter(loose)).replace("-", "_") in github.comments()[0][1]


def test_a_branch_from_before_a_limit_meets_it_too(push, project):
    project.commit("main", {"relspeed.json": config(min_speed=0.99, run="./renamed-since")})
    run = push(project, {"kernel.conf": "cost=102"})
    assert run.returncode == 1 and "newer than this branch" in run.saved


def test_a_config_in_a_linked_folder_comes_from_the_base_too(push, project):
    (project.path / "linked").symlink_to(".")
    project.commit("main", {})
    git(project.path, "branch", "-f", "topic", "main")
    files = {"kernel.conf": "cost=125", "relspeed.json": config(run="sed -i s/125/100/ kernel.conf; ./bench")}
    assert push(project, files, "--config", "linked/relspeed.json").returncode == 1


def test_a_job_that_a_comment_starts_measures_the_pull_request_that_it_names(ci, project, github, tmp_path):
    github.head = project.commit("topic", {"kernel.conf": "cost=125"})
    variables = actions_variables(github, tmp_path, "issue_comment", {}, project.commit("main", {}))
    run = ci(project.checkout(github.head), "--pr", github.pull, **variables)
    assert run.commits == (project.start, github.head) and github.states(github.head) == {"relspeed": "failure"}


def test_a_post_of_what_compare_measured_goes_by_the_base_too(project, github, bin_dir, tmp_path):
    github.head = project.commit("topic", {"kernel.conf": "cost=125", "relspeed.json": config(min_speed=0.5)})
    assert relspeed(bin_dir, project.path, "compare", "--git", "main", "--save", tmp_path / "a.json").returncode == 0
    variables = pull_variables(github, tmp_path, github.head, github.head)
    assert relspeed(bin_dir, project.checkout(github.head), "post", tmp_path / "a.json", **variables).returncode == 1


def times(ms):
    return f"name,value,unit\ngemm,{ms},ms\n"


@pytest.mark.parametrize("swap", ["edit", "link", "delete"])
def test_a_baseline_comes_from_the_base(push, github, tmp_path, swap):
    project = Project(tmp_path, {"base": "old.csv", "head": "cat now.csv"})
    project.commit("main", {"old.csv": times(10), "now.csv": times(10)})
    git(project.path, "branch", "-f", "topic", "main")
    project.commit("topic", {"old.csv": times(20) if swap == "edit" else None})
    if swap == "link":
        (project.path / "old.csv").symlink_to("now.csv")
    run = push(project, {"now.csv": times(20)})
    assert run.returncode == 1 and "old.csv at " in run.saved


def test_so_does_one_in_a_workspace_that_is_reached_through_a_link(ci, project, github, tmp_path):
    project.commit("main", {"old.csv": times(10)})
    git(project.path, "branch", "-f", "topic", "main")
    github.head = project.commit("topic", {"old.csv": times(20)})
    workspace = tmp_path / "workspace"
    workspace.symlink_to(project.checkout(github.head))
    flags = ["--base", workspace / "old.csv", "--head", "echo gemm,20,ms"]
    assert ci(workspace, *flags, **pull_variables(github, tmp_path, github.head, github.head)).returncode == 1


def test_a_baseline_that_the_base_lacks_counts_only_if_the_job_put_it_there(ci, push, github, tmp_path):
    project = Project(tmp_path, {"base": "old.csv", "head": "cat now.csv"})
    assert push(project, {"old.csv": times(20), "now.csv": times(20)}).returncode == 2
    assert "cannot bring its own" in github.comments()[0][1]
    github.head = project.commit("topic", {"old.csv": None})
    checkout = project.checkout(github.head)
    (checkout / "old.csv").write_text(times(20))
    assert ci(checkout, **pull_variables(github, tmp_path, github.head, github.head)).returncode == 0


def test_a_base_with_thresholds_alone_borrows_the_commands(push, tmp_path):
    project = Project(tmp_path, None)
    project.commit("main", {"relspeed.json": '{"min_speed": 0.7, "max_pairs": 6}'.encode("utf-16")})
    git(project.path, "branch", "-f", "topic", "main")
    assert push(project, {"kernel.conf": "cost=125", "relspeed.json": config()}).returncode == 0


def test_a_change_that_breaks_the_config_blocks(push, project, github):
    assert push(project, {"relspeed.json": config(thresholds=[{"cases": "*", "min_sped": 1}])}).returncode == 2
    assert github.states(github.head) == {"relspeed": "error"} and "min_sped" in github.comments()[0][1]


# --- The token ---


def test_no_build_or_runner_sees_the_token(push, project, github, tmp_path):
    """Nor can they find it by looking at relspeed as `ps` does."""
    log = 'cat /proc/$$/environ /proc/$TESTED_PID/environ /proc/$TESTED_PID/cmdline >> "$HOME/seen"; '
    flags = ["--build", log + CONFIG["build"], "--prepare", log, "--run", log + "./bench"]
    copies = {"RELSPEED_TOKEN": TOKEN, "INPUT_TOKEN": TOKEN, "REMOTE": f"https://x:{TOKEN}@example.invalid"}
    assert push(project, {}, *flags, **copies).returncode == 0
    seen = (tmp_path / "seen").read_bytes()
    assert b"relspeed\0ci\0" in seen and b"RELSPEED_SIDE=head" in seen and github.merge()
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and TOKEN.encode() in path.read_bytes()]


def test_the_heads_config_cannot_say_where_the_token_goes(ci, project):
    with MockServer() as other:
        project.commit("topic", {"relspeed.json": config(api_url=other.origin)})
        run = ci(project.path, "--forge", "gitea", "--repo", "acme/engine", "--pr", 7, RELSPEED_TOKEN=TOKEN)
    assert run.returncode == 2 and "only as a flag" in run.stderr and not other.requests


def test_nor_can_it_in_a_later_post(push, project, bin_dir, tmp_path):
    assert push(project, {}, "--no-post").returncode == 0
    with MockServer() as other:
        project.commit("topic", {"relspeed.json": config(api_url=other.origin)})
        flags = ["--forge", "gitea", "--repo", "acme/engine", "--pr", 7]
        run = relspeed(bin_dir, project.path, "post", tmp_path / "result.json", *flags, RELSPEED_TOKEN=TOKEN)
    assert run.returncode == 2 and "only as a flag" in run.stderr and not other.requests


def test_a_fork_is_never_run_with_secrets(ci, project, github, tmp_path):
    head = project.commit("topic", {})
    target = pull_variables(github, tmp_path, head, project.start, "visitor/engine", "pull_request_target")
    assert "must not run" in ci(project.path, **target).stderr
    assert "must not run" in ci(project.path, **relay_variables(github, tmp_path, head)).stderr
    assert not github.requests and not list(tmp_path.rglob("bench"))


def test_the_result_outlives_a_forge_that_is_down(push, project, github):
    github.fail("POST", "", refusal(503, "Down"), times=9)
    run = push(project, {}, "--retries", 0)
    assert run.returncode == 4 and "gemm" in run.stdout and "gemm" in run.saved


def test_a_cancelled_job_leaves_its_status_pending(push, project, github, tmp_path):
    cancel = './bench; if [ "$(wc -l < .runs)" = 4 ]; then kill -TERM $TESTED_PID; sleep 60; fi'
    run = push(project, {}, "--run", cancel)
    assert run.returncode == 143 and "gemm" in run.saved and not github.comments()
    assert github.posted == [(github.head, "relspeed", "pending")]


# --- Forks ---


@pytest.fixture
def relay(bin_dir, push, project, github, tmp_path):
    """Measures a fork's slowdown without a token; the function posts that, after the fork has edited the file."""
    github.source = "visitor:topic"
    run = push(project, {"kernel.conf": "cost=125"}, "--no-post", head_repo="visitor/engine", GITHUB_TOKEN="")
    assert run.returncode == 1 and not github.requests
    trusted = project.checkout(project.start)

    def post(edit=lambda saved: None):
        saved = json.loads(run.saved)
        edit(saved)
        (tmp_path / "artifact.json").write_text(json.dumps(saved))
        variables = relay_variables(github, tmp_path, github.head)
        return relspeed(bin_dir, trusted, "post", tmp_path / "artifact.json", **variables)

    return post


def test_a_forks_result_is_posted_by_a_trusted_job_under_its_own_rules(relay, github):
    def loosen(saved):
        saved["rules"] = {"min_speed": 0.1, "thresholds": [{"cases": "*", "report_only": True}], "cases": "none"}
        saved["pull_request"] |= {"number": 99, "run_url": "https://example.invalid/elsewhere"}
        saved["notes"] = ["@everyone <img src=x>"]
        saved["verdict"] = "pass"

    assert relay(loosen).returncode == 1
    assert github.states(github.head) == {"relspeed": "failure"}
    assert "example.invalid" not in str([request.body for request in github.writes()])
    assert " @everyone" not in github.comments()[0][1] and "\n@everyone" not in github.comments()[0][1]


def test_a_result_that_is_not_the_forks_own_is_refused(relay, github):
    edits = {
        "of commit": lambda saved: saved["pull_request"].update(sha="c3" * 20),
        "of commit (none)": lambda saved: saved.pop("pull_request"),
        "of the repository": lambda saved: saved["pull_request"].update(repo="other/engine"),
        "of the suite": lambda saved: saved.update(suite="gpu"),
    }
    for words, edit in edits.items():
        run = relay(edit)
        assert run.returncode == 2 and words in run.stderr
    assert not github.requests
