"""No secret is posted, saved or pushed."""

import json
from urllib.parse import quote

import pytest
from bot import actions_variables, git, relspeed

SECRET = "Zq7made/up+Value'9x"
PIECES = ("Zq7made", "up+Value", "up%2BValue")
PLAIN = "Zq7madeUpPassword"


def leaked(*texts):
    return [piece for piece in PIECES for text in texts if piece in str(text)]


def everything(run, github, tmp_path):
    return run.saved, [request.body for request in github.writes()], (tmp_path / "summary.md").read_text()


@pytest.mark.parametrize(
    "name",
    ["A_TOKEN", "aws_secret_access_key", "PGPASSWORD", "MY_APIKEY", "SECRET_2", "SECRETDB", "signingKey", "TOKENGH"],
)
def test_a_variables_value_stays_out_of_the_output_that_is_quoted(push, project, github, tmp_path, name):
    run = push(project, {"bench.in": f'echo "${name}"; bash -xc \': "${name}"\'; exit 1'}, **{name: SECRET})
    assert run.returncode == 2 and "***" in github.comments()[0][1]
    assert not leaked(*everything(run, github, tmp_path))


@pytest.mark.parametrize(
    "word",
    [
        f"https://user:{PLAIN}@host.invalid/simple",
        f"https://{PLAIN}@host.invalid/",
        f"https://user:p@ss{PLAIN}@host.invalid/",
        f"https://user:a/b{PLAIN}@host.invalid/",
        f"'https://host.invalid/data?v=1&access_token={PLAIN}'",
        f"'https:\\/\\/user:{PLAIN}@host.invalid'",
        f"HF_TOKEN={PLAIN}",
        f"--api-key={PLAIN}",
        quote(SECRET, safe=""),
    ],
)
def test_credentials_stay_out_of_the_commands_that_are_shown(push, project, github, tmp_path, word):
    run = push(project, {}, "--run", f": {word}; ./bench", DATA_KEY=SECRET)
    assert run.returncode == 0 and "***" in run.saved
    assert not leaked(*everything(run, github, tmp_path))


def test_a_secret_that_only_the_command_holds_is_hidden_in_its_output_too(push, project, github, tmp_path):
    forms = ["--api-key %s", "--hf-token=%s", "hf_token=%s", "MY_KEY='a %s'", "'Authorization: Bearer %s'", "-u me:%s"]
    words = [form % f"{PLAIN}{number}" for number, form in enumerate(forms)]
    run = push(project, {}, "--run", f"printf '%s\\n' {' '.join(words)} | sed 's/.*[=:]//; s/.*Bearer//'; exit 1")
    assert run.returncode == 2 and "***" in github.comments()[0][1]
    assert not leaked(*everything(run, github, tmp_path))


def test_a_secret_that_only_the_output_names(push, project, github, tmp_path):
    lines = [
        f"{{'api_key': '{PLAIN}'}}",
        f"Command '['login', '--token', '{PLAIN}']' returned non-zero exit status 1.",
        f'["login", "--password","{PLAIN}"]',
        f"cmake -DAPI_KEY:STRING={PLAIN} .",
        f"> Authorization: Basic {PLAIN}==",
        "Zq7made\033[31m/up+Value'9x",
        "token: unexpected",
    ]
    run = push(project, {"said": "\n".join(lines), "bench.in": "cat said; exit 1"}, DATA_KEY=SECRET)
    assert "token: unexpected" in github.comments()[0][1] and "[31m" not in run.saved
    assert not leaked(*everything(run, github, tmp_path))


def test_other_spellings_that_tools_and_cis_use(push, project, github, tmp_path):
    names = ["REGISTRY_CREDS", "REGISTRY_PSW", "DB_PW", "CI_JOB_JWT", "CHAT_WEBHOOK_URL"]
    variables = {name: f"{PLAIN}{name.lower()}" for name in names}
    forms = ["a=b;AccountKey=%s", "hub.token=%s", "--env=HF_TOKEN=%s", "--export=ALL,API_KEY=%s", "PRIVATE-TOKEN:%s"]
    kept = "first-token:llama3-8b map,KEY=sequential"
    said = " ".join([*variables.values(), *(form % PLAIN for form in forms), f"environ(...{PLAIN}end')", kept])
    run = push(project, {"said": said, "bench.in": "cat said; exit 1"}, LAST_KEY=f"start{PLAIN}end", **variables)
    assert kept in github.comments()[0][1] and not leaked(*everything(run, github, tmp_path))


