"""The public names. `python -m tests.support.surface` adds new ones to their record."""

import argparse
import inspect
import pkgutil
import re
from importlib import import_module

import onnxsmith
from onnxsmith import plugin
from onnxsmith.cli import commands
from onnxsmith.cli.transform_command import TransformCommand
from onnxsmith.transforms import Transform
from tests.support.models import DATA

RECORD = DATA / "public-surface.txt"

# The members that are promised. The others of these classes may change.
MEMBERS = {
    "onnxsmith.Comparison": "divergence outputs same sqnr",
    "onnxsmith.Cost": "calls multiply_adds name operator output_bytes parameters scope seconds "
    "weight_bytes",
    "onnxsmith.Deviation": "absolute agrees cosine relative",
    "onnxsmith.Difference": "details kind scope section subject",
    "onnxsmith.Divergence": "first lines",
    "onnxsmith.Model": "doc_string functions graph ir_version metadata opset opsets producer_name "
    "producer_version to_proto",
    "onnxsmith.OutputPair": "deviation name_a name_b",
    "onnxsmith.Problem": "arguments fix kind message nodes remedy scope severity value",
    "onnxsmith.Profile": "nodes operators total",
    "onnxsmith.Registration": "close",
    "onnxsmith.plugin.Attribute": "name of value",
    "onnxsmith.plugin.CheckContext": "model problems scopes type",
    "onnxsmith.plugin.Edit": "find_node main model unique_name walk",
    "onnxsmith.plugin.Graph": "initializers inputs name nodes outputs value_info",
    "onnxsmith.plugin.GraphEdit": "add add_constant constant consumers graph id opset producer "
    "redirect remove remove_orphans replace set_tensor",
    "onnxsmith.plugin.Importer": "name read recognizes",
    "onnxsmith.plugin.Node": "attribute attributes doc_string domain get id input inputs is_op "
    "label metadata name of op_type outputs with_attribute without_attribute",
    "onnxsmith.plugin.NotApplicable": "reason",
    "onnxsmith.plugin.OpenOptions": "opset placeholders trust_external without_weights",
    "onnxsmith.plugin.Opened": "model notes path",
    "onnxsmith.plugin.Option": "choices help label maximum minimum verbatim when",
    "onnxsmith.plugin.Report": "changed kept notes summary",
    "onnxsmith.plugin.Rewriter": "array_of attribute constant consumers_of dtype_of emit op "
    "operand ops opset producer_of rank_of replace replace_outputs scope shape_of tensor_of "
    "type_of",
    "onnxsmith.plugin.Rules": "add",
    "onnxsmith.plugin.Tensor": "array dims dtype name of size with_array",
    "onnxsmith.plugin.Type": "dtype of shape",
    "onnxsmith.plugin.ValueInfo": "name type",
}
# Parameters that the manual leaves out.
_INTERNAL = {
    "onnxsmith.plugin.apply_rules(near_misses)",
    "onnxsmith.plugin.apply_rules(only_refused)",
    "onnxsmith.plugin.rewriters(types)",
}


def _members():
    """Those of `MEMBERS` that exist, with the parameters of the methods."""
    for path, names in MEMBERS.items():
        owner = pkgutil.resolve_name(path)
        bases = [each for each in owner.__mro__ if each.__module__.startswith("onnxsmith")]
        source = "".join(map(inspect.getsource, bases))
        fields = getattr(owner, "__dataclass_fields__", {})
        for name in names.split():
            member = getattr(owner, name, None)
            is_assigned = re.search(rf"self\.{name}\b[^\n(]* = ", source)
            if member is not None or name in fields or is_assigned:
                yield f"{path}.{name}"
            if inspect.isfunction(member):
                yield from _parameters(f"{path}.{name}", member)


def _parameters(path, function):
    return [f"{path}({each})" for each in inspect.signature(function).parameters if each != "self"]


def _flags(name, add_arguments):
    parser = argparse.ArgumentParser(add_help=False)
    add_arguments(parser)
    return [f"onnxsmith {name} {flag}" for flag in parser._option_string_actions]


def public_surface():
    lines = list(_members())
    for name in plugin.__all__:
        lines.append(f"onnxsmith.plugin.{name}")
        if inspect.isfunction(item := getattr(plugin, name)):
            lines += _parameters(f"onnxsmith.plugin.{name}", item)
    for name in onnxsmith.__all__:
        item = getattr(onnxsmith, name)
        lines.append(f"onnxsmith.{name}")
        if isinstance(item, Transform):
            lines += _flags(item.name, TransformCommand(item).add_arguments)
        if isinstance(item, Transform) or inspect.isfunction(item):
            lines += _parameters(f"onnxsmith.{name}", item)
    for module in pkgutil.iter_modules(commands.__path__):
        command = import_module(f"{commands.__name__}.{module.name}")
        lines += _flags(module.name.replace("_", "-"), command.add_arguments)
    return set(lines) - _INTERNAL


def recorded():
    return set(RECORD.read_text().splitlines()) if RECORD.exists() else set()


if __name__ == "__main__":
    RECORD.write_bytes(
        "".join(f"{line}\n" for line in sorted(recorded() | public_surface())).encode()
    )
