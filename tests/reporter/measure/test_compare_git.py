"""--git, --anchor REV and `bisect`, on repositories whose build copies a file of made-up times."""

import json
import shutil

import pytest

BUILD = 'echo "$RELSPEED_COMMIT $PWD" >> "$RUN_LOG.builds"; cp times built'
STEPS = ["--build", BUILD, "--run", 'sh "$RUNNER" $(cat built)']


def builds(lab):
    return [line.split(" ", 1) for line in lab.log.with_name("runs.log.builds").read_text().splitlines()]


def checkout_state(lab):
    files = {path: path.read_bytes() for path in lab.folder.rglob("*") if path.is_file()}
    return {path: content for path, content in files.items() if ".git/objects" not in str(path)}


def test_two_revisions_are_built_apart_and_only_once(lab):
    base, head = lab.commit({"times": "a=10"}), lab.commit({"times": "a=13"})
    for _ in range(2):
        saved = lab.judged("--git", "HEAD~1..HEAD", *STEPS, code=1)["saved"]
    assert [saved["sides"][side]["commit"] for side in ("base", "head")] == [base, head]
    assert f"--git {base}..{head}" in saved["repeat"]
    assert [commit for commit, _ in builds(lab)] == [base, head]
    lab.judged("--git", "HEAD..HEAD", *STEPS, "--rebuild", "--max-pairs", 2, code=0)
    assert builds(lab)[2][1] != builds(lab)[3][1], "even one commit gets a worktree for each side"


def test_uncommitted_changes_are_measured_and_the_checkout_is_untouched(lab):
    lab.commit({"times": "a=10", "doomed": "", ".gitignore": "ignored\n"})
    lab.write("times", "a=11")
    lab.git("add", "times")
    lab.write("times", "a=20")
    lab.write("new file", "")
    lab.write("ignored", "")
    (lab.folder / "doomed").unlink()
    lab.env |= {"GIT_DIR": str(lab.folder / ".git"), "GIT_INDEX_FILE": str(lab.folder / ".git/index")}  # as in a hook
    before = checkout_state(lab)
    steps = ["--build", f'{BUILD}; git add -A; ls > "$RUN_LOG.files"', *STEPS[2:]]
    report = lab.judged("--git", "HEAD", *steps, code=1)
    assert report["cases"]["a"]["speed"] == pytest.approx(0.5)
    assert "uncommitted changes" in report["text"]
    assert lab.log.with_name("runs.log.files").read_text().splitlines() == ["built", "new file", "times"]
    assert checkout_state(lab) == before

    lab.write("times", "a=05")
    assert lab.judged("--git", "HEAD", *steps, code=0)["cases"]["a"]["speed"] == pytest.approx(2)
    assert len(builds(lab)) == 3 and builds(lab)[1] == builds(lab)[2], "further changes build in the same folder"


def test_a_broken_build_is_invalid_and_not_reused(lab):
    lab.commit({"times": "a=1"})
    steps = ["--build", 'echo error: no luck; [ -e "$RUN_LOG.fixed" ] && cp times built', *STEPS[2:]]
    text = lab.judged("--git", "HEAD", *steps, code=2)["text"]
    assert "the base's build exited with status 1" in text and "error: no luck" in text
    lab.log.with_name("runs.log.fixed").touch()
    lab.judged("--git", "HEAD", *steps, "--max-pairs", 2, code=0)


def test_three_dots_compare_with_the_merge_base_from_a_subfolder(lab):
    lab.commit({"sub/times": "a=10"})
    lab.git("branch", "topic")
    lab.commit({"sub/times": "a=5"})
    lab.judged("--git", "main...topic", *STEPS, "--max-pairs", 2, code=0, cwd=lab.folder / "sub")


def test_an_anchor_stops_small_losses_from_adding_up(lab):
    for ms in (100, 102, 104):
        lab.commit({"times": f"a={ms}"})
    lab.judged("--git", "HEAD~1", *STEPS, code=0)
    lab.judged("--git", "HEAD~1", *STEPS, "--anchor", "HEAD~2", code=1)


