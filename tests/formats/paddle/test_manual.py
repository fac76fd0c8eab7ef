import runpy
from pathlib import Path

SCRIPT = Path(__file__).parents[3] / "packaging" / "list_paddle_operators.py"


def test_the_list_of_operators_is_that_of_the_registry():
    script = runpy.run_path(str(SCRIPT))
    text = script["MANUAL"].read_text("utf-8")
    assert text == script["updated"](text), f"run {SCRIPT.name}"
