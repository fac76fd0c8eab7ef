"""Patterns, the matcher that finds them, and rules that replace them.

This works on a `Builder` and on a `Rewriter`. `transforms/rewriting/rules.py` applies it to models.
"""

from onnxsmith.matching.graph import Matchable
from onnxsmith.matching.matcher import Match, closest_miss, matches_at
from onnxsmith.matching.pattern import Capture, Constant, Pattern, PatternNode
from onnxsmith.matching.rules import Rule, Rules
from onnxsmith.matching.syntax import parse_pattern

__all__ = [
    "Capture",
    "Constant",
    "Match",
    "Matchable",
    "Pattern",
    "PatternNode",
    "Rule",
    "Rules",
    "closest_miss",
    "matches_at",
    "parse_pattern",
]
