"""Ranks commands for the command palette."""

import re
from collections.abc import Sequence

from onnxsmith.ui.actions import Action

# Other words for a command, by its title. The first command to list a word ranks first for it.
SYNONYMS = {
    "Simplify": "optimize optimise onnxsim onnxslim slim constant folding clean shrink",
    "Fuse": "optimize optimise fusion layernorm gelu attention",
    "Decompose": "unfuse expand lower contrib portable",
    "To Float16": "fp16 f16 half precision bf16 bfloat16 convert compress shrink",
    "To Float32": "fp32 f32 single full precision convert",
    "Quantize": "int8 int4 quantise quantization qdq static calibrate ptq compress shrink",
    "Quantize to Int8": "quantise quantization dynamic uint8 compress shrink",
    "Quantize Weights": "quantise int4 4-bit llm matmulnbits blocks compress shrink",
    "Dequantize": "unquantize remove qdq qoperator float",
    "Int64 to Int32": "i64 i32 narrow cast convert",
    "Convert Opset": "upgrade downgrade version ir",
    "Set Input Shape": "resize reshape dimensions dims static dynamic symbolic fix",
    "Set Batch": "size dynamic static rebatch",
    "Infer Shapes": "inference types value_info",
    "Remove Dead Nodes": "prune unused dce eliminate clean",
    "Extract": "prune cut split crop trim slice subgraph submodel",
    "Remove Layers": "prune truncate blocks depth",
    "Merge": "join combine concatenate compose chain",
    "Lower Random Ops": "deterministic seed noise reproducible dropout freeze",
    "Randomize Weights": "randomise anonymize obfuscate scramble share",
    "Strip": "anonymize obfuscate metadata names docstrings privacy",
    "Normalize Input": "normalise preprocessing mean std imagenet",
    "Input to NHWC": "transpose layout channels last",
    "Input to NCHW": "transpose layout channels first",
    "Input to Constant": "freeze bake initializer",
    "Change Input or Output Dtype": "cast type uint8",
    "Rename by Pattern": "regex replace prefix",
    "Change Operator": "replace swap op",
    "Repair All That Is Safe": "fix errors problems",
    "Register Schemas": "custom operators ops plugin",
    "Import Paddle JSON": "paddlepaddle paddle2onnx pir convert",
    "Apply Recipe": "replay macro script",
    "Fit to Target": "deploy tensorrt openvino qnn coreml compatibility",
    "Delete": "remove erase",
    "Delete and Reconnect": "bypass dissolve remove",
    "Add Node": "insert operator create",
    "Find": "search locate",
    "Find Similar": "replace pattern subgraph match rewrite rules",
    "Apply to All Similar": "repeat propagate edit layers",
    "Show Changes": "diff last step",
    "Export Picture": "screenshot image png svg pdf",
    "Preferences": "settings options theme dark light",
}
_RANKS = {title: rank for rank, title in enumerate(SYNONYMS)}
_WORD = re.compile(r"\w+")
Score = tuple[int, int]


def score(action: Action, query: str) -> Score | None:
    """Lower is better. None if a word of the query is nowhere in the command."""
    title = action.title.rstrip("…")
    wanted, named = _words(query), _words(title)
    if not wanted:
        return 0, 0
    synonyms = _words(SYNONYMS.get(title, ""))
    if _start_words(wanted, named):
        in_order = named[0].startswith(wanted[0])
        return 0 if wanted == named else 1 if in_order else 2, len(named)
    rank = _RANKS.get(title, len(_RANKS))
    for tier, words in enumerate((synonyms, [*synonyms, *_words(action.menu)]), 3):
        if _start_words(wanted, [*named, *words]):
            return tier, rank
    if all(word in title.casefold() for word in wanted):
        return 5, len(named)
    return (6, rank) if _start_words(wanted, [*named, *synonyms, *_words(action.help)]) else None


def _words(text: str) -> list[str]:
    return _WORD.findall(text.casefold())


def _start_words(wanted: Sequence[str], words: Sequence[str]) -> bool:
    return all(any(word.startswith(each) for word in words) for each in wanted)
