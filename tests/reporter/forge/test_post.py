"""`relspeed post` against the mocks: what it writes, and how it copes with a forge that misbehaves."""

import json
import re
import subprocess
import time

import openapi
import pytest
import requirements
from bot import actions_variables, flags_for, pull_variables, relay_variables, relspeed
from comparisons import case, result
from mock_forges import HEAD, TOKEN, GitHub, GitLab, refusal
from mock_server import DROP, STALL, MockServer, Reply

OTHER = "b2" * 20
COMMENTS = "comments|notes"


@pytest.fixture(scope="module")
def save(bin_dir, tmp_path_factory):
    def compare(base, head):
        folder = tmp_path_factory.mktemp("saved")
        for side, times in (("base", base), ("head", head)):
            (folder / f"{side}.json").write_text(json.dumps(result(*map(case, times, times.values()))))
        run = relspeed(bin_dir, folder, "compare", "--base", "base.json", "--head", "head.json", "--save", "saved.json")
        assert (folder / "saved.json").exists(), run.stderr
        return folder / "saved.json"

    return compare


@pytest.fixture(scope="module")
def saved(save):
    heads = {"pass": {"gemm": 99}, "fail": {"gemm": 125}, "inconclusive": {"gemm": 105}, "lost": {"other": 1}}
    return {verdict: save({"gemm": 100}, head) for verdict, head in heads.items()}


@pytest.fixture
def post(bin_dir, saved, tmp_path):
    def run(forge, file, *flags, **variables):
        arguments = [saved.get(file, file), *flags_for(forge), "--sha", HEAD, *flags]
        done = relspeed(bin_dir, tmp_path, "post", *arguments, **{"RELSPEED_TOKEN": TOKEN, **variables})
        assert TOKEN not in done.stdout + done.stderr
        return done

    return run


def only_comment(forge):
    [(_, body)] = forge.comments()
    return body


# --- The gate ---


@pytest.mark.parametrize(
    ("file", "flags", "code", "state", "keeps_label"),
    [
        ("pass", [], 0, "success", True),
        ("fail", [], 1, "failure", False),
        ("lost", [], 2, "error", False),
        ("inconclusive", [], 3, "failure", False),
        ("inconclusive", ["--unpaired-slack", 0.07], 0, "success", True),
        ("inconclusive", ["--unpaired-slack", 0.07, "--strict"], 3, "failure", True),
        ("fail", ["--remove-label", ""], 1, "failure", True),
    ],
)
def test_each_verdict(post, mock, file, flags, code, state, keeps_label):
    mock.add_label("automerge")
    run = post(mock, file, *flags)
    assert run.returncode == code and "gemm" in run.stdout, run.stderr
    assert "/statuses/" in mock.writes()[0].path
    assert mock.states(HEAD) == {"relspeed": "failure" if (mock.name, state) == ("gitlab", "error") else state}
    assert ("automerge" in mock.labels()) == keeps_label == ("was removed" not in only_comment(mock))


@pytest.mark.parametrize("file", ["fail", "lost"])
def test_an_accepted_result_opens_the_gate(post, mock, file):
    post(mock, file, "--accept-label", "known loss")
    mock.add_label("automerge")
    mock.add_label("Known Loss")
    assert post(mock, file, "--accept-label", "known loss").returncode == 0
    assert mock.merge() and "automerge" in mock.labels() and "`known loss`" in only_comment(mock)


def test_an_odd_label_is_removed_and_one_that_stays_is_reported(post, mock):
    mock.label_names = ["ship it/now?", "automerge"]
    post(mock, "fail", "--remove-label", "ship it/now?")
    assert mock.labels() == ["automerge"]
    mock.fail("DELETE" if mock.name == "github" else "PUT", r"labels/|merge_requests/7$", refusal(404, "Not Found"))
    assert "could not remove the label" in post(mock, "fail").stderr
    assert "`automerge` could not be removed" in only_comment(mock)


def test_a_label_that_someone_else_removed_is_no_failure(post, github):
    github.add_label("automerge")
    github.fail("DELETE", "labels", None, acts=True)
    assert "could not" not in post(github, "fail").stderr


def test_a_late_run_leaves_the_newer_comment_and_the_label(post, mock):
    post(mock, "pass")
    newer = mock.comments()
    mock.add_label("automerge")
    assert post(mock, "fail", "--sha", OTHER).returncode == 1
    assert mock.comments() == newer and mock.labels() == ["automerge"]
    assert mock.states(OTHER) == {"relspeed": "failure"} and mock.merge()


