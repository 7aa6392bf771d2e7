import pytest
from harness import Simulator


@pytest.fixture
def sim(tmp_path):
    return Simulator(tmp_path)


class Tap:
    """Reports each test in the protocol that Meson reads."""

    count = 0

    def pytest_runtest_logreport(self, report):
        if report.when != "call" and report.passed:
            return
        self.count += 1
        name = report.nodeid.split("::")[-1].replace("#", "")
        skip = f" # SKIP {report.longrepr[2]}" if report.skipped else ""
        print(f"{'not ok' if report.failed else 'ok'} {self.count} {name}{skip}")
        if report.failed:
            print("\n".join(f"# {line}" for line in report.longreprtext.splitlines()))

    def pytest_collectreport(self, report):
        if report.failed:
            print(f"Bail out! {report.longreprtext}")

    def pytest_sessionfinish(self):
        print(f"1..{self.count}")


def pytest_addoption(parser):
    parser.addoption("--tap", action="store_true", help="report in TAP; use with -p no:terminal")


def pytest_configure(config):
    config.addinivalue_line("markers", "long: left out under sanitizers")
    if config.getoption("--tap"):
        config.pluginmanager.register(Tap())
