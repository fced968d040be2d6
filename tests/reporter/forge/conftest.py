import json

import gitea
import openapi
import pytest
import requirements
from bot import Project, pull_variables, relspeed
from mock_forges import TOKEN, GitHub, GitLab


@pytest.fixture
def github():
    """Where GitHub's own description of its API is at hand, every test's traffic is held against it."""
    with GitHub() as forge:
        yield forge
    if openapi.DESCRIPTION.exists():
        assert [fault for request in forge.requests for fault in openapi.check(request)[1]] == []


@pytest.fixture
def gitlab():
    with GitLab() as forge:
        yield forge


@pytest.fixture(params=["github", "gitlab"])
def mock(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture
def ci(bin_dir, tmp_path):
    """Runs in `checkout`, and adds the saved comparison and the commits measured to the outcome."""

    def run(checkout, *flags, **variables):
        path = tmp_path / "result.json"
        done = relspeed(bin_dir, checkout, "ci", "--save", path, *flags, **variables)
        done.saved = path.read_text() if path.exists() else "{}"
        sides = json.loads(done.saved).get("sides", {})
        done.commits = tuple(sides.get(role, {}).get("commit") for role in ("base", "head"))
        assert TOKEN not in done.stdout + done.stderr + done.saved
        return done

    return run


@pytest.fixture
def push(ci, github, tmp_path):
    """Commits to the pull request and runs its job."""

    def run(project, files, *flags, head_repo=None, **variables):
        github.head = project.commit("topic", files)
        variables = pull_variables(github, tmp_path, github.head, github.head, head_repo) | variables
        return ci(project.checkout(github.head), *flags, **variables)

    return run


@pytest.fixture(scope="session")
def gitea_server():
    with gitea.serve(requirements.program("gitea")) as server:
        yield server
