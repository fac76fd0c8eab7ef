"""What importers share: choosing the opset, and saying what failed or was approximated."""

from collections.abc import Callable, Iterator
from typing import TypeVar

from onnxsmith.builder.builder import Builder
from onnxsmith.builder.finish import all_steps
from onnxsmith.builder.opsets import NEWEST_OPSET
from onnxsmith.builder.portable import PortableBuilder
from onnxsmith.errors import Error
from onnxsmith.operators import OpsetTooLow, traits

T = TypeVar("T")
DEFAULT_OPSET = 17
# What a converter raises, or runs into when a file's operator makes no sense.
CONVERTER_FAULTS = (Error, LookupError, TypeError, ValueError, ArithmeticError, AttributeError)

LAST_OPSET_WITH_ALL_KERNELS = 21
_LATER_WITHOUT_KERNEL = traits.RANDOM_DISTRIBUTIONS | {"Multinomial", "RoiAlign"}


class _Located(Error):
    """The message names the operator already."""


def check_opset(asked: int | None, oldest: int, what: str) -> None:
    if asked is not None and not oldest <= asked <= NEWEST_OPSET:
        raise Error(f"{what} can be imported at opsets {oldest} to {NEWEST_OPSET}, not {asked}.")


def at_sufficient_opset(build: Callable[[int], T], asked: int | None) -> T:
    """If the opset is too low, go on at higher ones, to learn which serves the whole model.

    That is an error if the opset was asked for.
    """
    opset, shortfall = asked or DEFAULT_OPSET, None
    while True:
        try:
            result = build(opset)
        except OpsetTooLow as error:
            opset, shortfall = error.needed, error
            continue
        if shortfall and asked:
            raise OpsetTooLow(shortfall.what, opset, asked)
        return result


def located(fault: Exception, who: str, b: Builder) -> Error:
    """One of `CONVERTER_FAULTS` as an error that names the operator."""
    if isinstance(fault, OpsetTooLow):
        return OpsetTooLow(who, fault.needed, b.opset)
    if isinstance(fault, _Located):
        return fault
    if isinstance(fault, Error):
        return _Located(f"{who} cannot be imported. {fault}")
    return _Located(
        f"{who} cannot be imported: its inputs and settings do not fit together ({fault})."
    )


def precision_notes(b: PortableBuilder) -> Iterator[str]:
    if b.narrowed:
        yield (
            "These operators compute float64 data in float32, as onnxruntime needs: "
            f"{', '.join(sorted(b.narrowed))}."
        )


def opset_notes(b: Builder, asked: int | None) -> Iterator[str]:
    if asked is None and b.opset != DEFAULT_OPSET:
        yield f"The model has opset {b.opset}, which some of its operators need."
    if b.opset <= LAST_OPSET_WITH_ALL_KERNELS:
        return
    if lacking := {step.op_type for step in all_steps(b.main)} & _LATER_WITHOUT_KERNEL:
        yield (
            f"onnxruntime 1.32 cannot run {', '.join(sorted(lacking))} at opset {b.opset}. "
            f"It can up to opset {LAST_OPSET_WITH_ALL_KERNELS}."
        )
