"""Rounds weights so that their errors cancel on correlated inputs, as GPTQ does.

Each weight takes up the errors of those before it. Only inputs within one block of columns are
related to each other, which keeps time and memory linear in the width of a layer.
"""

import math

import numpy as np

from onnxsmith.model import Array
from onnxsmith.transforms.quantizing.layers import Layer

_BLOCK = 128
_MOST_PATCHES = 128  # of one sample
_DAMPING = 0.01  # of the mean square, so that an input that the samples left idle still counts


class InputMoments:
    """A reducer: the sums of products of the inputs that a layer's weights are multiplied with."""

    def __init__(self, layer: Layer) -> None:
        node, dims = layer.node, layer.weight.dims
        self._groups, self._width = node.get("group", 1), dims[1 - layer.axis]
        self._kernel = np.array(dims[2:], int)
        ones = np.ones_like(self._kernel)
        self._strides = np.array(node.get("strides", ones), int)
        self._dilations = np.array(node.get("dilations", ones), int)
        self._reach = (self._kernel - 1) * self._dilations
        pads = np.array(node.get("pads", [0] * 2 * len(ones)), int).reshape(2, -1)
        is_same = node.get("auto_pad", "").startswith("SAME")
        self._pads = np.stack([self._reach // 2, -(-self._reach // 2)]) if is_same else pads
        self.count = 0
        self._sums: Array = np.zeros((), "f4")  # [groups, blocks, columns, columns]

    def add(self, value: Array) -> None:
        if value.size:
            patches = self._patches(value)
            columns = _in_blocks(patches.reshape(len(patches), self._groups, -1).swapaxes(0, 1))
            with np.errstate(all="ignore"):
                self._sums = self._sums + columns @ columns.swapaxes(2, 3)
            self.count += len(patches)

    def _patches(self, value: Array) -> Array:
        """What the kernel covers at some of its places, as [places, channels, positions]."""
        sizes = np.array(value.shape[value.ndim - len(self._kernel) :], int)
        images = value.reshape(-1, self._groups * self._width, math.prod(sizes))
        steps = np.maximum((sizes + self._pads.sum(0) - self._reach - 1) // self._strides + 1, 1)
        total = len(images) * math.prod(steps)
        chosen = np.random.default_rng(self.count).choice(total, min(total, _MOST_PATCHES), False)
        image, *place = np.unravel_index(np.sort(chosen), (len(images), *steps))
        offsets = np.indices(self._kernel.tolist()).reshape(len(sizes), math.prod(self._kernel))
        flat, inside = np.zeros((len(image), 1), int), np.ones((len(image), 1), bool)
        for axis, size in enumerate(sizes):
            start = place[axis] * self._strides[axis] - self._pads[0, axis]
            at = start[:, None] + offsets[axis] * self._dilations[axis]
            flat, inside = flat * size + at.clip(0, size - 1), inside & (at >= 0) & (at < size)
        patches: Array = images[image[:, None], :, flat] * inside[..., None]
        return patches.swapaxes(1, 2)

    def feedback(self, factors: Array | None) -> Array | None:
        """At [..., i, j], how much of weight i's error weight j takes up.

        The layer reads its channels divided by `factors`.
        """
        moments = self._sums.astype("f8")
        if not self.count or not np.isfinite(moments).all():
            return None
        if factors is not None:
            divisors = np.repeat(factors.reshape(self._groups, 1, -1), math.prod(self._kernel), 2)
            gains = _in_blocks(1 / divisors.astype("f8"))
            moments *= gains * gains.swapaxes(2, 3)
        squares = np.einsum("...ii->...i", moments)
        # The fewer the patches, the more of their correlation is chance.
        chance = squares * (squares.shape[-1] / self.count)
        squares += chance + _DAMPING * squares.mean(-1, keepdims=True) + 1e-30
        upper = np.linalg.cholesky(moments[..., ::-1, ::-1])[..., ::-1, ::-1]
        shares: Array = upper / np.einsum("...ii->...i", upper)[..., None, :]
        return shares.astype("f4")


def round_with_feedback(exact: Array, feedback: Array, low: Array, high: Array) -> Array:
    """`exact` and its bounds are [output channels, input channels of a group, positions]."""
    groups, columns = len(feedback), exact[0].size
    values, low, high = (_in_blocks(a.reshape(groups, -1, columns)) for a in (exact, low, high))
    errors, shares = np.empty_like(values), np.ascontiguousarray(feedback.swapaxes(2, 3))
    for j in range(values.shape[2]):
        carried = (shares[:, :, None, j, :j] @ errors[:, :, :j])[:, :, 0]
        rounded = np.rint(values[:, :, j] + carried).clip(low[:, :, j], high[:, :, j])
        errors[:, :, j] = values[:, :, j] - rounded
        values[:, :, j] = rounded
    rows = values.reshape(groups, -1, values.shape[3])[:, :columns].swapaxes(1, 2)
    return rows.reshape(exact.shape)


def _in_blocks(array: Array) -> Array:
    """From [groups, rows, columns] to a padded copy of [groups, blocks, columns, rows]."""
    groups, rows, columns = array.shape
    blocks = -(-columns // _BLOCK)
    padded = np.zeros((groups, blocks * -(-columns // blocks), rows), array.dtype)
    padded[:, :columns] = array.swapaxes(1, 2)
    return padded.reshape(groups, blocks, -1, rows)
