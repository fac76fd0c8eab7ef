import json

import numpy as np
import pytest
from PIL import Image

import onnxsmith
from onnxsmith.cli import main
from onnxsmith.transforms import find_transform
from tests.support.models import parse
from tests.support.proof import CHAIN, OUT_OF_RANGE


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Runs in a folder that holds a.onnx, b.onnx with another weight, and bad.onnx."""
    monkeypatch.chdir(tmp_path)
    for name, text in (("a", CHAIN), ("b", CHAIN.replace("4}", "5}")), ("bad", OUT_OF_RANGE)):
        onnxsmith.save(parse(text), f"{name}.onnx")

    def run(line):
        status = main(line.split())
        return status, "".join(capsys.readouterr())

    return run


def test_run_saves_outputs_and_inner_values(command):
    np.save("in.npy", [[1.0, -1.0, 2.0]])
    status, text = command("run a.onnx --inputs in.npy --value scaled -o out.npz")
    assert status == 0 and "float32[1, 3]  2, -3, 8" in text
    with np.load("out.npz") as saved:
        assert {k: v.tolist() for k, v in saved.items()} == {
            "y": [[-2, 0, -8]],
            "scaled": [[2, -3, 8]],
        }
    assert "float32[7, 3]" in command("run a.onnx --dim N=7")[1]


def test_run_takes_an_image_and_says_how(command):
    onnxsmith.save(parse("g (float[1,3,H,W] x) => (float[1,3,H,W] y) { y = Neg(x) }"), "image.onnx")
    Image.new("RGB", (9, 9), (10, 20, 30)).save("cat.png")
    options = "--image-size 2x1 --image-colours BGR --image-mean 10 --image-std 2,1,1"
    status, text = command(f"run image.onnx --inputs x=cat.png {options}")
    assert status == 0 and "cat.png as 2×1 BGR, NCHW" in text and "10, 10, 10, 10, 0, 0" in text


def test_run_finds_the_first_nan(command):
    assert "Add --find-nan" in command("run a.onnx --set x=nan")[1]
    status, text = command("run a.onnx --set x=nan --find-nan")
    assert status == 1 and "first NaN is at Mul node “scale”, from “x”" in text
    assert command("run a.onnx --find-nan")[0] == 0


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("run bad.onnx -o out.npz", "at Gather node"),
        ("run a.onnx --value nothing -o out.npz", "no value “nothing”"),
        ("run a.onnx --inputs gone.npy -o out.npz", "Cannot read gone.npy"),
        ("run a.onnx -o a.onnx", "saved as .npz"),
        ("profile a.onnx -o a.onnx", "saved as .csv"),
        ("compare a.onnx b.onnx --atol -1", "0 or more"),
        ("compare a.onnx bad.onnx", "cannot take the same inputs"),
        ("diff a.onnx gone.onnx", "gone.onnx"),
        ("sort-nodes bad.onnx -o out.npz.onnx --verify", "Cannot run the original"),
    ],
)
def test_what_cannot_be_done_exits_with_2_and_writes_nothing(command, tmp_path, line, message):
    status, text = command(line)
    assert status == 2 and message in text
    assert not list(tmp_path.glob("out*"))


def test_compare(command):
    assert command("compare a.onnx a.onnx")[0] == 0
    status, text = command("compare a.onnx b.onnx --set x=1")
    assert status == 1 and "SQNR 14.6 dB, cosine similarity 0.994084, largest error 1" in text
    assert "first diverge at Mul node “scale”" in text
    for loose in ("--atol 1", "--rtol 0.3", "--cosine 0.1"):
        assert command(f"compare a.onnx b.onnx --set x=1 {loose}")[0] == 0
    data = json.loads(command("compare a.onnx b.onnx --set x=1 --json")[1])
    assert (data["first_divergence"], data["outputs"][0]["outside"]) == ("scale", 1)


def test_diff(command):
    status, text = command("diff a.onnx a.onnx")
    assert status == 0 and text.endswith("No differences.\n")
    status, text = command("diff a.onnx b.onnx")
    assert status == 1 and "~ weight w:" in text
    assert json.loads(command("diff a.onnx b.onnx --json")[1])["differences"][0]["subject"] == "w"


def test_profile(command, tmp_path):
    status, text = command("profile a.onnx --by operator -o p.csv")
    assert status == 0 and "3 parameters" in text
    assert (tmp_path / "p.csv").read_text().startswith("operator,nodes,calls,seconds,multiply_adds")


def test_verify_writes_only_what_it_has_proved(command, tmp_path, monkeypatch):
    status, text = command("sort-nodes a.onnx -o good.onnx --verify")
    assert status == 0 and "Verified" in text and (tmp_path / "good.onnx").exists()
    faulty = find_transform("sort-nodes")
    honest = faulty.run
    monkeypatch.setattr(faulty, "run", lambda _, given: honest(onnxsmith.load("b.onnx"), given))
    status, text = command("sort-nodes a.onnx -o harmed.onnx --verify --verify-dim N=20")
    assert status == 1 and "“scale”" in text and not (tmp_path / "harmed.onnx").exists()
    assert command("sort-nodes a.onnx -o accepted.onnx --verify --verify-rtol 0.5")[0] == 0


def test_run_compare_and_verify_take_a_folder_of_samples(command, tmp_path):
    (tmp_path / "set").mkdir()
    (tmp_path / "set" / "labels.txt").write_text("x")
    np.save("set/low.npy", [[1.0, 1.0, -1.0]])
    np.save("set/high.npy", [[1.0, 1.0, 5.0]] * 2)
    status, text = command("run a.onnx --samples set --value scaled -o out.npz")
    assert status == 0 and "-4 to 20" in text and "Skipped 1 stray file: “labels.txt”" in text
    with np.load("out.npz") as saved:
        assert saved["low.npy/y"].tolist() == [[-2, -3, 0]] and len(saved) == 4

    data = json.loads(command("compare a.onnx b.onnx --samples set --json")[1])
    assert data["samples"] == {"count": 2, "real": True, "skipped": 1}
    (output,) = data["outputs"]
    assert (output["worst_sample"], output["failed_samples"]) == ("high.npy", 1)
    assert output["cosine_similarity"] == pytest.approx(1 - output["cosine"])
    errors = {
        n["node"]: (n["own"]["absolute"], n["accumulated"]["absolute"]) for n in data["nodes"]
    }
    assert errors == {"scale": (5, 5), "clip": (0, 5), "flip": (0, 5)}

    status, text = command("sort-nodes a.onnx -o sorted.onnx --samples set")
    assert status == 0 and "Verified on 2 real samples from set, in float32." in text
    np.save("set/odd.npy", [[np.nan, 1.0, 1.0]])
    status, text = command("run a.onnx --samples set --find-nan")
    assert status == 1 and "Sample “odd.npy”: The first NaN is at Mul node “scale”" in text
