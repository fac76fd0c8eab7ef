"""Telling whether a file still holds what it held, without reading it."""

import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple


class Stamp(NamedTuple):
    """Which file this is, and which state of it."""

    identity: tuple[int, int]  # device and inode
    size: int
    modified: int  # nanoseconds
    links: int = 1
    # ctime, which no program can set back, and all else that moves it without a write.
    changed: int = 0
    attributes: tuple[object, ...] = ()

    def same_content(self, later: "Stamp") -> bool:
        if (self.size, self.modified) != (later.size, later.modified):
            return False
        explained = (self.links, self.attributes) != (later.links, later.attributes)
        return self.changed == later.changed or explained

    def same_state(self, later: "Stamp") -> bool:
        return self.identity == later.identity and self.same_content(later)


def stamp_of(file: Path | int) -> Stamp:
    """Of a path or a descriptor.

    ctime counts only on Linux. On Windows it is the time of creation. On macOS, merely opening
    a file from Finder moves it, through extended attributes that Python cannot read there.
    """
    status = os.stat(file)  # noqa: PTH116
    stamp = Stamp(
        (status.st_dev, status.st_ino), status.st_size, status.st_mtime_ns, status.st_nlink
    )
    if sys.platform == "linux":
        extended: tuple[object, ...] = ()
        with suppress(OSError):  # not every file system has them
            extended = tuple((name, os.getxattr(file, name)) for name in os.listxattr(file))
        attributes = (status.st_mode, status.st_uid, status.st_gid, *extended)
        stamp = stamp._replace(changed=status.st_ctime_ns, attributes=attributes)
    return stamp


def stamp_at(path: Path) -> Stamp | None:
    try:
        return stamp_of(path)
    except (OSError, ValueError):
        return None
