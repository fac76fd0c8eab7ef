"""Write .pdmodel files and Paddle's outputs for them. Run it with the Python of Paddle 2.6.

Each is then converted by the script that onnxsmith's error message gives, in Paddle 3.
"""

import argparse
import subprocess
from pathlib import Path
from typing import Any

import numpy as np
import paddle
from paddle import nn


class Recognizer(nn.Layer):
    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2D(3, 4, 3, padding=1), nn.BatchNorm2D(4), nn.Hardswish())
        self.lstm = nn.LSTM(4, 5, direction="bidirect")
        self.head, self.unused = nn.Linear(10, 3), nn.Linear(2, 2)

    def forward(self, x: Any) -> Any:
        columns = nn.functional.interpolate(self.stem(x), scale_factor=2).mean(2)
        return nn.functional.softmax(self.head(self.lstm(columns.transpose([0, 2, 1]))[0]))


class Branching(nn.Layer):
    def __init__(self) -> None:
        super().__init__()
        self.layer = nn.Linear(4, 4)

    def forward(self, x: Any) -> Any:
        for _ in range(paddle.shape(x)[0]):
            x = self.layer(x)
        return x * 2 if x.sum() > 0 else self.layer(x)


MODELS = {
    "recognizer": (Recognizer, [3, 4, 6]),
    "branching": (Branching, [4]),
    "transformer": (lambda: nn.TransformerEncoderLayer(8, 2, 16), [5, 8]),
    "mobilenet": (lambda: paddle.vision.models.mobilenet_v3_small(scale=0.35), [3, 32, 32]),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--paddle3", required=True, help="the Python that has Paddle 3")
    parser.add_argument("--script", required=True, help="convert.py, from the message")
    args = parser.parse_args()
    paddle.seed(0)
    for name, (make, shape) in MODELS.items():
        layer, folder = make(), args.folder / f"pdmodel_{name}-0-0"
        layer.eval()
        x = paddle.randn([2, *shape])
        expected = layer(x).numpy()
        spec = paddle.static.InputSpec([None, *shape], name="x")
        paddle.jit.save(layer, str(folder / "inference"), [spec])
        np.savez(folder / "io.npz", in0=x.numpy(), out0=expected)
        subprocess.run([args.paddle3, args.script, folder / "inference.pdmodel"], check=True)


if __name__ == "__main__":
    main()