def test_a_late_run_says_so_where_it_is_the_first(post, mock):
    post(mock, "fail", "--sha", OTHER)
    assert f"moved on to `{HEAD}`" in only_comment(mock)


def test_an_unreadable_pull_request_still_gets_its_status(post, mock):
    post(mock, "fail", "--sha", OTHER)
    before = mock.comments()
    mock.fail("GET", "/7$", refusal(500, "Oops"))
    assert post(mock, "pass", "--retries", 0).returncode == 4
    assert mock.merge() and mock.comments() == before


# --- The comment ---


def test_the_comment_is_found_on_any_page_by_marker_and_author(post, mock):
    post(mock, "fail")
    ours = mock.thread.pop()
    mock.add_comment("visitor", ours["body"])
    mock.add_comment(None, ours["body"])
    mock.add_comment(mock.login, f"Another bot quotes: {ours['body']}")
    for number in range(230):
        mock.add_comment("visitor", f"Remark {number} \0")
    others = mock.comments()
    mock.thread.insert(150, ours)
    mock.requests.clear()
    assert post(mock, "pass").returncode == 0
    assert not mock.sent("POST", COMMENTS) and len(mock.sent("GET", COMMENTS)) == 3
    assert "1.01" in mock.thread.pop(150)["body"] and mock.comments() == others


def test_each_suite_has_its_comment_and_status(post, mock):
    for suite in ["gpu", "gpu -->", "gpu", "gpu -->"]:
        post(mock, "pass", "--suite", suite)
    post(mock, "fail")
    assert len(mock.comments()) == 3 and "**Speed of `gpu`: pass**" in mock.comments()[0][1]
    assert mock.states(HEAD) == {"relspeed/gpu": "success", "relspeed/gpu -->": "success", "relspeed": "failure"}
    assert all("/statuses/" in request.path or request.method == "POST" for request in mock.writes()), "nothing to edit"


def test_the_marker_of_the_first_release_is_found(post, mock):
    mock.add_comment(mock.login, f"<!-- relspeed suite=a%20b commit={OTHER} -->\n\nOld")
    post(mock, "pass", "--suite", "a b")
    assert "Old" not in only_comment(mock)


@pytest.mark.parametrize(("flags", "creates"), [([], 2), (["--bot-login", "my-app[bot]"], 1)])
def test_a_token_that_cannot_ask_who_it_is_keeps_one_comment(post, github, flags, creates):
    github.login = "my-app[bot]"
    post(github, "fail", *flags)
    [(first, _)] = github.comments()
    post(github, "pass", *flags)
    [(second, body)] = github.comments()
    assert second == first and "1.01" in body and len(github.sent("POST", COMMENTS)) == creates


def test_of_two_runs_at_once_the_older_comment_stays(post, mock):
    mock.fail("POST", COMMENTS, lambda r: not mock.add_comment(mock.login, r.body["body"][:90]))
    post(mock, "pass")
    [(number, body)] = mock.comments()
    assert number == 3_000_000_000 and "1.01" in body


def test_a_comment_deleted_meanwhile_is_written_again(post, mock):
    post(mock, "fail")
    mock.fail("PATCH" if mock.name == "github" else "PUT", COMMENTS, lambda _: mock.thread.clear())
    assert post(mock, "pass").returncode == 0
    assert "1.01" in only_comment(mock)


def test_a_huge_suite_fits_and_keeps_its_worst_case(post, save, github):
    base = {f"größe/{number:04}/" + "長" * 40: 100 for number in range(2000)}
    file = save(base | {"🚀" * 200: 100}, base | {"🚀" * 200: 300})
    assert post(github, file).stderr.count("could not") == 0
    assert len(github.sent("POST", COMMENTS)) == 1 and "🚀🚀" in only_comment(github)
    assert github.states(HEAD) == {"relspeed": "failure"}

    github.fail("PATCH", COMMENTS, refusal(422, "Body is too long"))
    assert post(github, file, "--min-speed", 0.33).returncode == 0
    assert 500 < len(only_comment(github).encode()) < 4200


