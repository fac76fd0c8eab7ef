"""onnxruntime sessions. This module is imported in the worker only."""

import ctypes
import json
import math
import sys
import time
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from onnxsmith.errors import Error
from onnxsmith.model import Array, DType, Tensor, dtype_of, numpy_dtype, parse_dtype
from onnxsmith.progress import advance
from onnxsmith.runtime_library import onnxruntime
from onnxsmith.workers.runtime.request import (
    CPU,
    Feeds,
    KernelCall,
    PassLost,
    Plan,
    Reducer,
    Refused,
    Request,
    Settings,
)

_MOST_SESSIONS = 2  # the two sides of a comparison
_REMOTE_PROVIDERS = {"AzureExecutionProvider"}  # it calls endpoints that the model names
_PROFILE_SECONDS = 2.0
_MOST_TURNS = 6
_TURN_SECONDS = 0.1 if sys.platform == "win32" else 0.005  # there, CPU time has 16 ms steps
_KERNEL_SUFFIX = "_kernel_time"


@dataclass
class _Pass:
    plan: Plan
    sessions: list[Any]
    seconds: list[float]


_sessions: dict[tuple[Path, Settings], Any] = {}
_passes: dict[int, _Pass] = {}
_held: dict[Path, dict[str, Any]] = {}

onnxruntime.disable_telemetry_events()
onnxruntime.set_default_logger_severity(4)


def providers() -> list[str]:
    return [name for name in onnxruntime.get_available_providers() if name not in _REMOTE_PROVIDERS]


def step(
    pass_id: int, plan: Plan | None, feeds: Sequence[Feeds], *, last: bool
) -> tuple[list[Reducer], list[float]] | None:
    """Run one sample. The first step brings the plan.

    The last returns the reducers, and the seconds that each request took to compute.
    """
    state = _begin(plan) if plan else _passes.pop(pass_id, None)
    if state is None:
        raise PassLost("The runtime process was restarted.")
    if plan:
        advance("Computing")
    results: list[dict[str, Any]] = []
    for index, request in enumerate(state.plan.requests):
        with np.errstate(all="ignore"):
            borrowed = {
                name: results[0][source].astype(numpy_dtype(dtype), copy=False)
                for name, (source, dtype) in request.borrowed.items()
            }
        started = time.perf_counter()
        with _refusals(index, loaded=True):
            results.append(_execute(state.sessions[index], request, feeds[index] | borrowed))
        state.seconds[index] += time.perf_counter() - started
    for reducer, sources in state.plan.probes:
        reducer.add(*(results[index][name] for index, name in sources))
    if last:
        return [reducer for reducer, _ in state.plan.probes], state.seconds
    _passes[pass_id] = state
    return None


def _begin(plan: Plan) -> _Pass:
    for pass_id in _passes.keys() - plan.live:
        del _passes[pass_id]
    for path in [path for path in _held if not path.exists()]:
        del _held[path]
    kept = {(each.path, each.settings) for each in plan.requests if each.keep_session}
    others = [key for key in _sessions if key not in kept]
    spare = [key for key in reversed(others) if key[0].exists()][: _MOST_SESSIONS - len(kept)]
    for key in set(others).difference(spare):
        del _sessions[key]
    sessions = []
    for index, request in enumerate(plan.requests):
        key = request.path, request.settings
        with _refusals(index):
            sessions.append((request.keep_session and _sessions.pop(key, None)) or _open(request))
        if request.keep_session:
            _sessions[key] = sessions[-1]
    return _Pass(plan, sessions, [0.0] * len(sessions))


def fetch(request: Request, feeds: Feeds, name: str) -> Any:
    """One of the request's outputs. The others stay here until another request is fetched from."""
    if request.path not in _held:
        _held.clear()
        with _refusals():
            _held[request.path] = _execute(_open(request), request, feeds)
    return _held[request.path][name]


def profile(request: Request, feeds: Feeds, most_runs: int) -> list[KernelCall]:
    """Run under the profiler, as often as fits a moment, and at least twice if allowed to."""
    with _refusals():
        session = _open(request, profiled=True)
        try:
            deadline = time.monotonic() + _PROFILE_SECONDS
            for index in range(most_runs):
                advance("Timing the nodes" if most_runs > 1 else "Reading the shapes")
                _execute(session, request, feeds)
                if index and time.monotonic() > deadline:
                    break
        finally:
            path = Path(session.end_profiling())
            text = path.read_text("utf-8", "replace")
            path.unlink()
    events = json.loads(text, strict=False)
    starts = sorted(event["ts"] for event in events if event["name"] == "model_run")
    return [
        KernelCall(
            bisect_right(starts, event["ts"]) - 1,
            event["name"],
            event["dur"] / 1e6,
            _typed_shapes(event["args"].get("input_type_shape", ())),
            _typed_shapes(event["args"].get("output_type_shape", ())),
        )
        for event in events
        if event["cat"] == "Node" and event["name"].endswith(_KERNEL_SUFFIX)
    ]


