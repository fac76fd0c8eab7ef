"""Loads the built-in operators' schemas without importing onnx into the window's process."""

from collections.abc import Callable

from onnxsmith.progress import monitored
from onnxsmith.schemas import standard
from onnxsmith.ui.jobs import Jobs


def with_schemas(jobs: Jobs, then: Callable[[], object]) -> None:
    """Call `then` once `schemas.catalogue` can answer without a stall: at once, if it can now."""
    if standard.is_loaded():
        then()
    else:
        jobs.start("Loading operators", load_schemas, lambda _: then(), quiet=True)


def load_schemas() -> None:
    """Blocks, so it is for a job's thread."""
    from onnxsmith.workers import worker

    if not standard.is_loaded():
        with monitored(None):  # cancelling would end a worker that is about to be needed
            standard.adopt(worker("analysis").call(standard.built_in))
