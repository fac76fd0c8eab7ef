import argparse
from typing import Annotated

from onnxsmith.cli.transform_command import TransformCommand
from onnxsmith.transforms import Option, Report, Transform


def test_a_plug_in_keeps_its_own_strict_option():
    def tidy(edit, *, strict: Annotated[bool, Option("Strict")] = False):
        return Report("Tidied")

    settings = {"menu": None, "quick": False, "preserves_outputs": False, "check_errors": False}
    parser = argparse.ArgumentParser()
    TransformCommand(Transform(tidy, "Tidy", **settings)).add_arguments(parser)
    arguments = vars(parser.parse_args(["in.onnx", "-o", "out.onnx", "--strict"]))
    assert arguments["option_strict"] is True
    assert "is_strict" not in arguments
