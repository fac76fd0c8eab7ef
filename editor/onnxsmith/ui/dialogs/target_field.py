"""A list of the deployment targets, which starts from the one that is picked in the window."""

from pathlib import Path

from onnxsmith.targets.files import builtin_titles
from onnxsmith.transforms.options import Parameter
from onnxsmith.ui.dialogs.fields import ChoiceField
from onnxsmith.ui.settings import settings


class TargetField(ChoiceField):
    def __init__(self, parameter: Parameter) -> None:
        picked, titles = str(settings().value("target") or ""), dict(builtin_titles())
        if picked and picked not in titles:
            titles[picked] = Path(picked).name
        blank = [] if picked and parameter.required else [(parameter.option.placeholder, None)]
        super().__init__(parameter, [*blank, *((title, name) for name, title in titles.items())])
        self.hint.clear()  # it tells how to name a target
        self.set_value(picked or None)
