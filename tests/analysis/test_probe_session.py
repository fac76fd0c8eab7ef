from typing import Unpack

import numpy as np
import pytest

import onnxsmith
from onnxsmith.analysis.deviation import ErrorSums
from onnxsmith.analysis.running import ChannelRanges, Histogram, Probe, ProbeSession, Range
from onnxsmith.analysis.running.samples import open_samples
from onnxsmith.progress import Monitor, monitored
from onnxsmith.transforms import Report, Transform
from onnxsmith.transforms.sampling import SampleOptions, sample_set
from onnxsmith.workers.runtime import runtime_worker
from tests.support.models import parse
from tests.support.proof import CHAIN

SAMPLES = [np.random.default_rng(n).normal(size=(n + 1, 3)).astype("f4") * 3**n for n in range(5)]
SCALED = np.concatenate(SAMPLES) * np.float32([2, 3, 4])


def session_of(*texts):
    return ProbeSession([parse(text) for text in texts], open_samples(SAMPLES))


@pytest.mark.parametrize("budget", [1, 1 << 20])
def test_reducers_give_what_numpy_gives_on_all_samples_at_once(budget):
    session = session_of(CHAIN)
    session.budget, (point, *_, last) = budget, session.points()
    reducers = {"range": Range(), "channels": ChannelRanges(-1), "histogram": Histogram(64)}
    probes = {key: Probe(reducer, point) for key, reducer in reducers.items()}
    found = session.reduce(probes | {"y": Probe(Range(), last)})
    assert (found["range"].low, found["range"].high) == (SCALED.min(), SCALED.max())
    assert found["range"].rms == pytest.approx(np.sqrt(np.square(SCALED).mean()))
    assert found["channels"].low.tolist() == SCALED.min(0).tolist()
    assert found["channels"].mean == pytest.approx(SCALED.mean(0), rel=1e-5)
    histogram = found["histogram"]
    assert histogram.counts.tolist() == np.histogram(SCALED, histogram.edges)[0].tolist()
    assert (found["y"].low, found["y"].high) == (-SCALED.max(), 0)


def test_reducers_leave_out_what_is_not_finite_or_not_a_number():
    reducers = Range(), ChannelRanges(0), Histogram(8)
    for value in (np.zeros(2), np.array([np.nan, -3]), np.array(["a"], object), None, np.zeros(0)):
        for reducer in reducers:
            reducer.add(value)
    whole, channels, histogram = reducers
    assert (whole.low, whole.high, whole.count, whole.not_finite) == (-3, 0, 3, 1)
    assert channels.low.tolist() == [0, -3]
    assert histogram.counts.tolist() == [0, 1, 0, 0, 2, 0, 0, 0]
    channels.add(np.zeros(3))
    assert not channels.low.size


def test_error_sums_between_two_models():
    session = session_of(CHAIN, CHAIN.replace("{2, 3, 4}", "{2, 3, 5}"))
    probe = Probe(ErrorSums(), session.points(0)[0], session.points(1)[0])
    found = session.reduce({0: probe})[0].result()
    noise = np.linalg.norm(SCALED[:, 2] / 4)
    assert found.sqnr == pytest.approx(20 * np.log10(np.linalg.norm(SCALED) / noise), abs=1e-4)
    assert (found.samples, found.size) == (5, SCALED.size)


def test_progress_tells_the_time_left_and_a_restarted_worker_loses_no_sample():
    session, stages = session_of(CHAIN), []
    probe = Probe(Range(), session.points()[0])

    def hear(stage, _):
        stages.append(stage)
        if sum("sample 4 of 5" in each for each in stages) == 1 and "sample 4" in stage:
            runtime_worker().stop()

    with monitored(Monitor(hear)):
        assert session.reduce({0: probe})[0].count == SCALED.size
    assert "sample 5 of 5" in stages[-1] and stages[-1].endswith(" left")


def test_a_transform_declares_all_sample_options_at_once(tmp_path):
    def count(edit, **sampling: Unpack[SampleOptions]):
        return Report(sample_set(**sampling).description)

    declared = Transform(
        count, "Count", menu=None, quick=False, preserves_outputs=False, check_errors=False
    )
    np.save(tmp_path / "a.npy", SAMPLES[0])
    outcome = declared.run(parse(CHAIN), {"samples": tmp_path, "image_preset": "bgr"})
    assert outcome.report.summary == f"1 real sample from {tmp_path.name}"
    assert outcome.step.arguments == {"samples": str(tmp_path), "image_preset": "bgr"}
    assert declared.run(parse(CHAIN), {"samples": SAMPLES}).report.summary == "5 real samples"
    assert declared.run(parse(CHAIN), {}).report.summary == "4 seeded samples"
    with pytest.raises(onnxsmith.Error, match="image_preset"):
        declared.run(parse(CHAIN), {"image_preset": "sepia"})
