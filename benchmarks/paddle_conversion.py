"""Convert Paddle models with onnxsmith and with paddle2onnx, and run both results.

FOLDER holds one case for each model, as paddle_truth.py writes them. paddle2onnx converts with its
optimizer off and with onnxoptimizer, and the better of its two figures counts in each column. Its
default optimizer is left out: that one installs packages as it runs. Needs Linux or macOS.
"""

import argparse
import importlib.util
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

sys.path.insert(0, str(Path(__file__).parents[1]))

OURS = "onnxsmith"
THEIRS = ("None", "onnxoptimizer")
RSS_PER_MB = 1e6 if sys.platform == "darwin" else 1e6 / 1024
LEAST_SPEEDUP, MOST_MEMORY, MOST_RUN_TIME = 3, 0.5, 1.05


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def command_for(tool: str, paddle2onnx: Path, case: Path, target: Path) -> list[Any]:
    if tool == OURS:
        return [sys.executable, "-m", "onnxsmith", "convert", case, "-o", target]
    files = ["-m", case, "-mf", "inference.json", "-pf", "inference.pdiparams", "-s", target]
    return [paddle2onnx, *files, "--opset_version", "17", "--optimize_tool", tool]


def compile_sources() -> None:
    """An installed package has its bytecode, as paddle2onnx's has. A checkout may not."""
    spec = importlib.util.find_spec("onnxsmith")
    assert spec and spec.submodule_search_locations, "onnxsmith is not installed"
    command = [sys.executable, "-m", "compileall", "-q", *spec.submodule_search_locations]
    subprocess.run(command, check=True)


def cost_of(command: list[Any], cpu: bool) -> Cost:
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    seconds = usage.ru_utime + usage.ru_stime if cpu else time.perf_counter() - start
    return Cost(seconds, usage.ru_maxrss / RSS_PER_MB)


def run_times(case: Path, models: dict[str, Path], seconds: float) -> dict[str, float]:
    """Each model's time over ours: the median of rounds in which all run in turn, on one thread."""
    from tests.support.models import session
    from tests.support.paddle import recorded_runs

    inputs, _ = next(recorded_runs(case))
    sessions = {tool: session(path) for tool, path in models.items()}
    feed = dict(zip((each.name for each in sessions[OURS].get_inputs()), inputs, strict=True))
    for each in sessions.values():
        for _ in range(2):  # the second run is the first with a memory plan
            each.run(None, feed)
    times: dict[str, list[float]] = {tool: [] for tool in sessions}
    end, order = time.process_time() + seconds, list(sessions)
    while time.process_time() < end or len(times[OURS]) < 6:
        order.append(order.pop(0))
        for tool in order:
            start = time.process_time()
            sessions[tool].run(None, feed)
            times[tool].append(time.process_time() - start)
    return {
        tool: statistics.median(a / b for a, b in zip(each, times[OURS], strict=True))
        for tool, each in times.items()
    }


def matches(case: Path, model: Path) -> str:
    import onnxsmith
    from tests.support.paddle import assert_matches_paddle, difference_in_any_order

    try:
        assert_matches_paddle(onnxsmith.load(model), case, difference_in_any_order)
    except Exception:
        return "no"
    return "yes"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--paddle2onnx", type=Path, required=True, help="its executable")
    parser.add_argument("--repeats", type=int, default=3, help="conversions; the best one counts")
    parser.add_argument("--seconds", type=float, default=8, help="of runs for each model")
    parser.add_argument("--cpu", action="store_true", help="CPU time, for a busy machine")
    args = parser.parse_args()
    cases = sorted(path.parent for path in args.folder.glob("*/io.npz"))
    if not cases:
        parser.error(f"{args.folder} holds no case")
    compile_sources()
    missed = False
    with tempfile.TemporaryDirectory() as scratch:
        targets = {
            case: {tool: Path(scratch, f"{case.name}-{tool}.onnx") for tool in (OURS, *THEIRS)}
            for case in cases
        }
        # All conversions come before any run: a child's peak memory starts at its parent's.
        costs: dict[tuple[Path, str], Cost] = {}
        for _ in range(args.repeats):  # whole rounds, so that a slow spell falls on no one side
            for case in cases:
                for tool, target in targets[case].items():
                    target.unlink(missing_ok=True)
                    os.sync()  # or one tool would wait for what another left unwritten
                    cost = cost_of(command_for(tool, args.paddle2onnx, case, target), args.cpu)
                    costs[case, tool] = min(cost, costs.get((case, tool), cost))
        print("Each pair is onnxsmith, then paddle2onnx.\n")
        print("| Model | Seconds | Speed-up | Peak MB | Memory | Run time | Matches Paddle |")
        print("|---|---|---|---|---|---|---|")
        for case, models in targets.items():
            ours = costs[case, OURS]
            theirs = Cost(*map(min, zip(*(costs[case, tool] for tool in THEIRS), strict=True)))
            speedup, memory = theirs.seconds / ours.seconds, ours.megabytes / theirs.megabytes
            times = run_times(case, models, args.seconds)
            run_time = 1 / min(times[tool] for tool in THEIRS)
            verdicts = [matches(case, models[tool]) for tool in (OURS, THEIRS[0])]
            print(
                f"| {case.name} | {ours.seconds:.2f}, {theirs.seconds:.2f} | {speedup:.1f}× "
                f"| {ours.megabytes:.0f}, {theirs.megabytes:.0f} | {memory:.2f}× "
                f"| {run_time:.2f}× | {', '.join(verdicts)} |",
                flush=True,
            )
            missed |= speedup < LEAST_SPEEDUP or memory > MOST_MEMORY or run_time > MOST_RUN_TIME
            missed |= verdicts[0] != "yes"
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
