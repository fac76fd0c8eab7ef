"""Keys in hints, as this system's keyboards label them."""

import re
import sys

# Qt's Ctrl is the Command key there.
_ON_MACOS = {"Ctrl": "⌘", "Alt": "⌥", "Shift": "⇧"}


def native_keys(hint: str) -> str:
    if sys.platform == "darwin":
        return re.sub(r"\b(Ctrl|Alt|Shift)(\+|(?=-))", lambda found: _ON_MACOS[found[1]], hint)
    return hint
