import pytest
from histories import Repository


@pytest.fixture
def repo(bin_dir, tmp_path):
    return Repository(bin_dir / "relspeed", tmp_path / "a repository")
