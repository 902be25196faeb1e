"""How nbval runs the notebooks."""

import pytest


def pytest_configure(config):
    """Use the running interpreter, and not whichever installed kernel is named "python3"."""
    config.option.nbval_current_env = not config.getoption("nbval_kernel_name", None)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_setup():
    """A missing committed run is an error, where otherwise it would be computed."""
    with pytest.MonkeyPatch.context() as patch:  # the kernel starts now, and inherits this
        patch.setenv("FSLAB_COMMITTED_ONLY", "1")
        return (yield)
