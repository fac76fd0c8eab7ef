"""View > Theme."""

from functools import partial

from onnxsmith.ui.actions import Action, always
from onnxsmith.ui.theme import CHOICES, choose_theme, themes
from onnxsmith.ui.window import Window


def install(window: Window) -> None:
    window.commands.submenu("View/Theme", 900)
    for order, (choice, title) in enumerate(CHOICES.items()):
        window.commands.add(
            Action(
                f"theme.{choice}",
                title,
                partial(_choose, choice),
                "View/Theme",
                order,
                enabled=always,
                checked=partial(_is_chosen, choice),
            )
        )


def _choose(choice: str, window: Window) -> None:
    choose_theme(choice)


def _is_chosen(choice: str, window: Window) -> bool:
    return themes().choice == choice
