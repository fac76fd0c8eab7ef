"""Write random one-operator models and Paddle's outputs for them. Run it with Paddle's Python."""

import argparse
import faulthandler
import json
import multiprocessing
import os
import shutil
import zlib
from pathlib import Path
from typing import Any

import cases_complex  # noqa: F401
import cases_detection  # noqa: F401
import cases_elementwise  # noqa: F401
import cases_layers  # noqa: F401
import cases_programs  # noqa: F401
import cases_tensors  # noqa: F401
import numpy as np
import paddle
from drawing import CASES, Draw

ATTEMPTS = 4  # Paddle refuses some draws, such as a dtype that it has no kernel for
PATIENCE = 30  # seconds for one case; some draws make Paddle hang


def replace_operator(path: Path, old: str, new: str, attributes: dict[str, int]) -> None:
    document = json.loads(path.read_text())
    for op in document["program"]["regions"][0]["blocks"][0]["ops"]:
        if op["#"] == f"1.{old}":
            op["#"] = f"1.{new}"
            op["A"] += [
                {"N": key, "AT": {"#": "0.a_i32", "D": value}} for key, value in attributes.items()
            ]
    path.write_text(json.dumps(document))


def record(name: str, seed: list[int], folder: Path) -> None:
    draw = Draw([zlib.crc32(name.encode()), *seed])
    main, startup = paddle.static.Program(), paddle.static.Program()
    with paddle.static.program_guard(main, startup):
        built = CASES[name](draw, name)
    outputs = list(built) if isinstance(built, list | tuple) else [built]
    executor, prefix = paddle.static.Executor(paddle.CPUPlace()), str(folder / "inference")
    with paddle.static.scope_guard(paddle.static.Scope()):
        executor.run(startup)
        used = [x for x in draw.inputs if not x.use_empty() or any(map(x.is_same, outputs))]
        paddle.static.save_inference_model(prefix, used, outputs, executor, program=main)
    if draw.replaced:
        replace_operator(folder / "inference.json", *draw.replaced)
    with paddle.static.scope_guard(paddle.static.Scope()):
        program, names, fetches = paddle.static.load_inference_model(prefix, executor)
        feed = {each: draw.arrays[int(each[1:])] for each in names}
        results = executor.run(
            program, feed={k: v.copy() for k, v in feed.items()}, fetch_list=fetches
        )
    arrays: dict[str, Any] = {f"in{at}": array for at, array in enumerate(feed.values())}
    arrays |= {f"out{at}": np.asarray(array) for at, array in enumerate(draw.expected or results)}
    if draw.renamed:
        path = folder / "inference.json"
        path.write_text(path.read_text().replace(*(f'"1.{each}"' for each in draw.renamed)))
    if draw.is_random:
        (folder / "random").touch()
    np.savez(folder / "io.npz", **arrays)


def record_all(work: list[tuple[str, int]], done: Any, seed: int, root: Path) -> None:
    log = (root / "paddle.log").open("a", buffering=1)
    os.dup2(log.fileno(), 1)
    os.dup2(log.fileno(), 2)
    paddle.enable_static()
    while done.value < len(work):
        name, number = work[done.value]
        done.value += 1
        faulthandler.dump_traceback_later(PATIENCE, exit=True)
        folder = root / f"{name}-{seed}-{number}"
        for attempt in range(ATTEMPTS):
            try:
                record(name, [seed, number, attempt], folder)
                break
            except Exception as error:
                print("REFUSED", name, " ".join(str(error).split())[-300:], file=log)
                shutil.rmtree(folder, ignore_errors=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("operators", nargs="*")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--count", type=int, default=20, help="cases for each operator")
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    work = [(name, number) for name in args.operators or CASES for number in range(args.count)]
    done = multiprocessing.Value("i", 0)
    while done.value < len(work):  # some draws crash Paddle; a new process goes on with the next
        process = multiprocessing.Process(
            target=record_all, args=(work, done, args.seed, args.folder)
        )
        process.start()
        process.join()


if __name__ == "__main__":
    main()
