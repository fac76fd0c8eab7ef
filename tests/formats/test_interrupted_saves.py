"""At every instant the path holds the old model or the new one, and all three readers open it."""

import errno
import os
import shutil
import subprocess
import sys
from itertools import count

import onnx
import pytest

import onnxsmith
from onnxsmith import Error
from onnxsmith.cli import main
from onnxsmith.formats import open_model
from tests.support import stopping
from tests.support.files import files_in
from tests.support.processes import python_environment
from tests.support.versions import LAYOUTS, half_saved, version_at, write


def assert_the_next_save_tidies_up(path, names):
    version = version_at(path)
    onnxsmith.save(onnxsmith.load(path), path)
    assert version_at(path) == version
    assert sorted(each.name for each in path.parent.iterdir()) == names


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_kill_at_every_operation(layout, tmp_path):
    old, new = (write(tmp_path / version, version, layout) for version in ("old", "new"))
    command = [sys.executable, stopping.__file__, old, new, tmp_path / "runs"]
    subprocess.run(command, env=python_environment(), check=True)
    runs = sorted((tmp_path / "runs").iterdir(), key=lambda run: int(run.name))
    found = [version_at(run / "m.onnx") for run in runs]
    assert found == sorted(found, reverse=True) and set(found) == {"old", "new"}
    for run in runs:
        assert_the_next_save_tidies_up(run / "m.onnx", sorted(files_in(old.parent)))


def full_disk():
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def interrupt():
    raise KeyboardInterrupt


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    ("stop", "event"), [(full_disk, "c_call"), (interrupt, "c_call"), (interrupt, "c_return")]
)
@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_an_exception_at_every_operation(layout, stop, event, tmp_path):
    old = write(tmp_path / "old", "old", layout)
    new, before = onnxsmith.load(write(tmp_path / "new", "new", layout)), files_in(old.parent)
    save, found = onnxsmith.save, set()
    for last in count():
        path = shutil.copytree(old.parent, tmp_path / str(last)) / old.name
        undo, said_to_be = onnxsmith.load(path), "new"
        try:
            with stopping.stopped_at(last, stop, [event]) as seen:
                save(new, path)
        except Error as error:
            assert os.strerror(errno.ENOSPC) in str(error)
            said_to_be = "new" if "is now the new model" in str(error) else "old"
        except KeyboardInterrupt as error:
            said_to_be = "new" if hasattr(error, "__notes__") else "old"
        assert version_at(path) == said_to_be, seen
        assert said_to_be == "new" or files_in(path.parent) == before
        assert [each.array()[-1] for each in undo.graph.initializers] == [2, 3]
        found.add(said_to_be)
        if len(seen) <= last:
            break
    assert found == {"old", "new"}


def test_a_command_that_is_interrupted_too_late_does_not_say_cancelled(
    tmp_path, monkeypatch, capsys
):
    path, new = write(tmp_path / "old", "old"), write(tmp_path / "new", "new")
    replace = os.replace

    def then_interrupt(*paths):
        replace(*paths)
        monkeypatch.setattr(os, "replace", replace)
        raise KeyboardInterrupt

    monkeypatch.setattr(os, "replace", then_interrupt)
    assert main(["convert", str(new), "-o", str(path)]) == 2
    assert "had been saved" in capsys.readouterr().err
    assert version_at(path) == "new"
    assert sorted(files_in(path.parent)) == ["m.onnx", "weights.bin"]


SAVER = """
import sys, onnxsmith
model = onnxsmith.load(sys.argv[1])
for line in sys.stdin:
    onnxsmith.save(model, line.strip())
    print("saved", flush=True)
"""


