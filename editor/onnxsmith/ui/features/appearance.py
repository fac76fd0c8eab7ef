"""View > Theme."""

from functools import partial

from onnxsmith.ui.actions import Action, always
from onnxsmith.ui.settings import settings
from onnxsmith.ui.theme import CHOICES, set_theme, themes
from onnxsmith.ui.window import Window


def install(window: Window) -> None:
    window.commands.submenu("View/Theme", 900)
    for order, choice in enumerate(CHOICES):
        window.commands.add(
            Action(
                f"theme.{choice}",
                "Follow the System" if choice == "system" else choice.capitalize(),
                partial(_choose, choice),
                "View/Theme",
                order,
                enabled=always,
                checked=partial(_is_chosen, choice),
            )
        )


def _choose(choice: str, window: Window) -> None:
    set_theme(choice)
    settings().setValue("theme", choice)


def _is_chosen(choice: str, window: Window) -> bool:
    return themes().choice == choice
