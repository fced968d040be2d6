"""What the label speed-accepted covers, and the job that it starts."""

import json

import pytest
from bot import CONFIG, Project, actions_variables, config, git, pull_variables, relay_variables, relspeed

LABEL = "speed-accepted"
# Each line of `costs` is a case. One with a second number alternates between the two, and so stays undecided.
SUITE = """\
echo "$RELSPEED_SIDE ${RELSPEED_CASES:-all}" >> "$HOME/runs"
odd=$(($(grep -c "$RELSPEED_SIDE" "$HOME/runs") % 2))
while read -r name even other; do [ $odd = 1 ] && even=${other:-$even}; echo "$name,$even,ms"; done < costs
"""


@pytest.fixture
def suite(tmp_path):
    project = Project(tmp_path, {"run": "sh suite.sh", "max_pairs": 12, "no_profile": True})
    project.commit("main", {"suite.sh": SUITE, "costs": "a 100\nb 100\n"})
    git(project.path, "branch", "-f", "topic", "main")
    return project


@pytest.fixture
def again(ci, github, tmp_path):
    """The job of the head as it is; with an `action`, as the event of a label starts it."""

    def run(project, action=None, *flags):
        variables = pull_variables(github, tmp_path, github.head, github.head)
        event = json.loads(variables["GITHUB_EVENT_PATH"].read_text())
        event["pull_request"]["labels"] = [{"name": name} for name in github.labels()]
        variables["GITHUB_EVENT_PATH"].write_text(json.dumps(event | {"action": action}))
        return ci(project.checkout(github.head), *flags, **variables)

    return run


def runs(tmp_path):
    lines = (tmp_path / "runs").read_text().splitlines()
    (tmp_path / "runs").write_text("")
    return lines


def test_a_label_that_came_first_covers_nothing(push, again, suite, github):
    github.add_label(LABEL)
    assert push(suite, {"costs": "a 125\nb 100\n"}).returncode == 1
    assert again(suite).returncode == 1 and "add it again" in github.comments()[0][1]


@pytest.mark.parametrize(
    ("costs", "code"),
    [("a 126\nb 100\n", 0), ("a 110\nb 100\n", 0), ("a 135\nb 100\n", 1), ("a 125\nb 110\n", 1), ("a 125\n", 2)],
    ids=["the same", "smaller", "larger", "another case", "a case removed"],
)
def test_a_label_covers_later_pushes_only_as_far_as_the_loss_shown(push, suite, github, costs, code):
    push(suite, {"costs": "a 125\nb 100\n"})
    github.add_label(LABEL)
    assert push(suite, {"costs": costs}).returncode == code


def test_small_steps_do_not_stretch_what_was_accepted(push, suite, github):
    push(suite, {"costs": "a 125\nb 100\n"})
    github.add_label(LABEL)
    assert [push(suite, {"costs": f"a {ms}\nb 100\n"}).returncode for ms in (128, 131)] == [0, 1]


def test_a_comment_that_was_edited_in_a_browser_still_tells_what_was_shown(push, again, suite, github):
    push(suite, {"costs": "a 125\nb 100\n"})
    github.thread[0]["body"] = github.thread[0]["body"].replace("\n", "\r\n") + "\r\n"
    github.add_label(LABEL)
    assert again(suite).returncode == 0


def test_a_visitor_cannot_forge_what_was_shown(push, suite, github):
    push(suite, {"costs": "a 125\nb 100\n"})
    github.add_comment("visitor", github.comments()[0][1])
    del github.thread[0]
    github.add_label(LABEL)
    assert push(suite, {}).returncode == 1


def test_more_losses_than_the_comment_can_remember_one_by_one(push, again, suite, github):
    def costs(ms):
        return {"costs": "".join(f"case-{number} {ms + number % 9}\n" for number in range(500))}

    suite.commit("main", costs(100))
    git(suite.path, "branch", "-f", "topic", "main")
    push(suite, costs(150))
    github.add_label(LABEL)
    assert again(suite, "labeled").returncode == 0
    assert push(suite, costs(170)).returncode == 1


@pytest.mark.parametrize("action", ["labeled", None], ids=["started by the label", "retried by hand"])
def test_the_labels_job_measures_only_what_was_left_undecided(push, again, suite, github, tmp_path, action):
    assert "undecided" in push(suite, {"costs": "a 125\nb 90 110\n"}).stdout
    runs(tmp_path)
    github.add_label(LABEL)
    assert again(suite, action).returncode == 0 and github.merge()
    assert [line for line in runs(tmp_path) if "all" not in line].count("head b") >= 6
    assert again(suite, "labeled").returncode == 0 and not runs(tmp_path)
    github.remove_label(LABEL)
    assert again(suite, "unlabeled").returncode == 1 and not runs(tmp_path)
    again(suite)
    assert runs(tmp_path), "any other job measures afresh"


def test_a_later_post_does_not_let_undecided_cases_ride_on_the_label(push, again, suite, github, bin_dir, tmp_path):
    def post():
        variables = relay_variables(github, tmp_path, github.head, owner="acme")
        return relspeed(
            bin_dir, suite.checkout(git(suite.path, "rev-parse", "main")), "post", tmp_path / "result.json", **variables
        ).returncode

    push(suite, {"costs": "a 125\nb 90 110\n"}, "--no-post")
    assert post() == 1
    github.add_label(LABEL)
    assert post() == 1 and "left undecided" in github.comments()[0][1]
    again(suite, "labeled", "--no-post")
    assert post() == 0


