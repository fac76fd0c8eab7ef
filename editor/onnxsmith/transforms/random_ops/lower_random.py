"""The lower-random transform."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Annotated, Literal

from onnxsmith.builder import Builder, OpsetTooLow, Value, build_nodes
from onnxsmith.errors import Error
from onnxsmith.formats.onnx.wire import signed
from onnxsmith.model import Edit, GraphEdit, Node, Type
from onnxsmith.model.dtypes import FLOATS
from onnxsmith.model.text import counted
from onnxsmith.progress import advance
from onnxsmith.transforms import Choice, Option, Report, Role, When, transform
from onnxsmith.transforms.opsets.convert_opset import OLDEST_OPSET, require_opset
from onnxsmith.transforms.random_ops import function as backing
from onnxsmith.transforms.random_ops import philox, sources
from onnxsmith.transforms.random_ops.call_tree import CallTree, is_backed, is_lowerable
from onnxsmith.transforms.random_ops.draws import RandomNode, describe
from onnxsmith.transforms.random_ops.noise import Seeds
from onnxsmith.transforms.rewriting import Rewriter, TypeLookup
from onnxsmith.transforms.rewriting.calls import remove_uncalled, remove_unused_imports
from onnxsmith.transforms.rewriting.derived import stem
from onnxsmith.transforms.rewriting.refusal import named, refusal

# A prime, so that the rows of a tensor do not line up with the pool and repeat each other.
POOL_SIZE = 65_537
_MODES = (
    Choice(
        "philox",
        "A seeded generator (Philox), for repeatable runs",
        "Gives the same results in every run of onnxruntime. Not for OpenVINO or any target "
        "without true 64-bit integers, which computes it wrongly.",
    ),
    Choice(
        "noise-input",
        "Noise as new model inputs",
        "For targets without random operators, such as TensorRT, Core ML or ncnn. The caller "
        "supplies the noise.",
    ),
    Choice(
        "freeze",
        "Noise stored in the model",
        "For targets without random operators, such as TensorRT, Core ML or ncnn, if the model’s "
        "inputs must stay as they are.",
    ),
    Choice(
        "inputs",
        "An editable node with shape and bounds",
        "For editing, under onnxruntime. The shape and bounds become inputs of a node that can "
        "draw integers too. OpenVINO does not load it.",
    ),
)


@transform("Lower Random Ops…", menu="Transform")
def lower_random(
    edit: Edit,
    *,
    mode: Annotated[
        Literal["philox", "noise-input", "freeze", "inputs"], Option("Replace with", choices=_MODES)
    ] = "philox",
    seed_input: Annotated[
        bool,
        Option(
            "Take the seed as an input",
            "Adds the int64 input “seed”, so that each run can choose.",
            when=When("mode", "philox"),
        ),
    ] = False,
    use_mean: Annotated[
        bool,
        Option("Use the mean", "Store the mean in place of noise.", when=When("mode", "freeze")),
    ] = False,
    seed: Annotated[
        int,
        Option(
            "Seed",
            "For the nodes that have no seed of their own.",
            minimum=-(2**63),
            maximum=2**64 - 1,
            when=(
                When("mode", "philox", "freeze", "inputs"),
                When("seed_input", False),
                When("use_mean", False),
            ),
        ),
    ] = 0,
    pool_size: Annotated[
        int,
        Option(
            "Pool size",
            "How many values to store where a shape is dynamic.",
            minimum=1,
            maximum=1 << 28,
            when=(When("mode", "freeze"), When("use_mean", False)),
            advanced=True,
        ),
    ] = POOL_SIZE,
    nodes: Annotated[
        Sequence[str],
        Option("Apply to", "Only these nodes and their subgraphs. By default all.", Role.SELECTION),
    ] = (),
) -> Report:
    """Replace random operators by a form that repeats, or that a converter accepts.

    It handles RandomUniform, RandomNormal, their Like forms, Bernoulli, Multinomial, Dropout in
    training mode and AttributedRandomUniform, in subgraphs and functions too.
    """
    for option, is_set, home in (
        ("seed_input", seed_input, "philox"),
        ("use_mean", use_mean, "freeze"),
    ):
        if is_set and mode != home:
            raise Error(f"The option “{option}” belongs to the mode {home}, not to {mode}.")
    seed = signed(seed % 2**64)
    selected = {edit.find_node(ref)[1].id for ref in nodes} or None
    make_source: Callable[[CallTree], sources.Source] = {
        "inputs": lambda tree: sources.Inputs(tree, seed),
        "philox": lambda tree: sources.Philox(tree, seed, seed_input),
        "noise-input": lambda tree: sources.NoiseInput(tree, seed),
        "freeze": lambda tree: sources.Frozen(tree, seed, use_mean, pool_size),
    }[mode]
    conversion: list[str] = []
    start = edit.model
    while True:
        attempt = Edit(start)
        done = [node for _, node in attempt.walk() if mode == "inputs" and is_backed(node)]
        try:
            report = _Lowering(make_source(CallTree(attempt, selected, done))).run()
            break
        except OpsetTooLow as error:
            raised = Edit(edit.model)
            conversion = require_opset(raised, error.needed, f"The mode {mode}")
            start = raised.finish()
    if report.changed:
        edit.set_model(attempt.finish())
        count = counted(len(report.changed), "random operator")
        report.summary, report.subject = f"Lowered {count} ({mode})", f"replaces {count}"
        report.notes[:0] = conversion
    elif done:
        report.summary = "The random operators have their inputs already"
    elif selected:
        report.summary = "The selection has no random operators. Apply it to the whole model"
    return report


class _Lowering:
    def __init__(self, source: sources.Source) -> None:
        self.source, self.tree, self.edit = source, source.tree, source.tree.edit
        self.types = TypeLookup(self.edit.model)
        self.rewriters: dict[int, Rewriter] = {}  # by graph id
        self.report = Report("The model has no random operators")
        self.replaced: list[Node] = []
        self.seeds: Counter[Seeds | None] = Counter()

    def run(self) -> Report:
        self._list_unreached()
        faults = []
        for at, key in enumerate(self.tree.found):
            advance("Lowering random operators", at, len(self.tree.found))
            scope, node = self.tree[key]
            try:
                self._lower(scope, node)
            except OpsetTooLow:
                raise
            except Error as error:
                faults.append(f"{named(scope, node)}: {error}")
        if faults:
            raise refusal("The random operators cannot be lowered, so nothing was changed:", faults)
        self._clear_up()
        notes = self.source.notes
        if self.tree.copied:
            notes.append(
                "Each call of a function needs its own noise, so these copies were made: "
                f"{', '.join(self.tree.copied)}."
            )
        if any(seeds and n > 1 for seeds, n in self.seeds.items()):
            notes.append("Some nodes have equal seeds of their own, and so draw from one stream.")
        self.report.notes = list(dict.fromkeys(notes))
        return self.report

    def _list_unreached(self) -> None:
        found = {key.node_id for key in self.tree.found}
        for scope, node in self.edit.walk():
            is_ours = scope.function is not None and scope.function.domain == backing.DOMAIN
            if (
                node.id not in found
                and is_lowerable(scope, node)
                and not (is_ours or is_backed(node))
            ):
                reason = (
                    "not selected" if self.tree.has_selection else "the main graph never runs it"
                )
                self.report.kept.append((named(scope, node), reason))
        if self.report.kept:
            self.report.summary = "The model runs no random operators"

    def _type_of(self, scope: GraphEdit, name: str) -> Type | None:
        found = self.types.type(scope, name)
        if not (found and found.dtype) and any(node.domain for node in self.replaced):
            self._commit()
            self.types = TypeLookup(self.edit.model)  # it may come from a custom node that is gone
            return self.types.type(scope, name)
        return found

    def _commit(self) -> None:
        for rw in self.rewriters.values():
            rw.commit()

    def _lower(self, scope: GraphEdit, node: Node) -> None:
        scope.import_opset("", philox.OPSET)
        rw = self.rewriters.setdefault(scope.id, Rewriter(scope, self.types))
        b = Builder(rw.opset)
        b.label = stem(node)
        op = RandomNode(b, scope, node, partial(self._type_of, scope), self.source.fixes_shapes)
        seeds = op.seeds
        results = self.source.results(op, describe(op))
        if any(node.outputs[len(results) :]):
            raise Error(f"It lists {len(node.outputs)} outputs, but has {len(results)}.")
        if any(owner.is_op("SequenceMap") for owner in self.tree.owners(scope)):
            self.source.notes.append("In a SequenceMap, fixed noise is the same for each element.")
        self.report.changed.append(named(scope, node))
        _replace(rw, b, node, results)
        self.replaced.append(node)
        self.seeds[seeds] += not isinstance(self.source, sources.NoiseInput)

    def _clear_up(self) -> None:
        """What only the old nodes needed goes with them: inputs, functions and domains."""
        self._commit()
        edit, before = self.edit, self.edit.model
        custom = [node for node in self.replaced if not node.in_default_domain]
        remove_uncalled(edit, {f.id for node in custom if (f := before.function_for(node))})
        remove_unused_imports(edit, {node.domain for node in custom})


def _replace(rw: Rewriter, b: Builder, old: Node, results: list[Value]) -> None:
    """The node that makes the first result takes over the old one's name and notes."""
    scope = rw.scope
    named_results = {name: value for name, value in zip(old.outputs, results, strict=False) if name}
    nodes, tensors = build_nodes(b, scope.edit, named_results)
    if any(not node.is_op("Identity", "Constant") for node in nodes):
        b.require(OLDEST_OPSET, "Broadcasting")
    as_nodes = scope.model.ir_version < 4 and not scope.is_main
    if as_nodes and any(tensor.dtype not in FLOATS for tensor in tensors):
        b.require(9, "An integer Constant")
    first = next(iter(named_results), None)
    heir = partial(replace, name=old.name, doc_string=old.doc_string, id=old.id)
    nodes = [replace(node, metadata=old.metadata) for node in nodes] if old.metadata else nodes
    rw.replace(old, *(heir(node) if first in node.outputs else node for node in nodes))
    for tensor in tensors:
        rw.store(tensor.name, tensor)