def time_runs(requests: Sequence[Request], feeds: Sequence[Feeds]) -> list[float]:
    """The CPU seconds of one run of each model. They take turns, and the best turn counts."""
    with _refusals():
        sessions = [_open(request) for request in requests]
        best, spent = [math.inf] * len(requests), 0.0
        for turn in range(_MOST_TURNS):
            advance("Timing")
            for index, session in enumerate(sessions):
                inputs = {name: _as_input(value) for name, value in feeds[index].items()}
                started, runs = time.process_time(), 0
                while (seconds := time.process_time() - started) < _TURN_SECONDS:
                    session.run(None, inputs)
                    runs += 1
                best[index], spent = min(best[index], seconds / max(runs, 1)), spent + seconds
            if turn > 1 and spent > _PROFILE_SECONDS:
                break
    return best


def _typed_shapes(listed: list[dict[str, list[int]]]) -> tuple[tuple[str, tuple[int, ...]], ...]:
    return tuple((dtype, tuple(shape)) for each in listed for dtype, shape in each.items())


@contextmanager
def _refusals(request: int = 0, *, loaded: bool = False) -> Iterator[None]:
    try:
        yield
    except (Error, MemoryError):
        raise
    except Exception as error:  # its exceptions have no common base
        raw = isinstance(error, UnicodeDecodeError) and error.object  # a name that is not UTF-8
        refusal = Refused(raw.decode("utf-8", "surrogateescape") if raw else str(error))
        refusal.request, refusal.loaded = request, loaded
        raise refusal from None


def _open(request: Request, *, profiled: bool = False) -> Any:
    advance("Loading the model in onnxruntime")
    provider = _provider(request.settings.provider)
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = request.settings.threads
    # Idle threads that spin would take the processor from the window.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    if not request.optimized:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    if not request.optimized and not profiled:
        options.enable_cpu_mem_arena = False  # or one kept value would pin the whole arena
    if profiled:
        options.enable_profiling = True
        options.profile_file_prefix = str(request.path.with_suffix(""))
    if library := request.settings.library:
        try:
            options.register_custom_ops_library(str(library.absolute()))
        except Exception as error:
            reason = str(error).rpartition(" : ")[2].strip()
            raise Error(f"Cannot load the custom-operator library {library}: {reason}") from None
    onnxruntime.set_seed(1)  # each node adds to it, and its generator takes 0 for 1
    session = onnxruntime.InferenceSession(
        str(request.path),
        options,
        providers=list(dict.fromkeys([provider, CPU])),
        enable_fallback=False,
        read_config_from_model=False,
    )
    if provider not in session.get_providers():
        raise Error(f"onnxruntime could not start {provider}. Check its drivers and libraries.")
    return session


def _provider(name: str) -> str:
    for known in providers():
        if name.lower() in (known.lower(), known.lower().removesuffix("executionprovider")):
            return known
    raise Error(f"“{name}” is not an installed execution provider. Use: {', '.join(providers())}.")


def _execute(session: Any, request: Request, feeds: Feeds) -> dict[str, Any]:
    inputs = {name: _as_input(value) for name, value in feeds.items()}
    types = {output.name: output.type for output in session.get_outputs()}
    names = list(dict.fromkeys(request.outputs))
    if not names:
        raise Error("The model has no outputs, so there is nothing to run.")
    tensors = [name for name in names if types[name].startswith("tensor(")]
    results: dict[str, Any] = {}
    # Only this call can return the types that NumPy lacks, and it can return only tensors.
    if any(parse_dtype(types[name]) >= DType.BFLOAT16 for name in tensors):
        wrapped = {
            name: onnxruntime.OrtValue.ortvalue_from_numpy(v) if isinstance(v, np.ndarray) else v
            for name, v in inputs.items()
        }
        values = session.run_with_ort_values(tensors, wrapped)
        results.update(zip(tensors, map(_as_array, values), strict=True))
    if rest := [name for name in names if name not in results]:
        results.update(zip(rest, session.run(rest, inputs), strict=True))
    for name in names:
        if types[name].startswith("sparse_tensor("):
            raise Error(f"“{name}” is a sparse tensor, whose values cannot be fetched.")
    return {name: results[name] for name in names}


def _as_input(value: Any) -> Any:
    if not isinstance(value, np.ndarray) or (dtype := dtype_of(value.dtype)) < DType.BFLOAT16:
        return value
    data = Tensor.of(value).data or b""
    packed = data if isinstance(data, bytes) else data.read(0, len(data))
    wrapped = onnxruntime.OrtValue.ortvalue_from_shape_and_type(list(value.shape), int(dtype))
    ctypes.memmove(wrapped.data_ptr(), packed, min(len(packed), wrapped.tensor_size_in_bytes()))
    return wrapped


def _as_array(value: Any) -> Array:
    if value.element_type() < DType.BFLOAT16:
        return np.array(value.numpy())
    size = value.tensor_size_in_bytes()
    data = ctypes.string_at(value.data_ptr(), size) if size else b""
    return Tensor("", value.element_type(), tuple(value.shape()), data).array()
