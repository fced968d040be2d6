import openapi
import pytest
from mock_forges import GitHub, GitLab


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
