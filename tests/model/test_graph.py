from onnxsmith.model import Model, Opset


def test_of_two_imports_of_one_domain_the_last_counts():
    model = Model(opsets=(Opset("", 11), Opset("other", 3), Opset("ai.onnx", 18)))
    assert (model.opset(), model.opset("other"), model.opset("absent")) == (18, 3, None)
