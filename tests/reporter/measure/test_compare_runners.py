"""What a runner is given, and what becomes of one that breaks, hangs or is interrupted."""

import contextlib
import json
import os
import pty
import signal
from pathlib import Path

import pytest

# From its fifth run on it hangs, beside a daemon in a session of its own. Both note their pids.
HANGS = (
    '[ "$(wc -l < "$RUN_LOG")" -ge 4 ] && '
    "{ setsid sh -c 'echo $$ >> pids; exec sleep 600' & echo $$ >> pids; "
    "echo stuck here >&2; echo so far; sleep 600; }; "
)
CI_SIGNS = {"CI", "GITHUB_ACTIONS", "GITLAB_CI", "JENKINS_URL", "TEAMCITY_VERSION", "TF_BUILD"}


def pids(lab):
    return lab.read("pids").split() if (lab.folder / "pids").exists() else []


def alive(lab):
    return [pid for pid in pids(lab) if Path("/proc", pid).exists()]


def start_hanging(lab):
    side = HANGS + lab.runner("a=1")
    process = lab.start("compare", "--base", side, "--head", side, "--no-warmup", "--save", "kept.json")
    lab.wait_until(lambda: len(pids(lab)) == 2)
    return process


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_keeps_what_was_measured_and_leaves_no_child(lab, number):
    process = start_hanging(lab)
    process.send_signal(number)
    stdout, _ = process.communicate(timeout=60)
    assert process.returncode == 128 + number
    assert "interrupted" in stdout
    assert len(json.loads(lab.read("kept.json"))["pairs"]) == 2
    assert not alive(lab)


def test_no_child_outlives_a_sigkill_and_the_next_job_clears_its_folder(lab):
    process = start_hanging(lab)
    [folder] = lab.scratch.iterdir()
    lab.compare("a=1", "a=1", code=0)
    assert folder.exists(), "the folder of a job that still runs is left alone"
    process.kill()
    process.communicate()
    lab.wait_until(lambda: not alive(lab))
    (lab.scratch / "relspeed-theirs").mkdir()
    lab.compare("a=1", "a=1", code=0)
    assert not folder.exists()
    (lab.scratch / "relspeed-theirs").rmdir()


def test_a_hang_is_invalid_and_keeps_what_was_measured(lab):
    side = HANGS + lab.runner("a=1")
    report = lab.judged("--base", side, "--head", side, "--no-warmup", "--timeout", 4, code=2)
    assert "--timeout" in report["text"] and "stuck here" in report["text"] and "so far\\n" in report["text"]
    assert report["cases"]["a"]["pairs"] == 2
    assert len(pids(lab)) == 2 and not alive(lab)


@pytest.mark.parametrize(
    ("head", "words"),
    [
        (
            'sh "$RUNNER" a=1; echo out of memory >&2; exit 1',
            ["head's warm-up run exited with status 1", "out of memory"],
        ),
        ("seq 1000; echo no module named kern; seq 50 >&2; exit 2", ["no module named kern", "[stderr]", "50"]),
        ("""FIELDS='"failed_repetition": "bad address"' sh "$RUNNER" a=1""", ["repetitions", "bad address"]),
        ("kill -SEGV $$", ["signal 11"]),
        ("(echo a,1,ms; exit 7) | tee log", ["status 7"]),
        ("(echo a,1,ms; exit 7) 2>&1 |tee", ["status 7"]),
        ("no-such-program", ["status 127", "no-such-program"]),
        ("echo hello", ["no usable result", "--time-command"]),
        ("""echo '{"relspeed": 99, "cases": []}'""", ["99"]),
        ("""FIELDS='"error": "no kernel"' sh "$RUNNER" a=1""", ["no kernel"]),
    ],
)
def test_a_broken_runner_is_invalid_with_its_cause(lab, head, words):
    text = lab.judged("--base", lab.runner("a=1"), "--head", head, code=2)["text"]
    assert [word for word in words if word not in text] == []


@pytest.mark.parametrize("side", ["yes a,1,ms | head -n 1", "echo 'a,1,ms\\nb,2,ms' | tee log"])
def test_a_pipeline_that_works_in_sh_is_measured(lab, side):
    assert lab.judged("--base", side, "--head", side, code=0)["cases"]["a"]["speed"] == 1