def test_names_give_no_orders(post, save, gitlab, tmp_path):
    names = ["x\n/merge", "x\r/close", "/approve", "::error::x", "a ##[error]b", "```\n/lock\n", "x\u2028/close"]
    file = save(dict.fromkeys(names, 100), dict.fromkeys(names, 200))
    for flags in ([], ["--dry-run"], ["--format", "markdown"]):
        run = post(gitlab, file, *flags)
        log = run.stdout + run.stderr
        assert run.returncode == 1 and "##[" not in log and not re.search(r"^\s*::", log, re.M)
    assert not re.search(r"^\s*/", only_comment(gitlab), re.M)


# --- A forge that misbehaves ---


@pytest.mark.parametrize("acts", [False, True])
@pytest.mark.parametrize("fault", [DROP, STALL, refusal(502, "Bad Gateway")], ids=["drop", "stall", "502"])
def test_a_failed_create_never_posts_twice(post, mock, fault, acts):
    mock.fail("POST", COMMENTS, fault, acts=acts)
    run = post(mock, "pass", "--http-timeout", 1 if fault is STALL else 60)
    assert run.returncode == 0, run.stderr
    assert len(mock.comments()) == 1 and next(mock.ids) == 3_000_000_001


@pytest.mark.parametrize(
    "fault", [DROP, refusal(503, "Unavailable"), refusal(409, "Locked")], ids=["drop", "503", "409"]
)
def test_other_requests_are_retried(post, mock, fault):
    mock.fail("POST", "statuses", fault)
    mock.fail("GET", COMMENTS, fault)
    assert post(mock, "pass").returncode == 0
    assert mock.merge() and only_comment(mock)


@pytest.mark.parametrize("path", ["statuses", COMMENTS])
@pytest.mark.parametrize(("file", "code"), [("pass", 4), ("fail", 1)])
def test_retries_are_bounded_and_the_verdict_is_kept(post, mock, path, file, code):
    mock.fail("POST", path, Reply(500, b"<html>Oops</html>"), times=50)
    run = post(mock, file, "--retries", 1)
    assert run.returncode == code and "HTTP 500" in run.stderr and "gemm" in run.stdout
    assert len(mock.sent("POST", path)) == 2
    assert "could not be set" in only_comment(mock) if path == "statuses" else mock.states(HEAD)


def test_an_outage_is_waited_out_for_as_long_as_max_wait_allows(post, mock):
    mock.add_label("automerge")
    mock.fail("GET", "/7$", refusal(503, "Down"), times=4)
    assert post(mock, "fail").returncode == 1
    assert mock.states(HEAD) == {"relspeed": "failure"} and not mock.labels()
    mock.fail("POST", "statuses", refusal(503, "Down"), times=99)
    assert post(mock, "pass", "--max-wait", 0.5).returncode == 4


@pytest.mark.parametrize("code", [403, 429])
@pytest.mark.parametrize("header", ["retry-after", "x-ratelimit-reset"])
def test_a_rate_limit_is_waited_out(post, github, code, header):
    times = []

    def limit(_):
        times.append(int(time.time()) + 2 if header != "retry-after" else time.time() + 1)
        headers = {header: 1} if header == "retry-after" else {header: times[0], "x-ratelimit-remaining": 0}
        return Reply(code, {"message": "Slow down"}, headers)

    github.fail("POST", COMMENTS, limit)
    github.fail("POST", COMMENTS, lambda _: times.append(time.time()))
    assert post(github, "pass").returncode == 0
    assert times[1] >= times[0] and only_comment(github)


@pytest.mark.parametrize(
    "reply",
    [
        Reply(429, b"Retry later", {"Retry-After": 3600}),
        Reply(429, None, {"Retry-After": "Fri, 01 Jan 2100 00:00:00 GMT"}),
        refusal(403, "You have exceeded a secondary rate limit"),
    ],
)
def test_a_long_rate_limit_ends_all_requests(post, mock, reply):
    mock.fail("POST", "statuses", reply)
    run = post(mock, "pass", "--max-wait", 20)
    assert run.returncode == 4 and "wants a pause" in run.stderr and "token" not in run.stderr
    assert "/statuses/" in mock.requests[-1].path and len(mock.writes()) == 1


