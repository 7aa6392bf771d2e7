import pytest
from harness import Simulator


@pytest.fixture
def sim(tmp_path):
    return Simulator(tmp_path)


def pytest_configure(config):
    config.addinivalue_line("markers", "long: left out under sanitizers")
