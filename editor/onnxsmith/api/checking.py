"""Problems and schemas, as the Python API offers them."""

import os
from collections.abc import Iterable
from pathlib import Path

from onnxsmith.analysis.findings import find_problems
from onnxsmith.analysis.linked_data import linked_data_problems
from onnxsmith.analysis.problems import Problem
from onnxsmith.analysis.targets import assess
from onnxsmith.analysis.targets.assessment import TargetSummary
from onnxsmith.analysis.targets.problems import target_group
from onnxsmith.api import PathLike
from onnxsmith.errors import Error, public_errors
from onnxsmith.model import Model
from onnxsmith.schemas.files import export_registered
from onnxsmith.schemas.onnx_registry import Registration
from onnxsmith.schemas.stored import registered_schemas
from onnxsmith.targets import load_target
from onnxsmith.transforms.registry import as_model
from onnxsmith.workers.skeleton import skeleton


@public_errors()
def check(
    model: Model,
    *,
    schemas: PathLike | Iterable[PathLike] = (),
    target: PathLike | None = None,
    probe: bool = False,
) -> list[Problem]:
    """All that is wrong with the model, errors first.

    `schemas` names files that describe its custom operators, beyond those it has registered.
    `target` is a built-in target's name, such as "tensorrt", or the path of a target file. What it
    refuses is an error, and what it leaves on the CPU is a warning. With `probe`, the target's
    runtime, which must be installed, is asked instead of its table.
    """
    if probe and target is None:
        raise Error("probe=True needs a target, to know which runtime to ask.")
    if target is not None:
        import onnxsmith.transforms.fitting.remedies  # noqa: F401  (it names the findings’ fixes)
    groups = [] if target is None else [target_group(load_target(target), probe=probe)]
    paths = [schemas] if isinstance(schemas, str | os.PathLike) else schemas or ()
    model = as_model(model)
    return [*find_problems(model, map(Path, paths), groups), *linked_data_problems(model)]


@public_errors()
def target_summary(model: Model, target: PathLike, *, probe: bool = False) -> TargetSummary:
    """Where the model's nodes run, in figures. The arguments are those of `check`."""
    if probe:
        from onnxsmith.analysis.targets.probing import probe_target

        return probe_target(as_model(model), target).figures
    return assess(as_model(model), target).figures


@public_errors()
def export_schemas(model: Model, path: PathLike) -> None:
    """Write the model's registered schemas to a .json or .yaml file."""
    export_registered(as_model(model), Path(path))


@public_errors()
def register_with_onnx(model: Model) -> Registration:
    """Put the model's registered schemas, with their shape rules, into this process's onnx.

    They stay until the result's `close()` is called, or its `with` block ends.
    """
    schemas = registered_schemas(as_model(model))
    return Registration(schemas, skeleton(Model(functions=model.functions)).functions)