def test_a_read_only_token_is_explained_and_not_retried(post, mock, tmp_path):
    mock.fail("POST", COMMENTS, refusal(403, "Resource not accessible"), times=5)
    run = post(mock, "pass", GITHUB_STEP_SUMMARY=tmp_path / "summary.md")
    assert run.returncode == 4 and len(mock.sent("POST", COMMENTS)) == 1
    assert ("second workflow" if mock.name == "github" else 'scope "api"') in run.stderr
    assert mock.merge() and "gemm" in (tmp_path / "summary.md").read_text()


def test_a_refusal_is_quoted_without_the_token(post, mock):
    body = {"message": {"note": ["is spam"]}, "errors": [f"\n::error::{TOKEN} ##[error]"]}
    mock.fail("POST", COMMENTS, Reply(422, body), times=5)
    run = post(mock, "pass")
    assert run.returncode == 4 and "is spam" in run.stderr and len(mock.sent("POST", COMMENTS)) == 2
    assert "##[" not in run.stderr and "\n::" not in run.stderr


@pytest.mark.parametrize("code", [301, 307])
def test_a_redirect_keeps_the_method_and_the_body(post, mock, code):
    for path in ("statuses", COMMENTS):
        mock.fail("POST", path, lambda request: Reply(code, None, {"Location": f"{mock.prefix}{request.path}"}))
    assert post(mock, "pass").returncode == 0
    assert mock.merge() and only_comment(mock)


def test_a_renamed_gitlab_project_is_written_to_by_its_id(post, gitlab):
    gitlab.fail("GET", "old%2Fname", Reply(301, None, {"Location": f"{gitlab.api_url}/projects/42/merge_requests/7"}))
    assert post(gitlab, "pass", "--repo", "old/name").returncode == 0
    assert gitlab.merge()


@pytest.mark.parametrize(("code", "header", "form"), [(301, "Location", "{}"), (200, "Link", '<{}>; rel="next"')])
def test_another_origin_is_never_asked(post, mock, code, header, form):
    with MockServer() as other:
        mock.fail("GET", COMMENTS, Reply(code, [], {header: form.format(f"{other.origin}/page")}))
        run = post(mock, "pass")
    assert run.returncode == 4 and "another origin" in run.stderr
    assert not other.requests and not mock.comments()


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        (Reply(301, None, {"Location": "?per_page=100"}), "more than 5 redirects"),
        (Reply(200, [], {"Link": "<?page=2>; rel=next"}), "more than 200 pages"),
        (Reply(200, b"<html>Sign in</html>"), "not JSON"),
        (Reply(200, {"comments": []}), "not a list"),
    ],
)
def test_a_list_that_makes_no_sense_creates_nothing(post, github, reply, words):
    github.fail("GET", COMMENTS, reply, times=300)
    run = post(github, "pass")
    assert run.returncode == 4 and words in run.stderr and not github.comments()


def test_only_the_final_answers_headers_count(post, github):
    hints = b'HTTP/1.1 103 Early Hints\r\nLink: </elsewhere>; rel="next"\r\n\r\n'
    github.fail("GET", COMMENTS, Reply(200, [], interim=hints))
    assert post(github, "pass").returncode == 0
    assert only_comment(github) and not github.sent("GET", "elsewhere")


