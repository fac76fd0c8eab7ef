import numpy as np
import pytest

import onnxsmith
from tests.support.exports import (
    build,
    cnn,
    feeds_for,
    interface,
    operators,
    outcome,
    transformer,
)
from tests.support.models import DATA, assert_valid, corpus, run


def fault(name):
    return onnxsmith.load(DATA / "shapes" / f"{name}.onnxtxt")


def assert_batches(old, new, size, axes, output_axis=0, step=1):
    """The new model gives for `size` samples what the old one gives for them `step` at a time."""
    assert_valid(new)
    shared = feeds_for(old)
    parts = [
        shared | {name: feeds_for(old, seed)[name] for name in axes} for seed in range(size // step)
    ]
    whole = shared | {n: np.concatenate([part[n] for part in parts], a) for n, a in axes.items()}
    singles = zip(*(run(old, part) for part in parts), strict=True)
    for found, wanted in zip(run(new, whole), singles, strict=True):
        np.testing.assert_allclose(
            found, np.concatenate(wanted, output_axis), atol=1e-5, strict=True
        )


@pytest.mark.parametrize(("make", "name"), [(cnn, "image"), (transformer, "ids")])
@pytest.mark.parametrize(("old", "size", "tried"), [(1, "N", 3), (1, 3, 3), (1, 9, 9), (2, "N", 6)])
def test_an_export_gives_in_a_batch_what_single_runs_give(make, name, old, size, tried):
    model = make(old)
    new, report = outcome("set-batch", model, size=size)
    assert_batches(model, new, tried, {name: 0}, step=old)
    assert new.graph.outputs[0].type.shape[0] == size
    assert "Proved" in report
    assert not onnxsmith.check(new)


def test_a_symbolic_batch_can_be_fixed_again_and_renamed():
    free = onnxsmith.set_batch(transformer(), size="N")
    assert_batches(transformer(), onnxsmith.set_batch(free, size=2), 2, {"ids": 0})
    renamed = onnxsmith.set_batch(free, size="batch")
    assert renamed.graph.nodes == free.graph.nodes
    assert all("N" not in info.type.shape for info in renamed.graph.value_info)
    assert onnxsmith.set_batch(free, size="N") is free


@pytest.mark.parametrize("target", ["1,2,2", "1,-1,2", "-1,2,2", "0,2,-1"])
def test_a_reshape_is_repaired_and_never_gets_two_minus_ones(target):
    model = build(f"g (float[1,4] x) => (float[1,2,2] y) {{ y = Reshape (x, #[{target}]) }}")
    new = onnxsmith.set_batch(model, size="N")
    assert_batches(model, new, 2, {"x": 0})
    assert interface(new)["y"] == "float32[N, 2, 2]"
    assert operators(new) == {"Reshape": 1}


def test_a_constant_that_another_node_shares_is_left_for_that_node():
    model = build("""g (float[1,4] x) => (float[1,2,2] y) {
        a = Reshape (x, #[1,2,2])
        b = Reshape ($w[4], #[1,2,2])
        y = Add (a, b)
    }""")
    new = onnxsmith.set_batch(model, size=3)
    assert_batches(model, new, 3, {"x": 0})
    assert new.graph.nodes[1] is model.graph.nodes[1]


@pytest.mark.parametrize("batch", ["1", "batch_size"])
def test_only_dimensions_that_carry_the_batch_change(batch):
    model = build(f"""g (float[3] scales, float[{batch},T] x, float[{batch}] lengths,
        float[1] speed) => (float[{batch},T] y) {{
        column = Unsqueeze (lengths, #[1])
        a = Add (x, column)
        b = Div (a, speed)
        gain = ReduceSum (scales)
        y = Mul (b, gain)
    }}""")
    assert interface(onnxsmith.set_batch(model, size="N")) == {
        "scales": "float32[3]",
        "x": "float32[N, T]",
        "lengths": "float32[N]",
        "speed": "float32[1]",
        "y": "float32[N, T]",
    }


CASES = {
    "constant state": """y = Unsqueeze (x, #[0])
        _, h = LSTM <hidden_size=6> (y, $w[1,24,6], $r[1,24,6], , , $h0[1,1,6], $c0[1,1,6])
        out = Reshape (h, #[1,6])""",
    "a choice that a later node settles": """y = Reshape (x, #[1,1,6])
        _, h = RNN <hidden_size=6> (y, $w[1,6,6], $r[1,6,6])
        out = Reshape (h, #[1,6])""",
    "computed target": """s = Shape <start=1> (x)
        t = Concat <axis=0> (#[1], s, #[1])
        y = Reshape (x, t)
        out = Flatten (y)""",
    "sizes computed from constants": """rows = Mul (#[1], #[3])
        last = Mod (#[5], #[3])
        t = Concat <axis=0> (rows, last)
        y = Reshape (x, t)
        z = Softmax (y)
        out = Reshape (z, #[1,6])""",
    "the wrong one of two axes squeezed": """y = Unsqueeze (x, #[0])
        out = Squeeze (y, #[1])""",
    "sizes that only a run can tell": """f = Constant <value_floats=[1.0, 4.0, 9.0]> ()
        roots = Sqrt (f)
        t = Cast <to=7> (roots)
        y = Reshape (x, t)
        z = Transpose <perm=[0,2,1]> (y)
        out = Reshape (z, #[1,6])""",
    "einsum": """y = Einsum <equation="bi,ij->jb"> (x, $w[6,6])
        z = Reshape (y, #[2,3,1])
        t = Transpose <perm=[2,0,1]> (z)
        out = Reshape (t, #[1,6])""",
    "constant of shape": """z = ConstantOfShape (#[1,2])
        y = Slice (x, #[0], #[4], #[1])
        out = Concat <axis=-1> (z, y)""",
    "gathered elements": """i = Reshape (#[5,4,3,2,1,0], #[1,6])
        out = GatherElements <axis=1> (x, i)""",
    "merged into rows": """y = Reshape (x, #[3,2])
        z = MatMul (y, $w[2,2])
        out = Reshape (z, #[1,-1])""",
    "branches": """c = Constant <value = bool {1}> ()
        out = If (c) <
            then_branch = a () => (float[1,6] p) {
                r = Reshape (x, #[1,3,2])
                t = Transpose <perm=[0,2,1]> (r)
                p = Reshape (t, #[1,6])
            },
            else_branch = b () => (float[1,6] q) { q = Neg (x) }>""",
    "loop state": """n = Constant <value = int64 {2}> ()
        out = Loop (n, , $start[1,6]) <
            body = b (int64 i, bool c, float[1,6] s) => (bool d, float[1,6] t) {
                d = Identity (c)
                both = Concat <axis=1> (s, x)
                pairs = Reshape (both, #[1,6,2])
                t = ReduceSum <keepdims=0> (pairs, #[2])
            }>""",
    "scan": """steps = Transpose (x)
        last, all = Scan ($start[1], steps) <num_scan_inputs=1, scan_output_axes=[1],
            body = b (float[1] s, float[1] e) => (float[1] t, float[1] u) {
                t = Add (s, e)
                u = Reshape (t, #[1])
            }>
        out = Relu (all)""",
}


@pytest.mark.parametrize("size", ["N", 3])
@pytest.mark.parametrize("case", CASES)
def test_the_batch_is_followed_through(case, size):
    model = build(f"g (float[1,6] x) => (float[1,6] out) {{ {CASES[case]} }}")
    new = onnxsmith.set_batch(model, size=size)
    assert_batches(model, new, 3, {"x": 0})
    assert new.graph.outputs[0].type.shape == (size, 6)


def test_a_function_is_repaired_in_place():
    model = build(
        """g (float[1,6] x) => (float[3,1,2] y) { a = local.f (x)  b = local.f (x)  y = Add (a, b) }
        <domain: "local", opset_import: ["" : 18]>
        f (p) => (r) {
            t = Transpose (p)
            s = Constant <value_ints = [-1, 2, 1]> ()
            q = Reshape (t, s)
            r = Transpose <perm=[0,2,1]> (q)
        }""",
        imports=', "local" : 1',
    )
    new = onnxsmith.set_batch(model, size="N")
    assert_batches(model, new, 3, {"x": 0}, output_axis=1)
    assert len(new.functions) == 1


def test_old_opsets_are_repaired_in_their_own_terms():
    model = build(
        """g (float[1,6] x) => (float[1,5] y) {
            a = Slice <starts=[0,0], ends=[1,3]> (x)
            y = Concat <axis=1> (a, $w[1,2])
        }""",
        opset=7,
        ir_version=4,
    )
    new = onnxsmith.set_batch(model, size="N")
    assert_batches(model, new, 3, {"x": 0})
    assert (new.opset(), new.ir_version) == (7, 4)


def test_a_state_input_has_its_batch_on_another_axis():
    model = build("""g (float[1,4,3] x, float[1,1,2] h0) => (float[1,1,2] h) {
        steps = Transpose <perm=[1,0,2]> (x)
        _, h = GRU <hidden_size=2> (steps, $w[1,6,3], $r[1,6,2], , , h0)
    }""")
    new = onnxsmith.set_batch(model, size="N")
    assert_batches(model, new, 3, {"x": 0, "h0": 1}, output_axis=1)


def test_the_axis_can_be_given():
    model = build("g (float[5,1,4] x) => (float[5,1,2,2] y) { y = Reshape (x, #[5,1,2,2]) }")
    assert_batches(model, onnxsmith.set_batch(model, size="N", axis=1), 3, {"x": 1}, output_axis=1)


def test_a_model_that_only_claims_a_symbolic_batch_is_repaired():
    model = build("g (float[n,4] x) => (float[n,2,2] y) { y = Reshape (x, #[1,2,2]) }")
    new = onnxsmith.set_batch(model, size="N")
    assert run(new, x=np.zeros((3, 4), np.float32))[0].shape == (3, 2, 2)


def test_a_model_that_flattens_its_symbolic_batch_on_purpose_keeps_doing_so():
    model = build("g (float[n,4] x) => (float[1,?] y) { y = Reshape (x, #[1,-1]) }")
    new = onnxsmith.set_batch(model, size=3)
    assert interface(new)["y"] == "float32[1, 12]"


@pytest.mark.parametrize(
    ("body", "complaint"),
    [
        ("[culprit] m = ReduceMax (x)  y = Div (x, m)", "mixes the samples"),
        ("[culprit] y = Gather (x, #[0])", "picks from the batch axis"),
        ("[culprit] s = Squeeze (x, #[0])  y = Unsqueeze (s, #[0])", "removes the batch axis"),
    ],
)
def test_what_cannot_be_repaired_is_named(body, complaint):
    model = build(f"g (float[1,6] x) => (float[1,6] y) {{ {body} }}")
    with pytest.raises(onnxsmith.Error, match=f"“culprit” .* {complaint}"):
        onnxsmith.set_batch(model, size="N")
    forced, report = outcome("set-batch", model, size="N", force=True)
    assert interface(forced)["x"] == "float32[N, 6]"
    assert "culprit" in report


@pytest.mark.parametrize(
    ("batch", "body", "reason"),
    [
        (2, "y = Min (x, limit)", "“limit”, which differs by sample"),
        (2, "twice = Add (limit, limit)  y = Min (x, twice)", "“twice”, which differs by sample"),
        (1, "k = Constant <value_int=-9> ()  y = Trilu (x, k)", "its position in the batch"),
        (1, "a = Constant <value_int=0> ()  y = CumSum (x, a)", "along the batch axis"),
    ],
)
def test_what_depends_on_the_sample_is_refused_although_a_run_shows_nothing(batch, body, reason):
    io = f"(float[{batch},2] x) => (float[{batch},2] y)"
    with pytest.raises(onnxsmith.Error, match=reason):
        onnxsmith.set_batch(build(f"g {io} <float[2,1] limit={{10,20}}> {{ {body} }}"), size="B")


def test_a_constant_that_is_the_same_for_all_samples_is_repeated():
    model = build("""g (float[2,2] x) => (float[2,2] y) <float[2,2] limit = {0, 1, 0, 1}> {
        y = Min (x, limit)
    }""")
    new, report = outcome("set-batch", model, size="B")
    assert_batches(model, new, 6, {"x": 0}, step=2)
    assert "Proved" in report


@pytest.mark.parametrize(
    ("body", "gap"),
    [
        ("z = Sub (x, x)  y = Reshape (z, #[1,6])", "“y” is random, or the same for all samples"),
        ("m = ReduceMax (x)  z = Sub (x, m)  y = Softmax (z)", "mixes the samples"),
        (
            """c = Constant <value = bool {0}> ()
            y = If (c) <then_branch = a () => (float[1,6] p) { [unseen] p = Reshape (x, #[1,6]) },
                        else_branch = b () => (float[1,6] q) { q = Neg (x) }>""",
            "do not reach “unseen”",
        ),
    ],
)
def test_runs_that_could_not_have_shown_a_fault_are_not_called_a_proof(body, gap):
    model = build(f"g (float[1,6] x) => (float[1,6] y) {{ {body} }}")
    _, report = outcome("set-batch", model, size="B")
    assert gap in report
    assert "proved" not in report.lower()


def test_masks_differ_by_sample_in_the_proof():
    """With masks of all ones, taking their maximum over the batch would change nothing."""
    model = build("""g (float[1,4] x, float[1,4] mask) => (float[1,4] y) {
        any = ReduceMax (mask, #[0])
        y = Mul (x, any)
    }""")
    with pytest.raises(onnxsmith.Error, match="not what the samples give"):
        onnxsmith.set_batch(model, size="B", inputs=["x", "mask"])
    assert "an input that all samples share): 1\n  mask" in outcome("set-batch", model, size="B")[1]


def test_constant_arguments_are_known_inside_a_function():
    model = fault("batch_mask")
    new, report = outcome("set-batch", model, size="B")
    assert_batches(model, new, 3, {"x": 0, "mask": 0})
    assert "Proved" in report


@pytest.mark.parametrize("size", ["B", 4])
def test_a_squeeze_without_axes_keeps_the_batch(size):
    model = fault("batch_squeeze_no_axes")
    new, report = outcome("set-batch", model, size=size)
    x = np.random.default_rng(0).random((4, 3, 2, 2), np.float32)
    wanted = [run(model, x=sample[None])[0] for sample in x]
    np.testing.assert_allclose(run(new, x=x)[0], wanted, rtol=1e-5)
    assert interface(new)["y"] == f"float32[{size}, 2]"
    assert "Proved" in report


def test_a_squeeze_without_axes_keeps_a_batch_that_shrinks_to_one():
    model = build("g (float[2,1,3] x) => (float[2,3] y) { y = Squeeze (x) }", opset=11)
    new = onnxsmith.set_batch(model, size="B")
    assert run(new, x=np.zeros((1, 1, 3), np.float32))[0].shape == (1, 3)


def test_a_dynamic_axis_is_the_batch_only_if_the_graph_ties_it_to_the_batch():
    new, report = outcome("set-batch", fault("batch_state_axis"), size=4)
    assert "It runs at batch 4" in report  # which takes longer audio than the default
    assert interface(new)["state"] == interface(new)["y"] == "float32[2, 4, 4]"
    pairs = build("g (float[?,3] x, float[3,?] keys) => (float[?,?] y) { y = MatMul (x, keys) }")
    assert interface(onnxsmith.set_batch(pairs, size=4))["keys"] == "float32[3, ?]"


def test_the_batch_follows_the_branch_that_runs_where_the_other_is_for_another_rank():
    model = build("""g (float[1,6] x) => (float[1,3,2] y) {
        s = Shape (x)  rank = Size (s)  one = Constant <value_int=1> ()  flat = Equal (rank, one)
        r = If (flat) <then_branch = a () => (float[?,?,?] p) { p = Unsqueeze (x, #[0]) },
                       else_branch = b () => (float[1,6] q) { q = Neg (x) }>
        y = Reshape (r, #[1,3,2])
    }""")
    new = onnxsmith.set_batch(model, size="B")
    assert run(new, x=np.zeros((3, 6), np.float32))[0].shape == (3, 3, 2)


def test_a_dynamically_quantized_model_gets_a_batch_and_a_note():
    model = onnxsmith.quantize_dynamic(fault("batch_after_quantize"))
    new, report = outcome("set-batch", model, size="B")
    x = np.float32([[0.1, -0.5, 0.3, 0.9]])
    np.testing.assert_allclose(run(new, x0=x.repeat(3, 0))[0], run(model, x0=x)[0].repeat(3, 0))
    assert "share a scale" in report


def test_a_model_that_cannot_run_is_changed_but_said_to_be_unproved():
    new, report = outcome("set-batch", corpus("custom_domain_op"), size="B")
    assert new.graph.inputs[0].type.shape[0] == new.graph.outputs[0].type.shape[0] == "B"
    assert "not proved" in report


@pytest.mark.parametrize("size", ["0", "-1", "", "?", "1,2", "2.5", "T"])
def test_a_bad_size_is_refused(size):
    model = build("g (float[1,T] x) => (float[1,T] y) { y = Relu (x) }")
    with pytest.raises(onnxsmith.Error, match=r"size|already names"):
        onnxsmith.set_batch(model, size=size)


@pytest.mark.parametrize("seed", range(12))
def test_random_chains_of_views_keep_their_samples_apart(seed):
    """Every size is a distinct prime or a product of them, and the batch keeps an axis."""
    random, dims, lines = np.random.default_rng(seed), [1, 2, 3, 5], []
    for step in range(6):
        if step % 2:
            order = random.permutation(len(dims)).tolist()
            dims = [dims[axis] for axis in order]
            lines.append(f"v{step + 1} = Transpose <perm={order}> (v{step})")
            continue
        cut = dims.index(1)
        sides = [int(np.prod(side)) for side in (dims[:cut], dims[cut + 1 :])]
        parts = [[p for p in (2, 3, 5) if n % p == 0] for n in sides]
        head, tail = ([int(np.prod(p))] if p and random.random() < 0.5 else p for p in parts)
        dims = [*head, 1, *tail]
        target = [*dims]
        target[random.integers(len(dims))] = -1
        lines.append(f"v{step + 1} = Reshape (v{step}, #{target})")
    model = build(f"g (float[1,2,3,5] v0) => (float{dims} v6) {{ {' '.join(lines)} }}")
    new = onnxsmith.set_batch(model, size="N", force=True)
    assert_batches(model, new, 3, {"v0": 0}, output_axis=dims.index(1))


def test_a_sequence_of_tensors_of_different_shapes_is_compared_item_by_item():
    model = build("""g (float[1,2] x) => (seq(float[1,?]) y) {
        wide = Concat <axis = 1> (x, x)  y = SequenceConstruct (x, wide) }""")
    ((narrow, wide),) = run(onnxsmith.set_batch(model, size="B"), x=np.ones((3, 2), np.float32))
    assert (narrow.shape, wide.shape) == ((3, 2), (3, 4))
