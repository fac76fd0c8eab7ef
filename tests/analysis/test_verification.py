"""What may be called verified, above all in low precision."""

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator

import onnxsmith
from onnxsmith.analysis.comparison import verify
from onnxsmith.analysis.deviation import FLOAT16, FLOAT32, INT8, deviation
from onnxsmith.analysis.running import ProbeSession, RunFailed, SampleSet, run_model
from onnxsmith.analysis.running.not_finite import find_not_finite
from tests.support.models import parse
from tests.support.proof import CHAIN

NORM = """g (float[1, 4] x) => (float[1, 4] y) <float gain = {4000.0}, float two = {2.0}> {
  big = Mul(x, gain)
  [square] squared = Pow(big, two)
  mean = ReduceMean(squared)
  root = Sqrt(mean)
  y = Div(big, root)
}"""
HALF_NORM = """g (float[1, 4] x) => (float[1, 4] y) <float gain = {4000.0}, float two = {2.0}> {
  x16 = Cast<to = 10>(x) gain16 = Cast<to = 10>(gain) two16 = Cast<to = 10>(two)
  big = Mul(x16, gain16)
  [square] squared = Pow(big, two16)
  mean = ReduceMean(squared)
  root = Sqrt(mean)
  y16 = Div(big, root)
  y = Cast<to = 1>(y16)
}"""
MASKED = """g (float[2] x, bool[2] keep) => (float[2] y) <float zero = {0.0}> {
  never = Log(zero)
  [mask] bias = Where(keep, zero, never)
  scores = Add(x, bias)
  [softmax] y = Softmax(scores)
}"""


def verdict(before, after, **given):
    samples = SampleSet.seeded().with_inputs(given, {}, 0)
    return verify(parse(before), parse(after), samples, FLOAT32)[0]


def test_float16_is_rounded_as_in_the_reference_evaluator_unless_that_is_turned_off():
    model, inputs = parse(HALF_NORM), {"x": np.float32([[1, 2, 3, 4]])}
    with np.errstate(over="ignore"):
        (truth,) = ReferenceEvaluator(model.to_proto()).run(None, inputs)
    assert onnxsmith.run(model, inputs)["y"].tolist() == truth.tolist() == [[0] * 4]
    assert onnxsmith.run(model, inputs, rounding=False)["y"].all()
    (found,) = find_not_finite(run_model(model, inputs))
    assert found.node.name == "square"


def test_an_overflow_is_not_verified_and_its_node_is_named():
    found = verdict(NORM, HALF_NORM)
    assert found.failed
    assert found.evidence == "4 seeded samples, rounding to float16 after each node"
    first = onnxsmith.compare(parse(NORM), parse(HALF_NORM)).divergence.first
    assert first.node.name == "square" and "overflows" in str(first)


def test_a_right_conversion_is_verified_but_not_within_limits_that_the_user_sets():
    small = [text.replace("4000.0", "3.0") for text in (NORM, HALF_NORM)]
    assert verdict(*small).verdict == "Verified"
    assert not onnxsmith.compare(*map(parse, small), rtol=1e-6).same


def test_the_evidence_counts_only_draws_that_differ():
    assert verdict(CHAIN, CHAIN, x="1").headline.startswith(
        "Verified on 1 given sample, in float32"
    )
    constant = "g (float[2] mask) => (float[2] y) { y = Neg(mask) }"
    assert verdict(constant, constant).evidence == "1 seeded sample, in float32"


def test_outputs_on_which_any_two_models_agree_are_inconclusive():
    logarithm = "g (float[2] x) => (float[2] y) { y = Log(x) }"
    assert verdict(logarithm, logarithm.replace("Log", "Sqrt"), x="-1").verdict == "Inconclusive"


def test_one_bad_sample_among_many_fails_and_is_named():
    text = "g (float[1, 3] x) => (float[1, 3] logits) <float top = {9.0}> { logits = Min(x, top) }"
    samples = [np.float32([[1, 2, 3]])] * 39
    samples.insert(17, np.float32([[5, 6, 1]]))
    result = onnxsmith.compare(parse(text), parse(text.replace("9.0", "5.0")), samples=samples)
    (pair,) = result.outputs
    assert (result.same, pair.worst_sample, pair.deviation.top1) == (False, "#17", 39 / 40)
    assert pair.verdict == "differs: 1 of 40 samples"
    a = np.concatenate(samples).ravel()
    b = a.clip(max=5)
    similarity = a @ b / np.linalg.norm(a) / np.linalg.norm(b)
    assert pair.deviation.cosine_similarity == pytest.approx(similarity)
    assert result.divergence.first.node.op_type == "Min"
    assert onnxsmith.compare(parse(CHAIN), parse(CHAIN)).outputs[0].deviation.top1 is None


