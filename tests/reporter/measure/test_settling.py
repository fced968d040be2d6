"""A small loss against a baseline, settled in live pairs against the baseline's commit."""

import pytest

# $DAY stands for how slow the machine is today.
RUN = 'echo "step,$(($(cat work) * ${DAY:-100})),us"'


@pytest.fixture
def recorded(lab):
    lab.commit({"work": "100", ".gitignore": "*.json\nignored\n"})
    assert lab.run("record", "--run", RUN, "--runs", 3, "--output", "b.json", "--history").returncode == 0
    return lab


def against(lab, base="b.json", run=RUN, flags=(), *, code):
    report = lab.judged("--base", base, "--head", run, *flags, code=code)
    return report["cases"]["step"]["vs_base"]["method"], " ".join(report["notes"])


@pytest.mark.parametrize("base", ["b.json", "history:HEAD~"])
def test_live_pairs_tell_a_slow_day_from_a_loss(recorded, base):
    recorded.commit({"README": "words"})
    recorded.env["DAY"] = "106"
    method, notes = against(recorded, base, code=0)
    assert method == "paired" and "measured again in live pairs" in notes
    recorded.env["DAY"] = "100"
    recorded.write("work", "106")
    assert against(recorded, base, code=1)[0] == "paired"


def test_an_anchor_is_settled_too(recorded):
    recorded.commit({"work": "106"})
    report = recorded.judged("--git", "HEAD", "--run", RUN, "--anchor", "b.json", code=1)
    assert report["cases"]["step"]["vs_anchor"]["method"] == "paired"


def test_a_slack_of_the_users_own_needs_no_settling(recorded):
    recorded.write("work", "106")
    assert against(recorded, flags=("--unpaired-slack", 0.07), code=0)[0] == "unpaired"


def test_nothing_is_settled_across_another_environment_or_command(recorded):
    assert "another command" in against(recorded, run="DAY=106; " + RUN, code=3)[1]
    recorded.env |= {"DAY": "106", "NCCL_ALGO": "Tree"}
    assert "NCCL_ALGO has changed" in against(recorded, code=3)[1]


@pytest.mark.parametrize(
    ("change", "run", "words"),
    [
        ({"work": "101"}, RUN, "not recorded at a commit"),
        ({"ignored": ""}, "cat ignored && " + RUN, "base's warm-up run exited"),
        ({}, "../outside", "not built from the commit"),
    ],
)
def test_a_baseline_that_its_commit_cannot_reproduce_blocks(recorded, change, run, words):
    recorded.write("../outside", "#!/bin/sh\n" + RUN).chmod(0o755)
    for name, content in change.items():
        recorded.write(name, content)
    assert recorded.run("record", "--run", run, "--runs", 3, "--output", "b.json").returncode == 0
    recorded.env["DAY"] = "106"
    assert words in against(recorded, run=run, code=3)[1]