def test_the_output_file_wins_over_stdout_and_is_never_stale(lab):
    base = lab.runner('a=20 > "$RELSPEED_OUTPUT"; ') + lab.runner("a=1")
    assert lab.judged("--base", base, "--head", lab.runner("a=10"), code=0)["cases"]["a"]["speed"] == pytest.approx(2)


@pytest.mark.parametrize(
    ("printed", "cases", "code"),
    [("b,{},ms", "ab", 1), ("a,1,ms\\nb,{},ms", "a", 0), ("b,{},files", "a", 0), ("b,{},ms,?\\n{{", "a", 0)],
    ids=["another program's", "a repetition", "no speed", "a log"],
)
def test_a_result_that_is_printed_beside_the_output_file_counts(lab, printed, cases, code):
    base, head = (f"printf '{printed.format(ms)}\\n'; echo a,1,ms > $RELSPEED_OUTPUT" for ms in (1, 3))
    assert sorted(lab.judged("--base", base, "--head", head, code=code)["cases"]) == list(cases)


@pytest.mark.parametrize(
    ("second", "code"),
    [
        ("echo b,1,ms > $O", 2),
        ("echo b,1,ms > $O.new; mv $O.new $O", 2),
        ("rm $O; echo b,1,ms >> $O", 2),
        ("echo b,1,ms >> $O", 0),
        ("printf 'b,1,ms\\na,2,ms\\n' > $O", 0),
    ],
)
@pytest.mark.parametrize("pause", ["sleep 0.03", ":"], ids=["later", "at once"])
def test_the_output_file_may_be_rewritten_only_with_all_its_cases(lab, second, code, pause):
    side = f"O=$RELSPEED_OUTPUT; echo a,1,ms > $O; {pause}; {second}"
    assert ("lost the case" in lab.judged("--base", side, "--head", side, code=code)["text"]) == bool(code)


def test_a_rewrite_that_nobody_watched_is_found_in_one_more_run(lab):
    """The runner holds relspeed still while it writes."""
    writes = 'echo a,1,ms > "$RELSPEED_OUTPUT"; echo b,1,ms > "$RELSPEED_OUTPUT"'
    still = 'while grep -L "^State:.T" /proc/$us/task/*/status | grep -q .; do :; done'
    side = f"us=$(cut -d' ' -f4 /proc/$PPID/stat); kill -STOP $us; {still}; {writes}; kill -CONT $us; echo >> runs"
    done = lab.run("record", "--run", side, "--runs", 1, "--no-warmup", "--output", "b.json")
    assert done.returncode == 2 and 'lost the case "a"' in done.stderr
    assert lab.read("runs") == "\n\n"


def test_lc_all_keeps_all_but_the_decimal_comma(lab):
    lab.env |= {"LC_ALL": "de_DE.UTF-8", "LC_TIME": "fr_FR.UTF-8"}
    side = "env | grep -E '^(LC_|LANG=)' | sort > locale; echo a,1,ms"
    lab.judged("--base", side, "--head", side, code=0)
    assert lab.read("locale").split() == ["LANG=de_DE.UTF-8", "LC_NUMERIC=C"]


@pytest.mark.parametrize(("count", "has_filter"), [(290, True), (300, False)])
def test_a_filter_that_std_regex_would_refuse_is_left_unset(lab, count, has_filter):
    lab.write("times", "".join(f"{i:0100},1,ms\n" for i in range(count)))
    side = "echo ${#RELSPEED_FILTER} ${#RELSPEED_CASES} > sizes; cat times"
    lab.judged("--base", side, "--head", side, "--cases", "0*", "--max-pairs", 2, code=0)
    assert lab.read("sizes").split() == [str(count * 101 + 3 if has_filter else 0), str(count * 101 - 1)]


def test_other_tools_are_read_live(lab):
    base, head = "echo 'BenchmarkSum-8 100 2000 ns/op'", "echo 'BenchmarkSum-8 100 2500 ns/op'"
    [case] = lab.judged("--base", base, "--head", head, code=1)["cases"].values()
    assert case["speed"] == pytest.approx(0.8)


