"""The choice of an execution provider and of a library of custom operators."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QMenu, QPushButton

from onnxsmith.analysis.running import Settings
from onnxsmith.ui.dialogs.prompts import ask_open_path
from onnxsmith.ui.proof.state import Proof
from onnxsmith.ui.widgets import menu_text, tooltip
from onnxsmith.ui.window import Window
from onnxsmith.workers.runtime import installed_providers


def _short(provider: str) -> str:
    return provider.removesuffix("ExecutionProvider")


class RuntimeButton(QPushButton):
    def __init__(self, window: Window) -> None:
        super().__init__()
        self.setAccessibleName("Execution provider and custom operators")
        self._window = window
        self._providers: list[str] = []
        self._choices = QMenu(self)
        self._choices.aboutToShow.connect(self._open)
        self.setMenu(self._choices)

    @property
    def _settings(self) -> Settings:
        return Proof.of(self._window.document).setup.settings

    def present(self) -> None:
        provider, library = self._settings.provider, self._settings.library
        self.setText(menu_text(f"On {_short(provider)}" + " + library" * bool(library)))
        self.setToolTip(tooltip(str(library or "The execution provider, and custom operators")))

    def _open(self) -> None:
        self._fill(self._providers)
        if not self._providers:  # only onnxruntime knows, and it is in the worker
            self._window.jobs.start("Listing the providers", installed_providers, self._fill)

    def _fill(self, providers: list[str]) -> None:
        self._providers = providers
        if self._window.current is None:
            return
        menu, settings = self._choices, self._settings
        menu.clear()
        for provider in providers or [settings.provider]:
            action = menu.addAction(_short(provider), partial(self._change, provider=provider))
            action.setCheckable(True)
            action.setChecked(provider == settings.provider)
        if not providers:
            menu.addAction("Looking for others…").setEnabled(False)
        menu.addSeparator()
        title = "Round to Float16 After Each Node"
        rounding = menu.addAction(title, partial(self._change, rounding=not settings.rounding))
        rounding.setCheckable(True)
        rounding.setChecked(settings.rounding)
        menu.addAction("Load Custom-Operator Library…", self._choose_library)
        if settings.library:
            title = menu_text(f"Run Without {settings.library.name}")
            menu.addAction(title, partial(self._change, library=None))

    def _choose_library(self) -> None:
        filters = "Libraries (*.so *.dylib *.dll)"
        if path := ask_open_path(self, "Custom-Operator Library (its code will run)", filters):
            self._change(library=path)

    def _change(self, **changes: str | Path | bool | None) -> None:
        proof = Proof.of(self._window.document)
        settings = replace(self._settings, **changes)  # type: ignore[arg-type]
        if settings != self._settings:
            proof.change_setup(replace(proof.setup, settings=settings))
