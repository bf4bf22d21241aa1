import os

import pytest

import bizrec_widgets as bz


@pytest.fixture(scope="session")
def consultancy():
    return bz.sample("bi_consultancy")


@pytest.fixture(scope="session")
def wholesale():
    return bz.sample("wholesale")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"In CI a skip fails: {report.longrepr}"
    return report
