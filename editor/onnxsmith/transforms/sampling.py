"""The options of everything that runs on samples, declared once.

A transform takes them all with `**sampling: Unpack[SampleOptions]`, and reads them with
`sample_set(**sampling)`. The window fills them from the tab's samples.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, TypedDict, Unpack

from onnxsmith.analysis.running.images import Colours, ImageSettings, Layout, PresetName, parse_size
from onnxsmith.analysis.running.samples import SampleSet, open_samples
from onnxsmith.errors import Error
from onnxsmith.transforms.options import Option, Role, parameters_of


def _option(label: str, text: str, minimum: int | None = None) -> Option:
    return Option(label, text, Role.SAMPLES, minimum)


class SampleOptions(TypedDict, total=False):
    samples: Annotated[
        Path | str | Iterable[Any] | None,
        _option(
            "Samples",
            "A folder of images, .npz, .npy or .wav files or test_data_set folders, or a text "
            "file with one sample on each line.",
        ),
    ]
    tokenizer: Annotated[Path | str | None, _option("Tokenizer", "A tokenizer.json, for text.")]
    image_preset: Annotated[
        PresetName | None,
        _option("Image preset", "How pixels become floats. Integer inputs take them unscaled."),
    ]
    image_mean: Annotated[
        Sequence[float] | None, _option("Image mean", "Subtracted from pixels of 0 to 255.")
    ]
    image_std: Annotated[Sequence[float] | None, _option("Image std", "Then divided by.")]
    image_size: Annotated[str | None, _option("Image size", "WIDTHxHEIGHT, such as 640x480.")]
    image_layout: Annotated[Layout | None, _option("Image layout", "By default, what fits.")]
    image_colours: Annotated[Colours | None, _option("Image colours", "The order of the channels.")]
    audio_rate: Annotated[
        int | None, _option("Audio rate", "Resample WAV files to this many Hz.", minimum=1)
    ]
    dims: Annotated[
        Mapping[str, int] | None, _option("Dimensions", "Sizes of open dimensions.", minimum=0)
    ]


def sample_set(**options: Unpack[SampleOptions]) -> SampleSet:
    """Seeded if no samples are named."""
    source, tokenizer = options.get("samples"), options.get("tokenizer")
    if source is None and tokenizer:
        raise Error("A tokenizer needs text to encode. Give a text file as the samples.")
    if source is None:
        samples = SampleSet.seeded()
    else:
        samples = open_samples(source, Path(tokenizer) if tokenizer else None)
    size = options.get("image_size")
    images = ImageSettings(
        preset=options.get("image_preset"),
        mean=tuple(options.get("image_mean") or ()) or None,
        std=tuple(options.get("image_std") or ()) or None,
        size=parse_size(size) if size else None,
        layout=options.get("image_layout"),
        colours=options.get("image_colours"),
    )
    dims = options.get("dims") or {}
    return replace(samples, images=images, audio_rate=options.get("audio_rate"), dims=dims)


def sample_options(samples: SampleSet) -> dict[str, Any]:
    """The arguments from which `sample_set` makes this set again."""
    images = samples.images if samples.kind == "images" else ImageSettings()
    options = {
        "samples": samples.path,
        "tokenizer": samples.tokenizer,
        "image_preset": images.preset,
        "image_mean": images.mean and list(images.mean),
        "image_std": images.std and list(images.std),
        "image_size": images.size and f"{images.size[0]}x{images.size[1]}",
        "image_layout": images.layout,
        "image_colours": images.colours,
        "audio_rate": samples.audio_rate,
        "dims": dict(samples.dims),
    }
    return {name: value for name, value in options.items() if value}


def _declaration(_: object, **options: Unpack[SampleOptions]) -> None: ...


SAMPLE_PARAMETERS = {each.name: each for each in parameters_of(_declaration)}


def checked_sample_set(options: Mapping[str, Any]) -> SampleSet:
    """For callers other than transforms, whose arguments the registry has checked already."""
    for name in options.keys() - SAMPLE_PARAMETERS.keys():
        raise TypeError(f"unexpected keyword argument {name!r}")
    return sample_set(**{k: SAMPLE_PARAMETERS[k].checked(value) for k, value in options.items()})
