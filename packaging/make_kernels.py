"""Writes resources/targets/kernels/ from the kernel registry of the installed onnxruntime.

The CUDA table needs the package onnxruntime-gpu, with the libraries that its providers load.
"""

import os
import textwrap
from collections import defaultdict
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnx.defs
import onnxruntime
from onnxruntime.capi._pybind_state import get_all_opkernel_def

from onnxsmith.model import dtype_name, parse_dtype
from onnxsmith.operators import versions_of
from onnxsmith.operators.catalogue import last_known_opset

FOLDER = Path(__file__).parents[1] / "resources" / "targets" / "kernels"
CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
NAMES = {CPU: "onnxruntime-cpu", CUDA: "onnxruntime-cuda"}
SETS = {
    "float8": "float8e4m3fn float8e4m3fnuz float8e5m2 float8e5m2fnuz",
    "integers": "int8 int16 int32 int64 uint8 uint16 uint32 uint64",
    "floats": "float16 float32 float64",
}
_CONTAINERS = {"seq": "sequence", "map": "map", "optional": "optional"}


def _words(types, provider):
    found = set()
    for text in types:
        kind = text.partition("(")[0]
        if kind == "tensor":
            found.add(dtype_name(parse_dtype(text)))
        elif kind in _CONTAINERS:
            found.add(_CONTAINERS[kind])
    is_cast = provider == CPU and "float32" in found  # it inserts Casts around the node
    return found | {"float16"} if is_cast else found


def _dtypes_text(found):
    for name, members in SETS.items():
        if found >= set(members.split()):
            found = found - set(members.split()) | {name}
    return " ".join(sorted(found))


def _kernels(provider):
    """By operator and version: the dtypes of each kernel's type parameters."""
    found = defaultdict(list)
    for kernel in get_all_opkernel_def():
        if kernel.provider != provider or "internal" in kernel.domain:
            continue
        first, last = kernel.version_range
        name = f"{kernel.domain}.{kernel.op_name}".lstrip(".")
        versions = versions_of(kernel.op_name, kernel.domain)
        if not versions:
            found[name if kernel.domain else f"ai.onnx.{name}", None] = [{}]
        for version in versions:
            # A kernel without a last version is for its first alone.
            if version.since == first or first < version.since <= last < 2**31 - 1:
                used = {word for s in version.inputs + version.outputs for word in (s.name, s.type)}
                types = {k: _words(v, provider) for k, v in kernel.type_constraints.items()}
                _add(
                    found[name, version.since], {k: v for k, v in types.items() if v and k in used}
                )
    return found


def _add(kernels, new):
    """Two kernels that differ in one type parameter are one entry."""
    for old in kernels:
        if old.keys() == new.keys() and all(old[key] >= new[key] for key in old):
            return None
        if old.keys() == new.keys() and sum(old[key] != new[key] for key in old) <= 1:
            kernels.remove(old)
            return _add(kernels, {key: old[key] | new[key] for key in old})
    return kernels.append(new)


def _entries(provider):
    kernels = _kernels(provider)
    implemented = {*kernels, *_kernels(CPU)}
    for schema in onnx.defs.get_all_schemas_with_history():
        name = f"{schema.domain}.{schema.name}".lstrip(".")
        is_function = schema.has_function or schema.has_context_dependent_function
        if (
            is_function
            and "preview" not in name
            and (name, schema.since_version) not in implemented
        ):
            kernels[name, schema.since_version] = [{}]  # it is expanded
    versions = defaultdict(list)
    for (name, since), listed in kernels.items():
        for types in listed:
            text = ", ".join(f"{key}: {_dtypes_text(types[key])}" for key in sorted(types))
            versions[name, text].append(since)
    entries = defaultdict(list)
    for (name, text), listed in sorted(versions.items()):
        entries[_opsets_text(name, listed), text].append(name)
    return entries


def _opsets_text(name, listed):
    every = [version.since for version in versions_of(*name.rpartition(".")[::-2])]
    if set(every) <= set(listed):
        return ""
    ranges = []
    for since, after in zip(every, [*every[1:], last_known_opset() + 1], strict=True):
        if since in listed:
            first = ranges.pop()[0] if ranges and ranges[-1][1] == since - 1 else since
            ranges.append((first, after - 1))
    texts = [f"{a}..{'' if b == last_known_opset() else b}" for a, b in ranges]
    return texts[0] if len(texts) == 1 else f"[{', '.join(texts)}]"


def write_table(provider):
    lines = [
        "# Written by packaging/make_kernels.py. Expanded operators have no dtypes.",
        "version: 1",
        f"name: {NAMES[provider]}-kernels",
        f'release: "{onnxruntime.__version__}"',
        "source: The kernel registry of onnxruntime",
        "dtype_sets:",
        *(f"  {name}: {members}" for name, members in SETS.items()),
        "operators:",
    ]
    for (opsets, dtypes), names in _entries(provider).items():
        fields = [f"ops: {' '.join(names)}", opsets and f"opsets: {opsets}"]
        text = ", ".join(filter(None, [*fields, dtypes and f"dtypes: {{{dtypes}}}"]))
        lines += textwrap.wrap(f"- {{{text}}}", 120, subsequent_indent="   ")
    (FOLDER / f"{NAMES[provider]}.yaml").write_text("\n".join(lines) + "\n", encoding="utf-8")


if __name__ == "__main__":
    for each in NAMES.keys() & onnxruntime.get_available_providers():
        write_table(each)
