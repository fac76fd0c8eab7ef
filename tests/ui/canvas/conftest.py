import pytest

from onnxsmith.ui.problems.live import Live


@pytest.fixture
def unchecked(monkeypatch):
    """No inference in the background, which would cost a process and put its own marks."""
    monkeypatch.setattr(Live, "start_when", lambda *_: None)


@pytest.fixture
def flat(monkeypatch):
    """A graph that is a few screens long opens without modules."""
    monkeypatch.setattr("onnxsmith.layout.diagram.LARGE", 80)
