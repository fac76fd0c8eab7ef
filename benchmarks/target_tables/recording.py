"""Asks a runtime about each model once, and keeps its verdicts on disk."""

import hashlib
import json

from onnxsmith.errors import Error
from onnxsmith.workers import Worker
from onnxsmith.workers.target_runtimes import RuntimeUnavailable, ask

_SECONDS = 60


def verdict_of(assessment):
    return "refused" if assessment.is_refused else "cpu" if assessment.counts["cpu"] else "accepted"


class Records:
    def __init__(self, folder, runtime):
        self._runtime, self._worker = runtime, Worker(runtime)
        self._path, self._staged = folder / f"{runtime}.jsonl", folder / f"{runtime}.onnx"
        lines = self._path.read_text("utf-8").splitlines() if self._path.exists() else ()
        self._known = {record["model"]: record for record in map(json.loads, lines)}

    def of(self, data):
        """For a serialized model: the runtime's `verdict` and its `reasons`."""
        return self.recall(hashlib.sha256(data).hexdigest()[:20], lambda: self._ask(data))

    def recall(self, key, ask):
        if key not in self._known:
            self._known[key] = {"model": key, **ask()}
            with self._path.open("a", encoding="utf-8") as file:
                print(json.dumps(self._known[key]), file=file)
        return self._known[key]

    def close(self):
        self._worker.stop()
        self._staged.unlink(missing_ok=True)

    def _ask(self, data):
        self._staged.write_bytes(data)
        try:
            answer = ask(self._worker, self._runtime, self._staged, _SECONDS)
        except RuntimeUnavailable:
            raise
        except Error as error:  # a crash or a hang
            return {"verdict": "refused", "reasons": [str(error)]}
        on_cpu = [each.reason for each in answer.placements or () if each.partition is None]
        reasons = [f"{each.operator} {each.text}".strip() for each in answer.complaints]
        verdict = "refused" if reasons else "cpu" if on_cpu else "accepted"
        return {"verdict": verdict, "reasons": reasons or on_cpu}
