"""Models with custom operators, and ways to look at types and problems."""

import json

import onnxsmith
from onnxsmith.analysis.shapes import infer_types
from onnxsmith.model import Scopes
from tests.support.models import DATA, parse

SCALE = DATA / "schemas" / "version-1.json"
FULL = DATA / "schemas" / "version-1-full.yaml"


def custom(text, version=1):
    """A model that imports com.example."""
    return parse(f'<ir_version: 10, opset_import: ["" : 18, "com.example" : {version}]>\n{text}')


def scaling_model():
    return custom("""
        g (float[batch, 3] x) => (float[batch, 3] y) {
            [scale] s = com.example.Scale <factor = 2.0> (x)
            [relu] r = Relu(s)
            [neg] y = Neg(r)
        }""")


def scale_with(**fields):
    """The text of a schema file: the Scale schema with some fields changed."""
    document = json.loads(SCALE.read_text())
    document["schemas"][0].update(fields)
    return json.dumps(document)


def types(model, graph="", **options):
    """The inferred types of the main graph, or of the one with this title, as text."""
    scope = next(each for each in Scopes(model) if graph in ("", each.place.title))
    return {name: str(found) for name, found in infer_types(model, **options)[scope.id].items()}


def kinds(model, severity=None):
    return sorted(p.kind for p in onnxsmith.check(model) if severity in (None, p.severity))
