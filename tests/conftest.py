"""Tests draw off screen, and never touch the user's own settings."""

import gc
import os

import pytest

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # tests import onnxruntime themselves
os.environ["QT_QPA_PLATFORM"] = os.environ.get("ONNXSMITH_TEST_PLATFORM", "offscreen")
if "WINDIR" in os.environ:  # off screen, Qt does not find Windows' fonts by itself
    os.environ.setdefault("QT_QPA_FONTDIR", os.environ["WINDIR"] + "/Fonts")


def pytest_configure(config):
    from tests.support.older_runtimes import OlderRuntime, older_version

    if installed := older_version():
        config.pluginmanager.register(OlderRuntime(installed))


@pytest.fixture(autouse=True)
def private_home(tmp_path_factory, monkeypatch):
    home = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("ONNXSMITH_HOME", str(home))
    return home


@pytest.fixture(autouse=True)
def collect_on_this_thread():
    """As in the application: a widget that is freed on another thread ends the process."""
    gc.disable()
    yield
    gc.collect(1)


@pytest.fixture
def window(qtbot):
    """The main window, shown and active, with nothing open."""
    from tests.support.window import dispose, make_window

    made = make_window(qtbot)
    yield made
    dispose(made)
