"""Small targets to fit models to."""

import json

from onnxsmith.analysis.targets import assess
from onnxsmith.transforms import find_transform


def target_file(folder, *operators, **fields):
    """Each of `operators` is an entry, or just its operators' names."""
    entries = [{"ops": each} if isinstance(each, str) else each for each in operators]
    document = {"version": 1, "name": "npu", "title": "NPU", "release": "1", "source": "tests"}
    document |= {"on_load": {"inline_functions": True}, "operators": entries, **fields}
    path = folder / "npu.json"
    path.write_text(json.dumps(document))
    return str(path)


def fitted(model, target, **options):
    """The outcome, which the target must support whole."""
    assert assess(model, target).findings
    outcome = find_transform("fit-target").run(model, {"target": target, **options})
    assert not assess(outcome.model, target).findings, "\n".join(outcome.report.lines())
    return outcome