# The files of the base and of the head.
NOT_COMPARABLE = {
    "added": ({"bench.in": None, "relspeed.json": None}, {"bench.in": "echo gemm,1,ms", "relspeed.json": config()}),
    "repaired": ({"bench.in": "exit 1"}, {"bench.in": "echo gemm,1,ms"}),
    "run otherwise": ({}, {"bench.in": None, "new": "echo gemm,1,ms", "relspeed.json": '{"run": "sh new"}'}),
}


@pytest.mark.parametrize("change", NOT_COMPARABLE)
def test_a_change_of_the_benchmark_passes_with_the_label_unless_it_is_broken(push, again, project, github, change):
    base, head = NOT_COMPARABLE[change]
    project.commit("main", base)
    git(project.path, "branch", "-f", "topic", "main")
    assert push(project, head).returncode == 2
    assert "not compared" in github.comments()[0][1] and LABEL in github.comments()[0][1]
    github.add_label(LABEL)
    assert again(project, "labeled").returncode == 0 and "not compared" in github.comments()[0][1]
    assert push(project, {"README": "Nobody has measured this."}).returncode == 2

    assert push(project, {name: "exit 3" for name in ("bench.in", "new") if head.get(name)}).returncode == 2
    github.remove_label(LABEL)
    github.add_label(LABEL)
    assert again(project, "labeled").returncode == 2 and "status 3" in github.comments()[0][1]


@pytest.mark.parametrize(
    "unusable", [{"cases": "none"}, {"timeout": "0.001s"}, {"thresholds": [{"cases": "*", "measure": "cpu"}]}]
)
def test_a_config_that_blocks_every_change_can_be_repaired(push, again, github, tmp_path, unusable):
    # A deadline is looked at ten times a second, so the run must last well beyond that.
    run = {"run": "sleep 1; " * ("timeout" in unusable) + "echo gemm,1,ms", "max_pairs": 2}
    project = Project(tmp_path, run | unusable)
    assert push(project, {"relspeed.json": json.dumps(run)}).returncode == 2
    github.add_label(LABEL)
    assert again(project, "labeled").returncode == 0 and "not compared" in github.comments()[0][1]


def checked(unit, value):
    case = {"name": "a", "unit": unit, "samples": [1], "check": {"name": "sum", "values": [value]}}
    return {"bench.in": f"echo '{json.dumps({'relspeed': 1, 'cases': [case]})}'"}


@pytest.mark.parametrize(
    ("base", "head", "code"),
    [
        (("ms", 1), ("img/s", 1), 0),
        (("ms", None), ("ms", 1), 0),
        (("ms", 1), ("ms", None), 2),
        (("ms", 1), ("ms", 2), 2),
    ],
    ids=["another unit", "a NaN repaired", "a NaN brought", "other values"],
)
def test_the_label_passes_a_new_unit_or_a_repair_but_no_wrong_output(push, again, project, github, base, head, code):
    project.commit("main", checked(*base))
    git(project.path, "branch", "-f", "topic", "main")
    assert push(project, checked(*head)).returncode == 2
    github.add_label(LABEL)
    assert again(project, "labeled").returncode == code


def test_an_edited_limit_does_not_excuse_a_head_that_crashes_now_and_then(push, project, github):
    crashes_once = '[ -e "$HOME/ran" ] || { touch "$HOME/ran"; exit 3; }; echo gemm,1,ms'
    assert push(project, {"bench.in": crashes_once, "relspeed.json": config(min_speed=0.9)}).returncode == 2
    assert LABEL not in github.comments()[0][1]


def test_names_that_the_head_maps_are_compared_but_need_the_label(push, again, suite, github):
    renamed = json.dumps({"run": "sh suite.sh", "renamed": {"c": "b"}})
    run = push(suite, {"costs": "a 100\nc 99\n", "relspeed.json": renamed})
    assert run.returncode == 2 and "1.01" in run.stdout and "renamed" in github.comments()[0][1]
    github.add_label(LABEL)
    assert again(suite, "labeled").returncode == 0
    assert push(suite, {"costs": "a 100\nc 125\n"}).returncode == 2, "a loss is not part of the renaming"


def test_a_fork_cannot_slip_its_names_past_the_job_that_posts(push, suite, github, bin_dir, tmp_path):
    github.source = "visitor:topic"
    run = push(suite, {"costs": "a 100\nc 99\n", "relspeed.json": '{"renamed": {"c": "b"}}'}, "--no-post")
    (tmp_path / "edited.json").write_text(json.dumps(json.loads(run.saved) | {"failures": []}))
    trusted, variables = suite.checkout(suite.start), relay_variables(github, tmp_path, github.head)
    assert relspeed(bin_dir, trusted, "post", tmp_path / "edited.json", **variables).returncode == 2
    github.add_label(LABEL)
    assert relspeed(bin_dir, trusted, "post", tmp_path / "result.json", **variables).returncode == 0


@pytest.mark.parametrize(
    ("label", "flags", "code"), [(LABEL, [], 0), ("docs", [], 1), (LABEL, ["--anchor", "HEAD~"], 1)]
)
def test_an_accepted_loss_fails_the_branch_only_against_its_anchor(ci, github, tmp_path, label, flags, code):
    project = Project(tmp_path, CONFIG)
    head = github.merged_as = project.commit("main", {"kernel.conf": "cost=125"})
    github.is_open = False
    github.add_label(label)
    variables = actions_variables(github, tmp_path, "push", {"before": project.start}, head)
    flags = [project.start if word == "HEAD~" else word for word in flags]
    assert ci(project.checkout(head), *flags, **variables).returncode == code
