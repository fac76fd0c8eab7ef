import gc

import pytest
from PySide6.QtCore import QObject

from onnxsmith.ui.collector import Collector


@pytest.fixture
def collector(qapp):
    was_enabled, owner = gc.isenabled(), QObject()
    yield Collector(owner)
    gc.unfreeze()
    if was_enabled:
        gc.enable()


@pytest.mark.parametrize(("step", "is_frozen"), [(60_000, True), (15_000, False)])
def test_only_a_burst_of_objects_is_kept_out_of_later_collections(collector, step, is_frozen):
    frozen, kept = gc.get_freeze_count(), []
    for _ in range(300_000 // step):
        kept += [[] for _ in range(step)]
        collector._collect()
    assert (gc.get_freeze_count() > frozen + 250_000) == is_frozen
