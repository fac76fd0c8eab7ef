"""What the whole-graph transforms share. No transform is declared here."""

from onnxsmith.operators import NotApplicable
from onnxsmith.transforms.rewriting.rewriter import Rewriter, rewrite, rewriters
from onnxsmith.transforms.rewriting.type_lookup import TypeLookup

__all__ = ["NotApplicable", "Rewriter", "TypeLookup", "rewrite", "rewriters"]