@pytest.mark.parametrize("padding", [1990, 4085])
def test_a_cut_leaves_no_part_of_a_secret(push, project, github, tmp_path, padding):
    tail = f'printf "$API_KEY %0{padding}d" 0 >&2; exit 1'
    run = push(project, {}, "--build", tail, "--run", "x", API_KEY="0123456789" + PLAIN[:7])
    assert run.returncode == 2 and not leaked(*everything(run, github, tmp_path))


def test_each_line_of_a_key_is_hidden(push, project, github, tmp_path):
    run = push(project, {"bench.in": 'echo "$SSH_KEY" | sed "s/^/> /"; exit 1'}, SSH_KEY=f"BEGIN\n{PLAIN}\nEND")
    assert not leaked(*everything(run, github, tmp_path))


RESULT = """\
printf '{"relspeed": 1, "environment": {"index": "%s"}, "cases": [{"name": "get %s", "unit": "ms", "samples": [5],
"settings": {"%s": 1, "hfToken": "Zq7made-of-its-own"}}]}' "$INDEX" "$DB_PASSWORD" "$DB_PASSWORD"
"""
HOLDERS = {"DB_PASSWORD": PLAIN, "INDEX": f"https://me:{PLAIN}2@host.invalid"}


def test_a_result_that_holds_one_is_still_judged_and_recorded(ci, project, github, bin_dir, tmp_path):
    before, head = project.commit("main", {"bench.in": RESULT}), project.commit("main", {})
    variables = actions_variables(github, tmp_path, "push", {"before": before}, head) | HOLDERS
    run = ci(project.checkout(head), "--history", **variables)
    assert run.returncode == 0 and "get ***" in run.saved
    assert not leaked(*everything(run, github, tmp_path), git(project.path, "log", "-p", "relspeed-history"))

    command = ["--run", f": {PLAIN}; ./bench"]
    assert relspeed(bin_dir, project.path, "record", *command, "--output", "b.json", **HOLDERS).returncode == 0
    assert not leaked((project.path / "b.json").read_text())
    assert relspeed(bin_dir, project.path, "compare", "--base", "b.json", *command, **HOLDERS).returncode == 0


def test_a_file_that_was_saved_with_one_is_posted_without(push, project, github, bin_dir, tmp_path):
    project.commit("main", {"bench.in": RESULT})
    git(project.path, "branch", "-f", "topic", "main")
    saved = json.loads(push(project, {}, "--no-post", DB_PASSWORD="hunter").saved.replace("hunter", PLAIN))
    (tmp_path / "old.json").write_text(json.dumps(saved | {"repeat": f"run {PLAIN}", "notes": [PLAIN]}))
    variables = actions_variables(github, tmp_path, "push", {}, github.head) | HOLDERS
    assert relspeed(bin_dir, tmp_path, "post", "old.json", **variables).returncode == 0
    assert github.comments() and not leaked(github.comments())


def test_what_only_looks_like_a_secret_stays(push, project, github):
    name = "bert-base-uncased/key=sequential"
    project.commit("main", {"kernel.conf": f"cost=100; name={name}"})
    git(project.path, "branch", "-f", "topic", "main")
    command = ": ssh://git@host.invalid:22/a@b https://me:$TOKEN@host.invalid"
    command += " --sort-key timestamp --max-tokens 16777216 --use-auth-token acme/model --token $HF_TOKEN; ./bench"
    run = push(project, {}, "--run", command, TOKENIZER="bert-base-uncased", SHORT_KEY="bench")
    assert name in run.saved and command in run.saved and "***" not in run.saved
