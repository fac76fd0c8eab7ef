"""Lines of text as a model's token ids, or as its string input."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from onnxsmith.analysis.running.dimensions import Dimensions, words_of
from onnxsmith.analysis.running.samples.sample_set import Sample, SampleSet
from onnxsmith.errors import Error, os_errors
from onnxsmith.formats.content import read_whole, text_of
from onnxsmith.model import DType, Model
from onnxsmith.model.dtypes import INTEGERS
from onnxsmith.model.scope import required_inputs

_MOST_BYTES = 256 << 20
_MOST_TOKENS = 512  # where neither the model nor the tokenizer sets a length


class _Tokenizer:
    def __init__(self, path: Path) -> None:
        try:
            import tokenizers
        except ImportError:
            raise Error(
                "Text samples need the tokenizers library: pip install tokenizers"
            ) from None
        self._library: Any = tokenizers
        text = _read_text(path)
        try:
            self._tokenizer = self._library.Tokenizer.from_str(text)
            # Release 1.0 changed the API, and transformers still requires the older one.
            is_new = hasattr(self._tokenizer, "compile")
            self._compiled = self._tokenizer.compile() if is_new else None
        except Exception as error:  # the older one raises Exception itself
            raise Error(f"{path.name} is not a tokenizer.json: {error}") from None
        padding, truncation = self._tokenizer.padding, self._tokenizer.truncation
        setting: Any = getattr if is_new else dict.get
        self.pad_id = setting(padding, "pad_id") if padding else 0
        self.most_tokens = setting(truncation, "max_length") if truncation else _MOST_TOKENS

    def encode(self, line: str, most: int) -> tuple[list[int], list[int]]:
        """The ids and the type ids, without padding."""
        try:
            if self._compiled:
                truncation = self._library.Truncation(most)
                encoding = self._compiled.encode(line, padding=None, truncation=truncation)
            else:
                self._tokenizer.no_padding()
                self._tokenizer.enable_truncation(most)
                encoding = self._tokenizer.encode(line)
        except Exception as error:
            raise Error(f"The tokenizer cannot encode it: {error}") from None
        return encoding.ids, encoding.type_ids


def _read_text(path: Path) -> str:
    with os_errors(f"read {path}"):
        data = read_whole(path, _MOST_BYTES)
    try:
        return text_of(data)
    except Error as error:
        raise Error(f"Cannot read {path}. {error}") from None


def text_samples(paths: Sequence[Path], tokenizer: Path | None) -> list[Sample]:
    """One for each line that is not blank."""
    read = partial(_read_tokens, _Tokenizer(tokenizer)) if tokenizer else _read_string
    samples = [
        Sample(f"{path.name}:{number}", partial(read, line.strip()))
        for path in paths
        for number, line in enumerate(_read_text(path).split("\n"), 1)
        if line.strip()
    ]
    if not samples:
        raise Error(f"{paths[0].name} holds no text.")
    return samples


def string_input(model: Model) -> str | None:
    inputs = required_inputs(model)
    return next((i.name for i in inputs if i.type and i.type.dtype == DType.STRING), None)


def _read_string(line: str, model: Model, _: SampleSet) -> dict[str, Any]:
    if (name := string_input(model)) is None:
        raise Error("The model takes no strings, so text needs --tokenizer tokenizer.json.")
    shape = [size if isinstance(size, int) else 1 for size in Dimensions(model).shapes[name]]
    return {name: np.full(shape, line, object)}


def _read_tokens(
    tokenizer: _Tokenizer, line: str, model: Model, samples: SampleSet
) -> dict[str, Any]:
    dimensions = Dimensions(model)
    inputs = [i for i in required_inputs(model) if len(dimensions.shapes[i.name]) in (1, 2)]
    words = {info.name: words_of(info.name) for info in inputs}
    masks = [name for name in words if "mask" in words[name]]
    types = [name for name in words if re.search("type|segment", words[name])]
    candidates = [
        info.name
        for info in inputs
        if info.type and info.type.dtype in INTEGERS and info.name not in (*masks, *types)
    ]
    if not candidates:
        raise Error("No input of the model takes token ids.")
    name = min(
        candidates,
        key=lambda each: ("pos" in words[each], not re.search("ids|token", words[each])),
    )
    *leading, length = (
        samples.dims.get(size) if isinstance(size, str) else size
        for size in dimensions.shapes[name]
    )
    ids, type_ids = tokenizer.encode(line, length or tokenizer.most_tokens)
    if not ids:
        raise Error("The tokenizer makes no tokens of it.")

    def padded(row: list[int], filler: int = 0) -> Any:
        row = row + [filler] * ((length or 0) - len(row))
        return np.tile(np.array(row, np.int64), [*(size or 1 for size in leading), 1])

    return {
        name: padded(ids, tokenizer.pad_id),
        **{each: padded([1] * len(ids)) for each in masks},
        **{each: padded(type_ids) for each in types},
    }
