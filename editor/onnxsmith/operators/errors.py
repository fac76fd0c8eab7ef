"""Why a rewrite cannot be made."""

from onnxsmith.errors import Error


class NotApplicable(Error):
    """A rewrite does not apply. The reason follows the node's name: “needs the rank of x”."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason


class OpsetTooLow(NotApplicable):
    """The opset cannot express something."""

    def __init__(self, what: str, needed: int, opset: int) -> None:
        super().__init__(f"{what} needs opset {needed} or later, but the opset is {opset}.")
        self.reason = f"needs opset {needed} or later for {what}"
        self.what = what
        self.needed = needed
