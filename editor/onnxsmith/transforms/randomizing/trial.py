"""Runs a randomized model, since new weights can keep it finite and still make it useless."""

from onnxsmith.analysis.running import Probe, ProbeSession, RunFailed, SampleSet, Settings
from onnxsmith.analysis.running.previews import SetPreview
from onnxsmith.errors import Error
from onnxsmith.model import Model

_MOST_OUTPUTS = 6


def trial_notes(
    before: Model, after: Model, samples: SampleSet | None = None, settings: Settings | None = None
) -> list[str]:
    """How each output came out, beside the original's."""
    names = [info.name for info in after.graph.outputs]
    try:
        session = ProbeSession([before, after], samples, settings)
        probes = {(0, name): Probe(SetPreview(), (before.graph.id, name)) for name in names}
        probes |= {(1, name): Probe(SetPreview(), None, (after.graph.id, name)) for name in names}
        found = session.reduce_outputs(probes, "Trying the result")
    except Error as error:
        if isinstance(error, RunFailed) and error.model is after:
            return [f"The result does not run, although the original does. {error}"]
        return [f"Not tried, because the original does not run. {error}"]
    odd = [name for name in names if found[1, name].not_finite]
    finite = f"but these outputs are not finite: {', '.join(odd)}" if odd else "with finite output"
    return [f"The result runs on {session.samples.description}, {session.precision}, {finite}."] + [
        f"{name}: {_figures(found[1, name])}; the original has {_figures(found[0, name])}."
        for name in [name for name in names if found[1, name].count][:_MOST_OUTPUTS]
    ]


def _figures(output: SetPreview) -> str:
    return f"RMS {output.rms:.3g} in {output.preview('').type}"
