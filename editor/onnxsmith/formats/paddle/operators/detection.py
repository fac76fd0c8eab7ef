"""Boxes: decoding, suppression and region pooling."""

import math

import numpy as np

from onnxsmith.builder import Builder, Value, layers
from onnxsmith.builder.idioms import along, count_up, join_last, repeated_indices, select
from onnxsmith.errors import Error
from onnxsmith.formats.paddle.call import Call, Results, converts
from onnxsmith.model import DType


@converts("roi_align")
def roi_align(b: Builder, op: Call) -> Value:
    x, boxes, aligned = op[0], op[1], op.get("aligned", False)
    height, width = op.get("pooled_height"), op.get("pooled_width")
    images = (
        repeated_indices(b, op[2])
        if op.optional(2)
        else b.full(b.shape(boxes, 0, 1), 0, DType.INT64)
    )
    scale, samples = float(op.get("spatial_scale")), op.get("sampling_ratio")
    return layers.roi_align(b, x, boxes, images, (height, width), scale, samples, aligned)


def _suppress(
    b: Builder,
    boxes: Value,
    scores: Value,
    most: int,
    overlap: float,
    least: float | None = None,
    *,
    in_pixels: bool = False,
) -> list[Value]:
    """The batch, class and box of each survivor."""
    low, high = b.ops("Split", 2, b.cast(boxes, DType.FLOAT), axis=2)
    # To Paddle a box with its corners swapped is empty. ONNX would swap them back.
    high = select(b, high < low, low, high + 1) if in_pixels else b.op("Max", low, high)
    limits = [most], [float(overlap)], None if least is None else [float(least)]
    kept = b.op(
        "NonMaxSuppression", b.op("Concat", low, high, axis=2), b.cast(scores, DType.FLOAT), *limits
    )
    return [b.op("Gather", kept, column, axis=1) for column in range(3)]


@converts("nms")
def nms(b: Builder, op: Call) -> Value:
    scores = b.unsqueeze(-count_up(b, b.size(op[0], 0)), [0, 1])
    return _suppress(b, b.unsqueeze(op[0], [0]), scores, 2**31 - 1, op.get("threshold"))[2]


def _order(b: Builder, keys: Value, *, descending: bool = False) -> Value:
    """Equal keys keep their order."""
    return b.ops("TopK", 2, keys, b.shape(keys), largest=int(descending))[1]


def _candidates(b: Builder, op: Call, scores: Value, class_axis: int) -> Value:
    """The scores, with -inf for the background and beyond the best `nms_top_k` of each class."""
    background, most = op.get("background_label"), op.get("nms_top_k")
    if background >= 0:
        is_background = b.op("Equal", count_up(b, b.size(scores, class_axis)), background)
        scores = select(b, along(b, is_background, class_axis, 3), -math.inf, scores)
    count = b.size(scores, 2)
    if most < 0 or (count.ints and count.ints[0] <= most):
        return scores
    best, places = b.ops("TopK", 2, scores, b.sizes(b.op("Min", count, most)), axis=2, sorted=0)
    nothing = b.op("Expand", b.constant(-math.inf, scores.dtype), b.shape(scores))
    return b.op("ScatterElements", nothing, places, best, axis=2)