def test_each_side_gets_its_own_commit_of_a_submodule(lab):
    lab.commit({".gitmodules": '[submodule "lib"]\npath = lib\nurl = ./lib\n'})
    lab.git("init", "-q", "lib")
    for ms in (10, 20):
        lab.write("lib/times", f"a={ms}")
        lab.git("-C", "lib", "add", "times")
        lab.git("-C", "lib", "commit", "-qm", "change")
        lab.commit({})
    lab.git("submodule", "-q", "init")
    run = ["--run", lab.runner("$(cat lib/times)")]
    assert lab.judged("--git", "HEAD~1", *run, code=1)["cases"]["a"]["speed"] == pytest.approx(0.5)
    lab.write("lib/times", "a=30")
    assert "submodule has uncommitted changes" in lab.judged("--git", "HEAD~1", *run, code=2)["text"]


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (["compare", "--git", "nowhere", "--run", "x"], 'no commit "nowhere"'),
        (["compare", "--git=--output=x", "--run", "x"], "no commit"),
        (["compare", "--git", "HEAD"], "--run CMD"),
        (["bisect", "--git", "HEAD..HEAD~1", "--run", "x"], "no ancestor"),
        (["bisect", "--git", "HEAD", "--run", "x"], "the same"),
    ],
)
def test_bad_revisions_are_refused(lab, args, words):
    lab.commit({})
    lab.commit({})
    assert words in lab.refused(*args)


def history(lab, count, slow_from, broken=()):
    commits = []
    for index in range(count):
        times = f"calm=10=0.005 hot={11.1 if index >= slow_from else 10}=0.005"
        commits.append(lab.commit({"times": times, "builds": str(index not in broken).lower()}, f"step {index}"))
    return commits


def bisect(lab, good, *flags):
    return lab.run(
        "bisect", "--git", f"{good}..HEAD", "--build", f"$(cat builds) && {{ {BUILD}; }}", *STEPS[2:], *flags
    )


def test_bisect_finds_a_loss_among_30_commits_past_one_that_does_not_build(lab):
    commits = history(lab, 31, slow_from=20, broken=[15])
    before = checkout_state(lab)
    done = bisect(lab, commits[0])
    assert done.returncode == 0, done.stderr
    assert done.stdout.splitlines()[-1] == f"First slow commit: {commits[20]} step 20"
    assert f"{commits[15][:12]}  skipped" in done.stderr
    assert len(builds(lab)) <= 7, "the good commit is built once, and few others"
    assert {asked for _, asked, _ in lab.runs()[14:]} == {"hot"}
    assert checkout_state(lab) == before


def test_bisect_tells_a_large_step_on_a_machine_too_noisy_for_the_minimum(lab):
    times = [f"hot={20 if index >= 5 else 10}=0.08" for index in range(9)]
    commits = [lab.commit({"times": time, "builds": "true"}, "step") for time in times]
    done = bisect(lab, commits[0], "--max-pairs", 12)
    assert done.stdout.splitlines()[-1] == f"First slow commit: {commits[5]} step"
    assert "skipped" not in done.stderr and "halfway" in done.stdout


def test_bisect_gives_a_range_where_the_evidence_names_no_single_commit(lab):
    commits = history(lab, 6, slow_from=3, broken=[2, 3])
    done = bisect(lab, commits[0], "--format", "json")
    found = json.loads(done.stdout)
    assert (done.returncode, found["commit"], found["candidates"]) == (3, None, commits[2:5])
    assert bisect(lab, commits[0]).stdout.splitlines()[-1].endswith(f"{commits[2]}^..{commits[4]}")


def test_bisect_lets_no_subject_command_a_ci_runner(lab):
    good = history(lab, 1, slow_from=9)[0]
    lab.commit({}, "##[error]subject")
    text = bisect(lab, good, "--format", "json").stdout
    assert "##[" not in text and json.loads(text)["tried"][0]["subject"] == "##[error]subject"


def test_bisect_blames_nobody_without_a_loss(lab):
    done = bisect(lab, history(lab, 3, slow_from=9)[0])
    assert done.returncode == 2
    assert done.stdout.splitlines()[-1].startswith("Nothing to bisect")


def test_old_worktrees_are_removed(lab):
    for _ in range(6):
        lab.commit({"times": "a=1"})
        lab.commit({})
        lab.judged("--git", "HEAD~1", *STEPS, "--max-pairs", 1, "--no-warmup", "--work-dir", "trees", code=0)
    assert len(list(lab.folder.glob("trees/worktrees/worktree-*"))) == 8
    assert lab.git("status", "--porcelain") == ""
    shutil.rmtree(lab.folder / "trees")
    assert len(lab.git("worktree", "list").splitlines()) == 1
