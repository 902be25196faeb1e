"""Under nbval a missing committed run is an error, where otherwise it would be computed."""

import pytest


@pytest.hookimpl(wrapper=True)
def pytest_runtest_setup():
    with pytest.MonkeyPatch.context() as patch:  # the kernel starts now, and inherits this
        patch.setenv("FSLAB_COMMITTED_ONLY", "1")
        return (yield)