def test_two_savers_and_a_reader_never_mix_models(tmp_path):
    savers = [
        subprocess.Popen(
            [sys.executable, "-c", SAVER, write(tmp_path / version, version)],
            env=python_environment(),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        for version in ("new", "other")
    ]
    path = write(tmp_path / "shared", "old")
    for _ in range(200):
        for saver in savers:
            print(path, file=saver.stdin, flush=True)
        try:
            read = onnxsmith.load(path).graph
            weight = read.initializers[0].array()[0]
            assert (read.name, weight) in (("old", 2), ("new", 5), ("other", 11))
        except Error as error:  # it may be refused, but never wrong
            assert "chang" in str(error)
        assert [saver.stdout.readline() for saver in savers] == ["saved\n"] * 2
        assert version_at(path) in ("new", "other")
        assert sorted(files_in(path.parent)) == ["m.onnx", "weights.bin"]
    for saver in savers:
        saver.communicate()


def test_a_data_file_that_cannot_be_replaced_leaves_a_model_that_loads(tmp_path, monkeypatch):
    path, new = write(tmp_path / "old", "old"), onnxsmith.load(write(tmp_path / "new", "new"))
    replace = os.replace

    def busy(source, target):
        if os.fspath(target).endswith("weights.bin"):
            raise OSError(errno.EBUSY, os.strerror(errno.EBUSY))
        replace(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", busy)
        for _ in range(2):
            with pytest.raises(Error, match=r"Cannot replace .*weights\.bin"):
                onnxsmith.save(new, path)
            assert version_at(path) == "new"
    assert_the_next_save_tidies_up(path, ["m.onnx", "weights.bin"])


@pytest.mark.skipif(sys.platform != "win32", reason="only Windows keeps an open file in place")
@pytest.mark.parametrize("held", ["weights.bin", "m.onnx"])
def test_a_file_that_another_program_holds_is_named_and_nothing_changes(held, tmp_path):
    path, new = write(tmp_path / "old", "old"), onnxsmith.load(write(tmp_path / "new", "new"))
    before = files_in(path.parent)
    with path.with_name(held).open("rb"), pytest.raises(Error, match=f"{held}: another program"):
        onnxsmith.save(new, path)
    assert files_in(path.parent) == before
    onnxsmith.save(new, path)
    assert version_at(path) == "new"


@pytest.mark.parametrize("data_renamed", [False, True])
def test_what_the_first_release_left_half_saved_is_found_and_mended(data_renamed, tmp_path, capsys):
    path = half_saved(tmp_path, data_renamed)
    main(["check", str(path)])
    assert "hard links" in capsys.readouterr().out
    opened = open_model(path)
    assert opened.half_saved and "interrupted" in opened.notes[0]
    assert "data-hard-links" in [problem.kind for problem in onnxsmith.check(opened.model)]
    onnxsmith.save(opened.model, path)
    assert "data-hard-links" not in [problem.kind for problem in onnxsmith.check(opened.model)]
    assert version_at(path) == "new"
    assert sorted(files_in(tmp_path)) == ["m.onnx", "weights.bin"]


def test_where_the_first_release_lost_the_new_weights_the_old_ones_stay(tmp_path):
    path = half_saved(tmp_path, data_renamed=False)
    for each in tmp_path.glob(".*.part"):
        each.unlink()
    before, model = files_in(tmp_path), onnxsmith.load(path)
    with pytest.raises(Error, match="interrupted"):
        model.to_proto()
    onnxsmith.save(model, path)
    assert files_in(tmp_path) == before


def test_a_copy_has_its_own_data_unless_asked_to_share(tmp_path):
    model = onnxsmith.load(write(tmp_path, "old"))
    onnxsmith.save(model, tmp_path / "copy.onnx")
    onnxsmith.save(model, tmp_path / "sharing.onnx", weights="share")
    onnxsmith.save(onnxsmith.load(tmp_path / "sharing.onnx"), tmp_path / "sharing.onnx")
    assert sorted(files_in(tmp_path)) == [
        *("copy.onnx", "copy.onnx.data", "m.onnx", "sharing.onnx", "weights.bin")
    ]
    (tmp_path / "weights.bin").unlink()
    write(tmp_path, "new")  # the next export
    assert version_at(tmp_path / "copy.onnx") == "old"


@pytest.fixture
def caseless(tmp_path):
    (tmp_path / "probe").mkdir()
    if not (tmp_path / "PROBE").exists():
        pytest.skip("this file system tells case apart")
    return tmp_path / "probe"


def test_saving_under_another_case_keeps_the_data(caseless, tmp_path):
    old, new = (onnxsmith.load(write(tmp_path / each, each, "inline")) for each in ("old", "new"))
    onnxsmith.save(old, caseless / "Copy.onnx", weights="external")
    onnxsmith.save(new, caseless / "copy.onnx", weights="external")
    assert version_at(caseless / "copy.onnx") == "new"
    assert sorted(name.lower() for name in files_in(caseless)) == ["copy.onnx", "copy.onnx.data"]


def assert_inlining_spares(folder, neighbours_location):
    path = folder / "m.onnx"
    proto = onnx.load(path, load_external_data=False)
    for tensor in proto.graph.initializer:
        tensor.external_data[0].value = neighbours_location
    (folder / "neighbour.onnx").write_bytes(proto.SerializeToString())
    onnxsmith.save(onnxsmith.load(path), path, weights="inline")
    assert onnxsmith.load(folder / "neighbour.onnx").graph.initializers[0].array()[0] == 2


def test_a_neighbour_that_spells_the_data_file_in_another_case_keeps_it(caseless):
    write(caseless, "old")
    assert_inlining_spares(caseless, "Weights.BIN")


@pytest.mark.skipif(os.name != "posix", reason="needs symbolic links")
def test_a_neighbour_that_links_to_the_data_file_keeps_it(tmp_path):
    write(tmp_path, "old")
    (tmp_path / "link.bin").symlink_to("weights.bin")
    assert_inlining_spares(tmp_path, "link.bin")