@converts("multiclass_nms3")
def multiclass_nms(b: Builder, op: Call) -> Results:
    boxes, scores = op[0], op[1]
    overlap, keep = op.get("nms_threshold"), op.get("keep_top_k")
    if op.get("nms_eta") < 1 and overlap > 0.5:
        raise op.refusal("nms_eta", "ONNX cannot lower the threshold as it goes")
    if isinstance(boxes.dims[2], int) and boxes.dims[2] != 4:
        raise Error("ONNX suppresses rectangles only, and these boxes are polygons.")
    shared_boxes, classes = scores.rank == 3, b.size(scores, 1)
    limits = keep if keep >= 0 else 2**31 - 1, overlap, op.get("score_threshold")
    op.translation.note(
        "NonMaxSuppression can keep other boxes than Paddle if a box has its corners swapped."
    )
    if in_pixels := not op.get("normalized"):
        op.translation.note(
            "NonMaxSuppression counts boxes that lie less than a pixel apart as overlapping, and "
            "Paddle does not. Results can differ for boxes that are only a few pixels wide."
        )
    if shared_boxes:
        images, count = b.size(scores, 0), b.size(scores, 2)
        image, label, box = _suppress(
            b, boxes, _candidates(b, op, scores, 1), *limits, in_pixels=in_pixels
        )
        index = image * count + box
        score = b.op("Gather", b.reshape(scores, -1), (image * classes + label) * count + box)
        key = image * classes + label
    else:
        # Each class has boxes of its own, so classes serve as ONNX's batch, and images as classes.
        images, count = b.size(op[2], 0), b.size(scores, 0)
        is_own = b.op("Equal", repeated_indices(b, op[2]), b.unsqueeze(count_up(b, images), [1]))
        spread = select(b, is_own, b.unsqueeze(b.transpose(scores, [1, 0]), [1]), -math.inf)
        label, image, box = _suppress(
            b,
            b.transpose(boxes, [1, 0, 2]),
            _candidates(b, op, spread, 0),
            *limits,
            in_pixels=in_pixels,
        )
        index = box * classes + label
        score = b.op("Gather", b.reshape(scores, -1), index)
        key = (image * classes + label) * count + box

    def membership(chosen: Value) -> Value:
        """For each image a row, with 1 under its own detections."""
        rows = b.unsqueeze(count_up(b, images), [1])
        return b.cast(b.op("Equal", rows, b.op("Gather", image, chosen)), DType.INT32)

    chosen = _order(b, score, descending=True)
    if keep >= 0:
        own = membership(chosen)
        ranks = b.op("ReduceSum", b.op("CumSum", own, 1) * own, [0], keepdims=0)
        chosen = b.op("Compress", chosen, ranks <= keep, axis=0)
    chosen = b.op("Gather", chosen, _order(b, b.op("Gather", key, chosen)))
    label, score, index = (b.op("Gather", each, chosen) for each in (label, score, index))
    corners = b.op("Gather", b.reshape(boxes, -1, 4), index)
    rows = b.op(
        "Concat",
        b.unsqueeze(b.cast(label, score.dtype), [1]),
        b.unsqueeze(score, [1]),
        corners,
        axis=1,
    )
    return (
        rows,
        b.unsqueeze(b.cast(index, DType.INT32), [1]),
        b.op("ReduceSum", membership(chosen), [1], keepdims=0),
    )


@converts("yolo_box")
def yolo_box(b: Builder, op: Call) -> Results:
    x, classes, stretch = op[0], op.get("class_num"), op.get("scale_x_y", 1)
    anchors = np.reshape(op.get("anchors"), (-1, 1, 1, 2))
    count, share = len(anchors), op.get("iou_aware_factor", 0.5)
    height, width = b.size(x, 2), b.size(x, 3)
    cells = b.slice(x, 1, count) if op.get("iou_aware", False) else x
    cells = b.transpose(b.reshape(cells, 0, count, 5 + classes, height, width), [0, 1, 3, 4, 2])
    centre, size, confidence, chances = b.ops("Split", 4, cells, [2, 2, 1, classes], axis=4)
    confidence = b.op("Sigmoid", confidence)
    if op.get("iou_aware", False):
        overlap = b.unsqueeze(b.op("Sigmoid", b.slice(x, 1, 0, count)), [4])
        confidence = b.op("Pow", confidence, 1 - share) * b.op("Pow", overlap, share)
    # Pairs are (x, y) from here on.
    grid = b.cast(
        join_last(b, [count_up(b, width), b.unsqueeze(count_up(b, height), [1])]), x.dtype
    )
    picture = b.unsqueeze(b.cast(b.op("Gather", op[1], [1, 0], axis=1), x.dtype), [1, 2, 3])
    cell = picture / b.cast(b.sizes(width, height), x.dtype)
    centre = (grid + b.op("Sigmoid", centre) * stretch - (stretch - 1) / 2) * cell
    half = b.op("Exp", size) * (anchors / op.get("downsample_ratio") / 2) * cell
    low, high = centre - half, centre + half
    if op.get("clip_bbox"):
        low, high = b.op("Max", low, 0), b.op("Min", high, picture - 1)
    unsure = confidence < op.get("conf_thresh")
    boxes = select(b, unsure, 0, b.op("Concat", low, high, axis=4))
    scores = select(b, unsure, 0, confidence * b.op("Sigmoid", chances))
    return b.reshape(boxes, 0, -1, 4), b.reshape(scores, 0, -1, classes)