def test_a_nodes_own_error_leaves_out_what_it_inherits():
    other = CHAIN.replace("{2, 3, 4}", "{2.2, 3.3, 4.4}")
    nodes = onnxsmith.compare(parse(CHAIN), parse(other), {"x": "1"}).divergence.by_node.values()
    found = {each.node.name: (each.own.overall, each.deviation.overall) for each in nodes}
    tenth = pytest.approx(0.1, rel=1e-5)
    assert found == {"scale": (tenth, tenth), "clip": (0, tenth), "flip": (0, tenth)}


def test_an_error_is_judged_against_the_scale_of_the_output():
    random = np.random.default_rng(0)
    a = random.normal(size=(257, 384)).astype("f4") * 2
    noise = random.normal(size=a.shape).astype("f4")
    assert deviation(a, a + noise * 2e-5, FLOAT32).agrees
    assert not deviation(a, a + noise * 2e-5, FLOAT32.overridden(absolute=1e-5)).agrees
    assert deviation(a, a + noise * 0.05, FLOAT16).agrees  # 32 dB
    assert not deviation(a * 1e-3, noise * 2e-3, FLOAT16).agrees


@pytest.mark.parametrize("tolerance", [FLOAT32, FLOAT16, INT8])
def test_large_elements_do_not_hide_the_errors_of_small_ones(tolerance):
    random = np.random.default_rng(0)
    boxes = (random.random((1, 500, 6)) * [600, 600, 600, 600, 1, 1]).astype("f4")
    no_scores = boxes * np.float32([1, 1, 1, 1, 0, 0])
    assert not deviation(boxes, no_scores, tolerance).agrees
    assert not deviation(boxes.swapaxes(1, 2), no_scores.swapaxes(1, 2), tolerance).agrees
    masked = np.where(np.tri(40), random.normal(size=(40, 40)), -1e9).astype("f4")
    assert not deviation(masked, np.where(np.tri(40), 0, masked), tolerance).agrees


def test_find_nan_passes_a_masks_infinity_unless_it_does_harm():
    def found(text, keep):
        run = run_model(parse(text), {"x": [1, 2], "keep": keep})
        return [(each.what, each.node.op_type) for each in find_not_finite(run)]

    assert found(MASKED, [True, False]) == []
    assert found(MASKED, [False, False]) == [("infinity", "Log"), ("NaN", "Softmax")]
    assert found(MASKED.replace("Softmax", "Reciprocal"), [True, False]) == [("infinity", "Log")]
    later = MASKED.replace("y = Softmax(scores)", "p = Softmax(scores) y = Reciprocal(p)")
    assert found(later, [True, False]) == [("infinity", "Reciprocal")]


def test_a_fault_that_a_batch_of_one_hides_is_found_by_seeded_samples():
    text = "g (float[N, 3] x) => (float[?, 3] y) { y = Identity(x) }"
    assert verdict(text, text.replace("Identity(x)", "Max(x, x)")).verdict == "Verified"
    summed = text.replace("{ y = Identity(x)", "<int64 axis = {0}> { y = CumSum(x, axis)")
    assert verdict(text, summed).failed


def test_seeded_samples_reach_late_positions_and_masked_elements():
    rope = "g (int64[N] position_ids) => (float[N] y) { p = Cast<to = 1>(position_ids) y = Sin(p) }"
    half = rope.replace("1>(position_ids)", "10>(position_ids) s = Sin(p)")
    assert verdict(rope, half.replace("y = Sin(p)", "y = Cast<to = 1>(s)")).failed
    masked = """g (float[8] x, float[8] attention_mask) => (float[8] y) {
      y = Mul(x, attention_mask) }"""
    assert verdict(masked, masked.replace("Mul(x, attention_mask)", "Identity(x)")).failed
    filled = "g (float[2] padding) => (float[2] y) <float fill = {-1e9}> { y = Mul(padding, fill) }"
    assert run_model(parse(filled)).inputs["padding"].tolist() == [1, 1]


def test_a_result_that_runs_only_under_emulation_is_not_verified(monkeypatch):
    def refusing(session, index=0):
        if session.has_low_precision and not session.settings.rounding:
            raise RunFailed("no kernel")
        return outputs(session, index)

    outputs = ProbeSession.outputs
    monkeypatch.setattr(ProbeSession, "outputs", refusing)
    found = verdict(*(text.replace("4000.0", "3.0") for text in (NORM, HALF_NORM)))
    assert found.failed and "does not run the result. no kernel" in str(found)
