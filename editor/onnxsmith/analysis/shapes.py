"""The inferred type of every value."""

from onnxsmith.analysis.findings import Types, analyse
from onnxsmith.model import Model


def infer_types(model: Model, *, exact: bool = False) -> Types:
    """By graph id, then by value name. A subgraph's entry includes the values that it captures.

    A broken graph is no failure: what cannot be told is left out. A size that has no readable name
    is None. Set `exact` for types that are to be written into a model; see `analyse`.
    """
    return analyse(model, checks=False, exact=exact).types
