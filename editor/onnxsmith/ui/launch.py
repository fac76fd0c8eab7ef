"""Starts the window. Qt is imported only once it is known to be able to start."""

from pathlib import Path

from onnxsmith.ui.preflight import prepare_qt


def launch(
    files: list[Path], screenshot: Path | None, theme: str | None, *, new_window: bool = False
) -> int:
    prepare_qt(needs_display=screenshot is None)
    from onnxsmith.ui import application

    if screenshot is not None:
        application.take_screenshot(files, screenshot, theme)
        return 0
    return application.run(files, theme, new_window=new_window)