def test_tls_is_verified(post, tmp_path):
    pem = tmp_path / "server.pem"
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", pem, "-out", pem]
    name = ["-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run([requirements.program("openssl"), "req", "-x509", *key, *name], check=True, capture_output=True)
    with GitHub(certificate=pem) as forge:
        run = post(forge, "pass")
        assert run.returncode == 4 and "--ca-file" in run.stderr and not forge.requests
        assert post(forge, "pass", "--ca-file", pem).returncode == 0
        assert post(forge, "pass", SSL_CERT_FILE=pem).returncode == 0
    with GitLab(certificate=pem) as forge:
        variables = pull_variables(forge, tmp_path, HEAD, HEAD)
        assert post(forge, "pass", **variables, CI_SERVER_TLS_CA_FILE=pem).returncode == 0


def test_a_proxy_is_honoured(post, github):
    with GitHub() as proxy:
        assert post(github, "pass", http_proxy=proxy.origin).returncode == 0
        assert proxy.merge() and not github.requests
        post(github, "pass", http_proxy=proxy.origin, no_proxy="127.0.0.1")
        assert github.merge()


# --- Flags and variables ---


def test_a_dry_run_prints_the_requests_and_sends_none(post, mock):
    run = post(mock, "fail", "--dry-run", RELSPEED_TOKEN="")
    assert run.returncode == 1 and not mock.requests and "would remove" in run.stderr
    printed = re.findall(r"^POST (\S+)\n(.*)$", run.stdout, re.M)
    post(mock, "fail")
    assert [json.loads(body) for _, body in printed] == [request.body for request in mock.writes()]
    assert printed[0][0].endswith(f"/statuses/{HEAD}")


def test_a_token_is_only_taken_from_its_own_forges_variable(post, mock):
    own, foreign = ("GH_TOKEN", "GITLAB_TOKEN") if mock.name == "github" else ("GITLAB_TOKEN", "GITHUB_TOKEN")
    run = post(mock, "pass", RELSPEED_TOKEN="", **{foreign: TOKEN})
    assert run.returncode == 4 and "RELSPEED_TOKEN" in run.stderr and not mock.requests
    assert post(mock, "pass", RELSPEED_TOKEN="", **{own: f"{TOKEN}\n"}).returncode == 0
    assert "wrong or has expired" in post(mock, "pass", RELSPEED_TOKEN="stale-token", **{own: TOKEN}).stderr


@pytest.mark.parametrize(
    ("flags", "variables", "words"),
    [
        (["--sha", "../../x"], {}, "no commit id"),
        (["--anchor", "v1"], {}, "adds no side"),
        (["--repo", "acme/.."], {}, "OWNER/NAME"),
        (["--repo", "acme/x?y"], {}, "OWNER/NAME"),
        (["--api-url", "file:///tmp"], {}, "https://HOST"),
        (["--api-url", f"http://me:{TOKEN}@127.0.0.1/"], {}, "no user name"),
        ([], {"RELSPEED_TOKEN": f"{TOKEN}\r\nHeader: x"}, "line break"),
    ],
)
def test_bad_usage_sends_nothing(post, github, flags, variables, words):
    run = post(github, "pass", "--dry-run", *flags, **variables)
    assert run.returncode == 2 and words in run.stderr and "POST" not in run.stdout


def test_the_pull_request_is_found_by_its_head(bin_dir, saved, mock, tmp_path):
    flags = ["--api-url", mock.api_url, "--repo", mock.repo, "--sha", HEAD]
    mock.is_open = False
    run = relspeed(bin_dir, tmp_path, "post", saved["pass"], *flags, RELSPEED_TOKEN=TOKEN)
    assert run.returncode == 0 and "no open pull request" in run.stderr and mock.merge() and not mock.comments()
    mock.is_open = True
    relspeed(bin_dir, tmp_path, "post", saved["pass"], *flags, RELSPEED_TOKEN=TOKEN)
    assert only_comment(mock)


def test_the_config_cannot_send_a_jobs_token_elsewhere(bin_dir, saved, github, tmp_path):
    with MockServer() as other:
        (tmp_path / "relspeed.json").write_text(json.dumps({"api_url": other.origin, "repo": "a/b", "sha": OTHER}))
        variables = actions_variables(github, tmp_path, "push", {}, HEAD)
        assert relspeed(bin_dir, tmp_path, "post", saved["pass"], **variables).returncode == 0
    assert github.merge() and not other.requests


def test_every_request_fits_githubs_description(bin_dir, post, saved, github, tmp_path):
    if not openapi.DESCRIPTION.exists():
        requirements.missing("openapi", f"{openapi.DESCRIPTION.name} among the samples")
    github.add_label("automerge")
    github.add_label("speed-accepted")
    post(github, "fail", "--run-url", f"{github.origin}/run")
    github.add_comment(github.login, only_comment(github))
    relspeed(bin_dir, tmp_path, "post", saved["pass"], **actions_variables(github, tmp_path, "push", {}, HEAD))
    stamped = json.loads(saved["pass"].read_text()) | {"pull_request": {"repo": github.repo, "sha": HEAD}}
    (tmp_path / "fork.json").write_text(json.dumps(stamped))
    relspeed(bin_dir, tmp_path, "post", "fork.json", **relay_variables(github, tmp_path, HEAD))

    checked = [openapi.check(request) for request in github.requests]
    assert len({operation for operation, _ in checked}) == len(github.routes())
    assert not [faults for _, faults in checked if faults]
    [status, *_] = github.sent("POST", "statuses")
    assert openapi.check(type(status)(**vars(status) | {"body": {"state": "failed", "name": "x"}}))[1] == [
        "body.state is 'failed'",
        "body has no field name",
    ]
