"""File and socket names that stand for a path."""

import os

from PySide6.QtCore import QCryptographicHash


def digest_of(path: str) -> str:
    """SHA-256, in hexadecimal. By Qt, since hashlib would load OpenSSL at every start."""
    algorithm = QCryptographicHash.Algorithm.Sha256
    return QCryptographicHash.hash(os.fsencode(path), algorithm).data().hex()
