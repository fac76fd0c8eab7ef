"""What the benchmarks of large models share: making one, and running and judging a process."""

import os
import subprocess
import sys
import threading
import time
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import NamedTuple

import psutil

HERE = Path(__file__).parent
LARGE, TENTH = 2128, 213  # layers, for 100,018 and 10,013 nodes


class Cost(NamedTuple):
    seconds: float
    cpu: float
    megabytes: float


def decoder(folder, layers, *options):
    path = Path(folder, f"decoder-{layers}.onnx")
    command = [sys.executable, HERE / "make_decoder.py", path, "--layers", str(layers), *options]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return path


def cost_of(*words, repeats=1):
    """The least of some runs of Python with these arguments, as a whole process. POSIX only.

    A process that times a part of its work prints the seconds and the processor seconds.
    """
    costs = []
    for _ in range(repeats):
        start = time.perf_counter()
        process = subprocess.Popen([sys.executable, *words], stdout=subprocess.PIPE)
        with process.stdout:
            own_times = [float(word) for word in process.stdout.read().split()]
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            raise SystemExit(f"{words} ended with status {process.returncode}")
        peak = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
        times = own_times or (time.perf_counter() - start, usage.ru_utime + usage.ru_stime)
        costs.append(Cost(*times, peak))
    return Cost(*map(min, zip(*costs, strict=True)))


def cost_with_workers(*command, statuses=(0,)):
    """One run of a command. CPU time and memory include the processes it starts. POSIX only.

    Memory is the peak of the summed resident sizes, sampled every 10 ms.
    """
    start, peak, ended = time.perf_counter(), 0, threading.Event()
    process = psutil.Popen(list(map(str, command)), stdout=subprocess.DEVNULL)

    def sample():
        nonlocal peak
        for turn in count():
            with suppress(psutil.Error):
                if turn % 10 == 0:  # listing them costs far more than reading their sizes
                    family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(each.memory_info().rss for each in family))
            if ended.wait(0.01):
                return

    sampler = threading.Thread(target=sample)
    sampler.start()
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    ended.set()
    sampler.join()
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode not in statuses:
        raise SystemExit(f"{command} ended with status {process.returncode}")
    return Cost(seconds, usage.ru_utime + usage.ru_stime, peak / 1e6)


def bytes_on_disk(path):
    """Of a model and its external data."""
    import onnx  # not at the top, since a child's peak memory starts from its parent's

    tensors = onnx.load(path, load_external_data=False).graph.initializer
    names = {e.value for tensor in tensors for e in tensor.external_data if e.key == "location"}
    return sum((path.parent / name).stat().st_size for name in {path.name, *names})


def verdict(what, figure, limit, unit=""):
    holds = figure <= limit
    print(f"{'ok  ' if holds else 'MISS'} {what}: {figure:.2f}{unit} (at most {limit:g}{unit})")
    return holds
