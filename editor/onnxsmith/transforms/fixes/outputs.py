"""Gives a model without outputs the values that its nodes end in."""

from onnxsmith.errors import Error
from onnxsmith.model import Edit, ValueInfo
from onnxsmith.model.text import counted, listed
from onnxsmith.transforms import Report, transform
from onnxsmith.transforms.cutting.boundary_types import interface_types


@transform("Add Outputs")
def add_missing_outputs(edit: Edit) -> Report:
    """Make graph outputs of the results of each node that no other node depends on.

    A model that has outputs is left as it is.
    """
    main = edit.main
    if main.graph.outputs:
        return Report("The model already has outputs. Use add-output to add another")
    last = [node for node in main.graph.nodes if not any(map(main.consumers, node.outputs))]
    computing = [node for node in last if not node.is_op("Constant")] or last
    names = list(dict.fromkeys(name for node in computing for name in node.outputs if name))
    if not names:
        raise Error("No node has a result that nothing reads. Use Add Output to choose a value.")
    types, notes = interface_types(main, names)
    main.update(outputs=[ValueInfo(name, types[name]) for name in names])
    return Report(f"Added {counted(len(names), 'output')}: {listed(names)}", names, notes=notes)
