"""Small models whose runs can be worked out by hand, and samples for them."""

import numpy as np
from PIL import Image

CHAIN = """
g (float[N, 3] x) => (float[N, 3] y) <float[3] w = {2, 3, 4}> {
  [scale] scaled = Mul(x, w)
  [clip] positive = LeakyRelu<alpha = 0.0>(scaled)
  [flip] y = Neg(positive)
}"""
OUT_OF_RANGE = """
g (float[n] x) => (float[1] y) <int64[1] far = {99}> {
  a = Relu(x)
  picked = Gather(a, far)
  y = Neg(picked)
}"""
# It returns at once for 0 turns, and never for the turns that it is given by default.
ENDLESS = """
g (float[2] x, int64 turns) => (float[2] y) <bool go = {1}, int64 turns = {4611686018427387904}> {
  y = Loop(turns, go, x) <body = turn (int64 i, bool c, float[2] s) => (bool d, float[2] t) {
    d = Identity(c)
    t = Neg(s)
  }>
}"""
NOISY = """
g (float[64] x) => (float[64] y, float[64] plain) {
  noise = RandomNormalLike(x)
  y = Add(x, noise)
  plain = Neg(x)
}"""


def write_photos(folder, count):
    """Noise, each of another size."""
    folder.mkdir(exist_ok=True)
    for n in range(count):
        pixels = np.random.default_rng(n).integers(0, 256, (8 + n, 10, 3), np.uint8)
        Image.fromarray(pixels).save(folder / f"{n}.png")
    return folder
