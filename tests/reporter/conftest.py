import pytest
from comparisons import Reporter


@pytest.fixture
def report(bin_dir, tmp_path):
    return Reporter(bin_dir / "relspeed", tmp_path)
