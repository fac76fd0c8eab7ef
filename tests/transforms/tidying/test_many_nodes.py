import pytest

from onnxsmith import Error, change_operator, set_attribute_of_nodes
from tests.support.models import floats, parse, run

MODEL = """g (float[1] x) => (float[1] y) {
    [one] a = LeakyRelu<alpha = 0.1>(x) [two] b = LeakyRelu(a) [last] y = Neg(b) }"""


def test_nodes_without_the_attribute_are_listed_and_left():
    options = {"nodes": ["one", "two", "last"], "name": "alpha", "value": "0.5"}
    outcome = set_attribute_of_nodes.run(parse(MODEL), options)
    assert run(outcome.model, x=floats(-8))[0].tolist() == [2]
    assert outcome.report.kept == [("“last” (Neg)", "its operator has no “alpha”")]
    assert set_attribute_of_nodes(outcome.model, **options) is outcome.model


def test_a_bad_value_or_an_unknown_attribute_changes_nothing():
    with pytest.raises(Error, match=r"“one” .* cannot take that value"):
        set_attribute_of_nodes(parse(MODEL), nodes=["one", "two"], name="alpha", value="much")
    with pytest.raises(Error, match="None of these nodes"):
        set_attribute_of_nodes(parse(MODEL), nodes=["one", "two"], name="beta", value=1)


def test_attributes_that_the_new_operator_lacks_go():
    outcome = change_operator.run(parse(MODEL), {"nodes": ["one", "two"], "operator": "Abs"})
    assert run(outcome.model, x=floats(-8))[0].tolist() == [-8]
    assert outcome.report.notes == ["Abs does not take “alpha”: removed."]


def test_attributes_that_it_shares_stay_and_others_can_be_given():
    result = change_operator(
        parse(MODEL), nodes=["one"], operator="HardSigmoid", attributes=["beta=0.25"]
    )
    assert run(result, x=floats(5))[0] == pytest.approx([-0.75])


def test_another_domain_is_imported():
    result = change_operator(parse(MODEL), nodes=["last"], operator="Gelu", domain="com.microsoft")
    assert run(result, x=floats(10))[0] == pytest.approx([10])


@pytest.mark.parametrize(
    ("operator", "message"),
    [("Add", "does not fit"), ("Cast", "“to”"), ("relu", "Did you mean “Relu”")],
)
def test_an_operator_that_does_not_fit_is_refused(operator, message):
    with pytest.raises(Error, match=message):
        change_operator(parse(MODEL), nodes=["last"], operator=operator)
