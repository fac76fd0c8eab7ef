import pytest

from onnxsmith.ui.problems.live import Live


@pytest.fixture
def unchecked(monkeypatch):
    """No inference in the background, which would cost a process and put its own marks."""
    monkeypatch.setattr(Live, "start_when", lambda *_: None)