def test_a_command_can_be_timed_whole(lab):
    flags = ["--time-command", "--max-pairs", 1, "--no-warmup"]
    lab.write("relspeed.json", {"thresholds": [{"cases": "*", "report_only": True}]})
    saved = lab.judged("--base", "sleep 0.05", "--head", "sleep 0.05", *flags, code=0)["saved"]
    [case] = saved["sides"]["head"]["runs"][0]["result"]["cases"]
    assert (case["name"], case["unit"]) == ("command", "ms")
    assert case["samples"][0] >= 50


def test_prepare_runs_once_a_side_in_a_private_folder(lab):
    prepare = 'echo $RELSPEED_SIDE >> prepared; echo a=${#RELSPEED_SIDE} > "$RELSPEED_DIR/cases"'
    side = lab.runner('$(cat "$RELSPEED_DIR/cases")')
    report = lab.judged("--head", side, "--reference", side, "--prepare", prepare, code=0)
    assert lab.read("prepared").split() == ["head", "reference"]
    assert report["cases"]["a"]["speed"] == pytest.approx(len("reference") / len("head"))
    assert "the base's preparation" in lab.compare("a=1", "a=1", "--prepare", "false", code=2)["text"]


def test_tokens_reach_no_child_and_secrets_no_file(lab):
    tokens = ["RELSPEED_TOKEN", "GITHUB_TOKEN", "GITLAB_TOKEN", "CI_JOB_TOKEN", "GITEA_TOKEN"]
    lab.env |= dict.fromkeys(tokens, "t0ken") | {"NCCL_API_KEY": "s3cret", "TORCH_HUB": "https://u:s3cret@x.invalid"}
    lab.env |= {"NCCL_ALGO": "Ring", "RELSPEED_CASES": "outer"}
    show = "env >> seen; "
    flags = ["--run", show + lab.runner("a=1"), "--build", show, "--prepare", show, "--max-pairs", 2]
    saved = json.dumps(lab.judged("--base", lab.runner("a=1"), *flags, code=0)["saved"])
    assert "t0ken" not in lab.read("seen") + saved and "s3cret" not in saved
    assert '"env.NCCL_ALGO": "Ring"' in saved and '"cpu": ' in saved


def test_a_private_cache_is_shared_by_the_sides_and_thrown_away(lab):
    lab.env["RN50_CACHE"] = str(lab.write("tuning/times", "old\n").parent)
    side = 'echo $RELSPEED_SIDE >> "$RN50_CACHE/times"; cp "$RN50_CACHE/times" last; ' + lab.runner("a=1")
    lab.judged("--base", side, "--head", side, "--private-cache", "--max-pairs", 2, code=0)
    assert lab.read("last").split()[:3] == ["old", "base", "head"]
    assert lab.read("tuning/times") == "old\n"


def test_a_runner_can_report_its_own_throttling(lab):
    throttled = """[ "$(wc -l < "$RUN_LOG")" -lt 2 ] && export FIELDS='"health": {"throttled": "power cap"}'; """
    report = lab.judged("--base", throttled + lab.runner("a=1"), "--head", lab.runner("a=1"), "--no-warmup", code=0)
    pairs = report["saved"]["pairs"]
    assert [bool(pair.get("dropped")) for pair in pairs] == [True] + [False] * 6
    assert pairs[0]["order"] == pairs[1]["order"], "the balance holds among the pairs that count"


def shown_on_a_terminal(lab, args):
    lab.env["TERM"] = "xterm"
    ours, theirs = pty.openpty()
    process = lab.start(*args, stderr=theirs)
    os.close(theirs)
    shown = b""
    with contextlib.suppress(OSError):
        while chunk := os.read(ours, 4096):
            shown += chunk
    os.close(ours)
    process.communicate()
    return shown


def test_progress_shows_on_a_terminal_but_not_in_a_log(lab):
    args = ["compare", "--base", lab.runner("a=1"), "--head", lab.runner("a=1")]
    lab.env = {name: value for name, value in lab.env.items() if name not in CI_SIGNS}
    assert lab.run(*args).stderr == ""
    shown = shown_on_a_terminal(lab, args)
    assert b"pair 2 of 6, 1 case, about" in shown
    assert shown.endswith(b"\r\x1b[K")
    lab.env["CI"] = "true"
    assert shown_on_a_terminal(lab, args) == b""
