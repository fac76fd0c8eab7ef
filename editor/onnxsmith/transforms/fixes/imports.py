"""Opset imports that nodes need and their model or function lacks."""

from functools import partial

from onnxsmith.analysis.schema_lookup import MissingImport, SchemaLookup
from onnxsmith.model import Edit, Scopes
from onnxsmith.model.descriptions import domain_text, within
from onnxsmith.model.text import counted
from onnxsmith.transforms import Report, transform
from onnxsmith.transforms.fixes.registry import register_safe_fix


@transform("Add Missing Imports", menu="Transform/Repair")
def add_missing_imports(edit: Edit) -> Report:
    """Import each domain that nodes use without an import, at the version that fits them."""
    return import_missing(edit, only_certain=False)


def import_missing(edit: Edit, *, only_certain: bool) -> Report:
    report = Report("No import is missing. Use convert-opset to change a version")
    for missing in SchemaLookup(Scopes(edit.model)).missing_imports():
        scope = edit[missing.scope]
        what = f"{domain_text(missing.domain)}{within(scope)}"
        if only_certain and not missing.is_certain:
            report.kept.append((f"The import of {what}", _doubt(missing)))
        elif scope.import_opset(missing.domain, missing.version):
            report.changed.append(f"Opset {scope.opset(missing.domain)} of {what}")
            if not missing.is_certain:
                report.notes.append(f"Check the outputs: {_doubt(missing)}.")
    if report.changed:
        one = f"Imported o{report.changed[0][1:]}"
        report.summary = (
            f"Added {counted(len(report.changed), 'import')}" if report.changed[1:] else one
        )
    return report


def _doubt(missing: MissingImport) -> str:
    return f"opset 12 fits as well as {missing.version}, and Softmax differs between them"


register_safe_fix(
    add_missing_imports, order=10, function=partial(import_missing, only_certain=True)
)
