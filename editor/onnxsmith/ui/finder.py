"""The Find box: nodes, values, operators, weights and notes of every scope."""

from onnxsmith.analysis.search import Hit, SearchIndex
from onnxsmith.model.refs import scope_ref
from onnxsmith.model.text import counted
from onnxsmith.ui.document import Document
from onnxsmith.ui.key_names import native_keys
from onnxsmith.ui.picker import Picker
from onnxsmith.ui.rows import Row
from onnxsmith.ui.window import Window

_MOST_ROWS = 300
_PATIENCE = 0.05


class Finder(Picker):
    def __init__(self, window: Window) -> None:
        super().__init__(window, "Find a node, value, operator, weight or note", self._rows)
        self._index: SearchIndex | None = None
        self._found: list[int] = []
        self._at = -1  # the match that Find Next goes on from
        self._indexing = False
        self._step = 0  # a Find Next that waits for the index
        self.chosen.connect(self._go)
        self.all_chosen.connect(self._select_all)
        window.current_changed.connect(self._forget)

    def _forget(self) -> None:
        self._index, self._found, self._at = None, [], -1
        self.list.set_rows([])

    def _current_index(self) -> SearchIndex | None:
        """None while it is being built; the list is refreshed when it is there."""
        document = self._window.current
        if document is None:
            return None
        model = document.model
        if (self._index is None or self._index.model is not model) and not self._indexing:
            self._index, self._indexing = None, True
            self._window.jobs.start(
                "Indexing",
                lambda: SearchIndex(model),
                self._indexed,
                ended=self._indexing_ended,
                quiet=True,
                patience=_PATIENCE,
            )
        return self._index

    def _indexing_ended(self) -> None:
        self._indexing = False

    def _indexed(self, index: SearchIndex) -> None:
        self._index = index
        self.refresh()
        if self._step:
            self.step(self._step)

    def _rows(self, query: str) -> list[Row]:
        index = self._current_index()
        self._found = index.find(query) if index else []
        self.list.placeholder = (
            "Reading the names…"
            if index is None
            else "Nothing matches."
            if query.strip()
            else "Type part of a name, or an operator such as Conv."
        )
        total = counted(len(self._found), "match", "matches")
        shown = f", of which the first {_MOST_ROWS} are listed" * (len(self._found) > _MOST_ROWS)
        keys = native_keys(
            "Enter goes there, F3 to the next, and Ctrl+Enter selects all the nodes."
        )
        self.footer.setText(f"{total}{shown}. {keys}" if self._found else "")
        if index is None:
            return []
        hits = (index[number] for number in self._found[:_MOST_ROWS])
        return [_row(self._window.document, hit, place, query) for place, hit in enumerate(hits)]

    def _go(self, place: int) -> None:
        if self._index is None:
            return
        self._at, hit = place, self._index[self._found[place]]
        if hit.kind == "node" and hit.node is not None:
            self._window.document.reveal(hit.scope.id, [hit.node.id])
        else:
            self._window.document.reveal(hit.scope.id, value=hit.name)
        self._window.page.setFocus()
        self._window.announce(f"Match {place + 1:,} of {len(self._found):,}")

    def step(self, direction: int) -> None:
        """Go to the next match, or the previous one."""
        self._step = 0
        self.refresh()
        if self._index is None:
            self._step = direction
        elif self._found:
            self.hide()
            self._go((self._at + direction) % len(self._found))
        else:
            self.open()

    def _select_all(self) -> None:
        """In the graph that is shown, or else in the first that has a match."""
        index, document = self._index, self._window.document
        by_scope: dict[int, list[int]] = {}
        for scope, node in index.nodes(self.field.text()) if index else ():
            by_scope.setdefault(scope.id, []).append(node.id)
        if by_scope:
            chosen = document.scope.id if document.scope.id in by_scope else next(iter(by_scope))
            self.dismiss()
            document.reveal(chosen, by_scope[chosen])


def _excerpt(note: str, query: str) -> str:
    """The part of a note around the query's first word, if that is in it."""
    line = " ".join(note.split())
    at = line.casefold().find(next(iter(query.casefold().split()), ""))
    start = max(at - 20, 0)
    return "" if at < 0 else "…" * bool(start) + line[start : start + 70]


def _row(document: Document, hit: Hit, place: int, query: str) -> Row:
    where = "" if hit.scope.is_main else f"  in {scope_ref(hit.scope)}"
    if hit.kind == "node" and hit.node is not None:
        detail = f"{_excerpt(hit.node.doc_string, query)}{where}".strip()
        return Row(hit.name, detail, place, hit.node.op_type)
    found = document.type_of(hit.scope, hit.name)
    return Row(hit.name, f"{found or ''}{where}".strip(), place, hit.kind)
