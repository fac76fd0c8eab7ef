"""A model's inputs for one sample, as far as their declarations tell."""

from onnxsmith.model import Edit, Model, ValueInfo
from onnxsmith.model.record import replace
from onnxsmith.model.scope import required_inputs


def with_batch_of_one(model: Model) -> Model:
    """The batch is the first input's first axis, in all inputs that name that dimension."""
    edit, inputs = Edit(model), required_inputs(model)
    first = inputs and inputs[0].type and inputs[0].type.shape
    if not first or isinstance(first[0], int):
        return model

    def fixed(info: ValueInfo) -> ValueInfo:
        if info.type and (shape := info.type.shape) and shape[0] == first[0]:
            return replace(info, type=info.type.with_shape((1, *shape[1:])))
        return info

    edit.main.update(inputs=model.graph.inputs.mapped(fixed))
    return edit.model
