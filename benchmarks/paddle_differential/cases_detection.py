"""Cases for the operators of detectors."""

from typing import Any

import numpy as np
from drawing import Draw, call, case


def boxes(r: Draw, *outer: int) -> Any:
    """Some have swapped corners. None is of a kind that docs/paddle.md lists as differing."""
    corners, sides = (
        r.values([*outer, 2], "float32", -2, 20),
        r.values([*outer, 2], "float32", 5, 20),
    )
    swapped = r.rng.random(outer) < r.pick(0, 0, 0.2)
    sides[swapped, r.int(0, 1)] *= -0.25
    return np.concatenate([corners, corners + sides], -1)


@case("roi_align nms multiclass_nms3 yolo_box")
def detection(r: Draw, name: str) -> Any:
    counts = r.ints(r.int(1, 3), 0, 12)
    images, total = len(counts), sum(counts)
    if name == "nms":
        return call(name, r.feed(boxes(r, r.int(1, 30)), [1]), r.real(0.1, 0.7))
    if name == "roi_align":
        corners = np.sort(boxes(r, total).reshape(-1, 2, 2), 1)  # swapped ones can give 0 / 0
        regions, numbers = r.feed(corners.reshape(-1, 4), [1]), r.feed(np.int32(counts))
        return call(
            name,
            r.tensor([images, 2, 9, 11]),
            regions,
            numbers,
            *r.ints(2, 1, 3),
            r.pick(1.0, 0.25),
            r.pick(-1, 0, 2),
            r.flag(),
        )
    if name == "yolo_box":
        classes, anchors, aware = r.int(1, 3), r.int(1, 3), r.flag()
        x = r.tensor([images, anchors * (5 + classes + aware), *r.ints(2, 2, 4)], fixed=[1])
        sizes = r.tensor([images, 2], "int32", 50, 200, [1])
        return call(
            name,
            x,
            sizes,
            r.ints(2 * anchors, 5, 30),
            classes,
            r.real(0, 0.6),
            r.pick(8, 32),
            r.flag(),
            r.pick(1.0, 1.2),
            aware,
            r.real(0.1, 0.9),
        )
    if r.int(0, 2):
        operands = (
            r.feed(boxes(r, images, 20), [2]),
            r.tensor([images, 3, 20], "float32", 0, 1),
            None,
        )
    else:
        operands = (
            r.feed(boxes(r, total, 3), [2]),
            r.tensor([total, 3], "float32", 0, 1),
            r.feed(np.int32(counts)),
        )
    return call(
        name,
        *operands,
        r.pick(0.1, 0.5, 1.0),
        r.pick(-1, 5, 100),
        r.pick(-1, 4, 100),
        r.real(0.1, 0.7),
        r.flag(),
        1.0,
        r.int(-1, 1),
    )
