import shutil

from tests.support.models import corpus_names, corpus_path
from tests.support.window import answering, choose, drop, press, settle


def titles(window):
    return [window.tabs.tabText(index) for index in range(window.tabs.count())]


def test_each_dropped_file_gets_a_tab_in_order(window):
    paths = [corpus_path(name) for name in corpus_names("valid") if "external" not in name][:3]
    drop(window, *paths)
    assert titles(window) == [path.name for path in paths]


def test_a_file_that_is_open_comes_to_the_front(window):
    first, second = (corpus_path(name) for name in corpus_names("valid")[:2])
    document = drop(window, first)
    drop(window, second)
    assert drop(window, first) is document
    assert len(window.documents) == 2


def test_open_from_the_menu_and_from_recent_files(window, tmp_path):
    path = tmp_path / "a & b.onnx"
    shutil.copy(corpus_path("opset_newest"), path)
    with answering(path):
        choose(window, "File", "Open…")
    settle(window)
    assert window.document.path == path
    press(window, "Ctrl+W")
    assert window.current is None
    choose(window, "File", "Open Recent", str(path).replace("&", "&&"))
    settle(window)
    assert window.document.path == path
