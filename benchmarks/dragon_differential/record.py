"""Runs random operator calls in Dragon 0.3.0, and saves each with Dragon's outputs.

It needs Python 3.9 with seeta-dragon, packaging, numpy<1.24 and protobuf<3.21, and a system with
fork: Dragon ends the process on a call that it does not accept, and such a call is skipped.

    python record.py FOLDER [CASES_OF_EACH_KIND]
"""

import os
import re
import sys
from pathlib import Path

import dragon
import numpy as np
from cases import CASES, Dice


def manual_saver():
    """The function that the manual gives to users, so that it is tested too."""
    manual = (Path(__file__).parents[2] / "docs" / "dragon.md").read_text(encoding="utf-8")
    names = {}
    exec(re.search(r"```python\n(import os.*?)```", manual, re.DOTALL)[1], names)
    return names["save_for_onnx"]


def record(case, seed, folder):
    arrays, function = case(Dice(seed))
    results = function(*map(dragon.constant, arrays))
    results = results if isinstance(results, (list, tuple)) else [results]
    recorded = {f"in{at}": array for at, array in enumerate(arrays)}
    recorded.update((f"out{at}", y.numpy().copy()) for at, y in enumerate(results))
    # New tensors, since Dragon reshapes some inputs in place.
    manual_saver()(function, list(map(dragon.constant, arrays)), folder)
    np.savez(folder / "io.npz", **recorded)


def main(folder, count=40):
    for case in CASES:
        saved = 0
        for seed in range(int(count)):
            if not os.fork():
                os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
                try:
                    record(case, seed, Path(folder, f"{case.__name__}_{seed}"))
                    os._exit(0)
                finally:
                    os._exit(1)
            saved += not os.wait()[1]
        print(f"{case.__name__}: {saved} of {count}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
