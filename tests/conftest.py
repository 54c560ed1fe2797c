import os
from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def shared_data():
    if not SHARED.is_dir():
        pytest.skip("the reference data in ../shared/data is absent")
    return SHARED


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """CI has everything that a test can need, so a skip there would hide a test that never runs."""
    report = yield
    if report.skipped and os.environ.get("HSRI_EVAL_NO_SKIPS"):
        report.outcome = "failed"
    return report
