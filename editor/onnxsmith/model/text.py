"""A model's text. Bytes that are not UTF-8 are held as lone surrogates, so that none is lost."""

import re
from collections.abc import Iterable

from onnxsmith.errors import Error

_HIDDEN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f\ud800-\udfff\ufffe\uffff]")
_ESCAPED_BYTES = range(0xDC80, 0xDD00)


def decode_text(data: bytes) -> str:
    return data.decode("utf-8", "surrogateescape")


def encode_text(text: str) -> bytes:
    try:
        return text.encode("utf-8", "surrogateescape")
    except UnicodeEncodeError as error:
        raise Error(
            f"{shown(text[error.start])} is half of a character, which no file can hold."
        ) from None


def _spell(match: re.Match[str]) -> str:
    code = ord(match[0])
    return f"\\x{code & 0xFF:02x}" if code < 0x80 or code in _ESCAPED_BYTES else f"\\u{code:04x}"


def shown(text: str) -> str:
    """Text that is safe to print: stray bytes and control characters are escaped."""
    return text if text.isprintable() else _HIDDEN.sub(_spell, text)


def quoted(name: str) -> str:
    return f"“{shown(name if len(name) <= 200 else name[:200] + '…')}”"


def listed(names: list[str], limit: int = 4) -> str:
    """Some names in quotes, and how many more there are."""
    items = [quoted(name) for name in names[:limit]]
    if len(names) > limit:
        items.append(f"{len(names) - limit:,} more")
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def suggestion(name: str, known: Iterable[str]) -> str:
    """A question that offers the closest of the known names, if one is close."""
    import difflib

    lowered = {each.lower(): each for each in known}
    close = difflib.get_close_matches(name[:100].lower(), lowered, 1, 0.75)
    return f"Did you mean {quoted(lowered[close[0]])}?" if close else ""


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def byte_size(size: float) -> str:
    if size < 1000:
        return counted(int(size), "byte")
    return _scaled(size, (" kB", " MB", " GB", " TB"))


def short_count(number: int) -> str:
    """A large count in a few characters, such as 22.6 M."""
    return f"{number:,}" if number < 100_000 else _scaled(number, (" k", " M", " B", " T"))


def _scaled(number: float, units: tuple[str, ...]) -> str:
    step = 0
    number /= 1000
    while number >= 999.5 and step < len(units) - 1:
        number /= 1000
        step += 1
    return f"{number:.3g}{units[step]}"
