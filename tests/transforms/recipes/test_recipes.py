import json
import random
import runpy
import shutil

import pytest

import onnxsmith
from onnxsmith import Error, apply
from onnxsmith.cli import main
from onnxsmith.transforms import find_transform
from onnxsmith.transforms.recipes.exporting import export_recipe, export_script
from onnxsmith.transforms.recipes.recipe import read_recipe
from tests.support.models import DATA, as_bytes, corpus, floats, parse, run

SAMPLE = DATA / "recipes" / "version-1.recipe.json"
MODEL = """g (float[N] x) => (float[N] y) <float w = {2}> {
    [act] a = LeakyRelu(x) [scale] y = Mul(a, w) }"""


def recorded(model, *steps):
    """The model after the steps, and their history."""
    history = []
    for name, options in steps:
        outcome = find_transform(name).run(model, options)
        history.append((outcome.step, outcome.report))
        model = outcome.model
    return model, history


def replays(model, history, folder):
    """The model after the recipe and after the script, both moved to another folder."""
    (folder / "made").mkdir()
    export_recipe(history, folder / "made" / "r.json")
    export_script(history, folder / "made" / "s.py")
    moved = (folder / "made").rename(folder / "moved")
    return apply(model, recipe=moved / "r.json"), runpy.run_path(moved / "s.py")["edit"](model)


def test_a_version_1_recipe_replays_on_a_later_export():
    later = parse(
        MODEL.replace("{2}", "{3}").replace(
            "[act] a = LeakyRelu(x)", "i = Identity(x) [act] a = LeakyRelu(i)"
        )
    )
    assert run(apply(later, recipe=SAMPLE), {"größe": floats(-4)})[0].tolist() == [6]


def test_a_step_that_no_longer_fits_is_named_and_nothing_is_written(tmp_path, capsys):
    source, out = tmp_path / "in.onnx", tmp_path / "out.onnx"
    onnxsmith.save(parse(MODEL.replace("[act]", "[other]")), source)
    assert main(["apply", str(source), "--recipe", str(SAMPLE), "-o", str(out)]) == 2
    message = capsys.readouterr().err
    assert "Step 2 of 4 (set-attribute)" in message
    assert "no node “act”" in message
    assert not out.exists()


@pytest.mark.parametrize(
    "name",
    ['a"\nraise SystemExit("ran")\r#', "it's \\N{x} \u2028 名前", "stray\udcff", "HERE / {here}"],
)
def test_any_name_stays_text(name, tmp_path):
    model = parse(MODEL)
    expected, history = recorded(model, ("rename", {"old": "a", "new": name, "kind": "value"}))
    for result in replays(model, history, tmp_path):
        assert as_bytes(result) == as_bytes(expected)


def test_infinity_is_written_as_strict_json(tmp_path):
    model = parse(MODEL)
    step = "set-attribute", {"node": "act", "name": "alpha", "value": float("-inf")}
    expected, history = recorded(model, step)
    for result in replays(model, history, tmp_path):
        assert as_bytes(result) == as_bytes(expected)
    json.loads((tmp_path / "moved" / "r.json").read_bytes(), parse_constant=pytest.fail)


@pytest.mark.parametrize("host", ["mlp", "external_one_file"])
@pytest.mark.parametrize(
    "guest", ["external_subfolder", "typed_tensor_fields", "function_overloads"]
)
def test_what_was_pasted_travels_with_the_recipe(host, guest, tmp_path):
    model = corpus(host)
    expected, history = recorded(model, ("paste", {"other": corpus(guest)}))
    saved = []
    for number, result in enumerate((expected, *replays(model, history, tmp_path))):
        (folder := tmp_path / str(number)).mkdir()
        onnxsmith.save(result, folder / "m.onnx")
        saved.append({path.name: path.read_bytes() for path in folder.iterdir()})
    assert saved[0] == saved[1] == saved[2]


def test_a_replay_can_be_exported_onto_its_own_recipe(tmp_path):
    recipe = shutil.copytree(SAMPLE.parent, tmp_path / "r") / SAMPLE.name
    model = parse(MODEL)
    expected, history = recorded(model, ("apply", {"recipe": recipe}), ("strip", {}))
    export_recipe(history, recipe)
    assert len(read_recipe(recipe)) == 5
    assert as_bytes(apply(model, recipe=recipe)) == as_bytes(expected)


def test_a_file_from_elsewhere_is_reported(tmp_path):
    model, other = parse(MODEL), SAMPLE.with_name("negate.onnxtxt")
    export_recipe(recorded(model, ("merge", {"other": other}))[1], tmp_path / "r.json")
    assert apply.run(model, {"recipe": tmp_path / "r.json"}).report.notes == [
        f"Step 1 read {other}."
    ]


def with_step(step):
    return f'{{"format": "onnxsmith-recipe", "version": 1, "steps": [{step}]}}'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "not valid JSON at line 1"),
        ("[]", "not a recipe"),
        pytest.param("[" * 100_000, "nested too deeply", id="deep"),
        (with_step("").replace("1", "2"), "needs a newer onnxsmith"),
        (with_step('{"transform": "explode"}'), "Step 1 .* no transform “explode”"),
        (with_step('{"transform": "strip", "names": false}'), "Options go under"),
        (with_step('{"transform": "strip", "options": {"nmes": 1}}'), "no option “nmes”"),
        (with_step('{"transform": "strip", "transform": "repair"}'), "Duplicate key"),
        (with_step('{"transform": "apply", "options": {"recipe": "r"}}'), "cannot apply another"),
        (with_step('{"transform": "paste", "options": {"other": "gone"}}'), "Cannot open"),
        (with_step('{"transform": "paste", "options": {"other": "\\u0000"}}'), "name of a file"),
        (with_step('{"transform": "extract", "options": {"inputs": "\\ud800"}}'), "half of"),
    ],
)
def test_bad_recipes(text, message, tmp_path):
    (tmp_path / "r").write_text(text)
    with pytest.raises(Error, match=message):
        apply(parse(MODEL), recipe=tmp_path / "r")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_recipe_saved_by_a_windows_editor(encoding, tmp_path):
    (tmp_path / "r").write_text(SAMPLE.read_text("utf-8"), encoding, newline="\r\n")
    assert read_recipe(tmp_path / "r")[:2] == read_recipe(SAMPLE)[:2]


def test_a_damaged_recipe_gives_a_result_or_an_error(tmp_path):
    recipe = shutil.copytree(SAMPLE.parent, tmp_path / "r") / SAMPLE.name
    pick, model, refused = random.Random(0), parse(MODEL), 0
    odd = [None, True, -1, 1e400, 10**30, "", "#9", [], [[]], {}, {"a": {}}, [None]]
    for _ in range(300):
        document = json.loads(SAMPLE.read_bytes())
        step = pick.choice(document["steps"])
        holder = pick.choice([document, step, step["options"], step["options"]])
        holder[pick.choice(list(holder))] = pick.choice(odd)
        recipe.write_text(json.dumps(document))
        try:
            as_bytes(apply(model, recipe=recipe))
        except Error:
            refused += 1
    assert 150 < refused < 300
