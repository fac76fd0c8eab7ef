"""The types that inference shows, kept up to date with the values that have changed."""

from collections.abc import Iterable
from functools import cache

from onnxsmith.analysis.findings import TypeChanges
from onnxsmith.analysis.inference.walk import Frame
from onnxsmith.analysis.inference.whole_model import Inference
from onnxsmith.model import Type


class ShownTypes:
    def __init__(self) -> None:
        self.types: dict[int, dict[str, Type]] = {}
        self._frames: dict[int, list[Frame]] = {}
        self._aliases: dict[str, str] = {}
        self._changes: TypeChanges = {}

    def follow(self, inference: Inference) -> None:
        shown = cache(inference.shown_type)
        known = self._frames if inference.aliases == self._aliases else {}
        for graph_id, frames in inference.frames.items():
            is_same = frames == known.get(graph_id)
            if is_same and all(frame.changed == set() for frame in frames):
                continue
            values, types = inference.values(graph_id), self.types.setdefault(graph_id, {})
            changes = self._changes.setdefault(graph_id, {})
            names: Iterable[str] | None = frames[0].changed if is_same and not frames[1:] else None
            if names is None and not types:
                found = zip(values, map(shown, values.values()), strict=True)
                types.update({name: each for name, each in found if each is not None})
                changes.update(types)
            else:
                for name in {**types, **values} if names is None else names:
                    old, new = types.get(name), shown(values[name]) if name in values else None
                    if old is not new and old != new:
                        changes[name] = new
                        if new is None:
                            del types[name]
                        else:
                            types[name] = new
            for frame in frames:
                frame.changed = set()
        for graph_id in self.types.keys() - inference.frames.keys():
            self._changes[graph_id].update(dict.fromkeys(self.types.pop(graph_id)))
        self._frames, self._aliases = inference.frames, inference.aliases

    def take_changes(self) -> TypeChanges:
        """Those since they were last taken, with an entry for every graph that is left."""
        changes = {graph_id: self._changes[graph_id] for graph_id in self.types}
        self._changes = {graph_id: {} for graph_id in self.types}
        return changes
