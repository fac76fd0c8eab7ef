import json
import random

import pytest

import onnxsmith
from onnxsmith.cli import main
from onnxsmith.matching.syntax import TOKEN
from onnxsmith.transforms import find_transform
from onnxsmith.transforms.patterns.rule_files import (
    Library,
    UserRule,
    library_folder,
    parse_rules,
    read_rules,
    rules_text,
)
from onnxsmith.transforms.recipes.exporting import export_recipe
from tests.support.exports import assert_same_outputs, operators
from tests.support.models import as_bytes, parse
from tests.support.patterns import FROZEN_RULES, encoder

HEAD = '<onnxsmith_rules: 1>\nrule "r"\n'


def test_the_frozen_sample_of_version_1_applies():
    model = encoder(2)
    new = onnxsmith.replace_pattern(model, rules=FROZEN_RULES)
    assert (operators(new)["Gelu"], operators(new)["Linear"]) == (2, 2)
    assert_same_outputs(model, new)
    model = parse("""g (float[8] x) => (float[8] y)
        { a = Dropout (x)  y = LeakyRelu <alpha = 0.25> (a) }""")
    new = onnxsmith.replace_pattern(model, rules=FROZEN_RULES)
    assert operators(new) == {"PRelu": 1}
    assert_same_outputs(model, new)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_rules_read_the_same_as_windows_saves_them_and_as_they_are_written(tmp_path, encoding):
    rules, path = read_rules(FROZEN_RULES), tmp_path / "r.txt"
    path.write_text(FROZEN_RULES.read_text(), encoding, newline="\r\n")
    assert read_rules(path) == rules == parse_rules(rules_text(rules))


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("find {\n a = Neg (x)\n y = Rellu (a)\n}", "Line 5, in rule “r”: Rellu is not a standard"),
        ("find { y = Neg (x) }\nreplace {\n\n y = Neg (z)\n}", "Line 6, in rule “r”: “z” is not"),
        ("find { y = Neg (x) }\nreplace { z = Neg (x) }", "Line 4.*nothing produces “y”"),
        ("find { y = Neg (x) }\nreplace { y = Neg (y) }", "read before"),
        ("find { y = Neg (x) }\nreplace { y = Add (x) }", "needs its input “B”"),
        ("find { y = Neg (x) }\nreplace { y = Elu <alpha = @a> (x) }", "does not capture"),
        ("find { y = Neg (x) }\nreplace function Relu", "Line 4.*domain of its own"),
        ("find { y = Elu <alfa = 1> (x) }", "no attribute “alfa”"),
        ('find { y = Elu <alpha = "1"> (x) }', "must be of type float"),
        ("find { y = ReduceMean <axes = [1]> (x) }", "Write it as an input"),
        ("find { y = Neg (x)  z = Neg (w) }", "Line 3.*must be connected"),
        ("find { y = Neg (x)\nreplace { y = x }", "Line 3.*never closed"),
        ("find { y = Add (x, [[1], [1, 2]]) }", "equal rows"),
        ("find { y = Add (x, 99999999999999999999) }", "64 bits"),
        ("find { c = Constant <value = float[99999,99999] {0}> () }", "up to 4,096"),
        ("find { y = " + "Neg (" * 500 + "x" + ")" * 500 + " }", "more than 50 deep"),
        ('find { y = Neg (x) }\nrule "r"', "a second rule"),
    ],
    ids=lambda text: text[:40],
)
def test_a_fault_names_its_rule_and_line(text, said):
    with pytest.raises(onnxsmith.Error, match=said):
        parse_rules(HEAD + text)


@pytest.mark.parametrize(
    ("text", "said"), [("", "must start with"), ("<onnxsmith_rules: 2>", "newer onnxsmith")]
)
def test_the_version_is_required(text, said):
    with pytest.raises(onnxsmith.Error, match=said):
        parse_rules(text)


def test_a_damaged_file_is_read_or_refused_with_a_line():
    words = [t[0] for t in TOKEN.finditer(FROZEN_RULES.read_text()) if t[0][0] != "#"]
    draw, refusals = random.Random(0), []
    for _ in range(300):
        damaged, at = words.copy(), draw.randrange(len(words))
        damaged[at : at + draw.randint(0, 2)] = draw.sample(words, draw.randint(0, 2))
        try:
            parse_rules(" ".join(damaged))
        except onnxsmith.Error as error:
            refusals.append(str(error))
    assert len(refusals) > 150
    assert all(each.startswith("Line 1") for each in refusals)


def test_the_library_keeps_rules_by_name_and_outlives_a_faulty_file():
    for name, find in (("a/b", "y = Neg (x)"), ("a b", "y = Abs (x)"), ("a/b", "y = Erf (x)")):
        Library().save(UserRule(name, find, "y = x"))
    (library_folder() / "broken.onnxrules").write_text("nonsense")
    library = Library()
    assert {name: rule.find for name, rule in library.rules.items()} == {
        "a/b": "y = Erf (x)",
        "a b": "y = Abs (x)",
    }
    assert "broken.onnxrules" in library.faults[0]
    assert not operators(onnxsmith.replace_pattern(encoder(1), rule=["a/b"]))["Erf"]
    library.remove("a/b")
    assert list(Library().rules) == ["a b"]


def test_the_commands(tmp_path, capsys):
    source, out, faulty = tmp_path / "m.onnx", tmp_path / "out.onnx", tmp_path / "f.onnxrules"
    onnxsmith.save(onnxsmith.add_output(encoder(2), value="g1"), source)

    def command(name, *words, rules=FROZEN_RULES):
        return main([name, str(source), "--rules", str(rules), *map(str, words)])

    assert command("find-pattern", "--rule", "Gelu", "--json") == 0
    listed = json.loads(capsys.readouterr().out)
    assert [each["node"] for each in listed["matches"]] == ["/layer.0/act/Mul_1"]
    assert "output of the graph" in listed["near_misses"][0]["reason"]
    assert command("find-pattern", "--rule", "No dropout") == 1
    faulty.write_text(HEAD + "find { y = Neg (x }")
    assert command("replace-pattern", "-o", out, rules=faulty) == 2
    assert "Line 3, in rule “r”" in capsys.readouterr().err
    assert not out.exists()
    assert command("replace-pattern", "-o", out, "--rule", "Linear layer") == 0
    assert operators(onnxsmith.load(out))["Linear"] == 2


@pytest.mark.parametrize("given", [{"rules": FROZEN_RULES}, {"text": FROZEN_RULES.read_text()}])
def test_a_recipe_replays_rules(tmp_path, given):
    model, path = encoder(1), tmp_path / "r.recipe.json"
    done = find_transform("replace-pattern").run(model, {**given, "rule": ["Linear layer"]})
    export_recipe([(done.step, done.report)], path)
    assert as_bytes(onnxsmith.apply(model, recipe=path)) == as_bytes(done.model) != as_bytes(model)
