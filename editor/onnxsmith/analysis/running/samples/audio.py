"""A WAV file as a model's waveform input."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from onnxsmith.analysis.running.dimensions import RECURRENT_STATE, Dimensions, words_of
from onnxsmith.analysis.running.samples.sample_set import SampleSet
from onnxsmith.analysis.running.seeding import SAMPLING_RATE
from onnxsmith.analysis.running.uses import tensor_type
from onnxsmith.errors import Error, os_errors
from onnxsmith.formats.content import read_head
from onnxsmith.model import Array, DType, Model, ValueInfo
from onnxsmith.model.dtypes import FLOATS
from onnxsmith.model.scope import required_inputs

_SHORTEST_WINDOW = 128  # a fixed axis that is shorter holds features or channels
_MOST_FRAMES = 1 << 26


def waveform_input(model: Model, dimensions: Dimensions) -> tuple[ValueInfo, int]:
    """The input that takes the samples of a recording, and its time axis."""
    found = []
    for info in required_inputs(model):
        declared, shape = tensor_type(info.type), dimensions.shapes[info.name]
        if declared is None or declared.dtype not in (*FLOATS, DType.INT16):
            continue
        fixed = [axis for axis, size in enumerate(shape) if isinstance(size, int) and size > 2]
        free = [axis for axis, size in enumerate(shape) if isinstance(size, str)]
        if len(fixed) == 1 and int(shape[fixed[0]]) >= _SHORTEST_WINDOW and not any(free):
            found.append((info, fixed[0]))
        elif free and not fixed:
            found.append((info, free[-1]))
    if not found:
        inputs = "; ".join(f"“{each.name}” is {each.type}" for each in required_inputs(model)[:4])
        raise Error(
            f"No input of the model takes a waveform: {inputs}. "
            "For features such as a mel spectrogram, give .npy or .npz files."
        )
    return min(found, key=lambda each: not re.search("audio|wav|speech|pcm", each[0].name.lower()))


def read_audio(path: Path, model: Model, samples: SampleSet) -> dict[str, Any]:
    """Where the length is fixed, a long recording gives its middle, and a short one is padded."""
    dimensions = Dimensions(model)
    info, axis = waveform_input(model, dimensions)
    wave, rate = _read_wav(path)
    if samples.audio_rate and samples.audio_rate != rate:
        wave, rate = _resampled(wave, samples.audio_rate / rate), samples.audio_rate
    symbol = dimensions.shapes[info.name][axis]
    own = {symbol: len(wave)} if isinstance(symbol, str) else {}
    chosen = {name: size for name, size in samples.dims.items() if dimensions.has(name)}
    shape = dimensions.shape(info.name, dimensions.sizes(own | chosen))
    start = max(len(wave) - shape[axis], 0) // 2
    wave = wave[start : start + shape[axis]]
    wave = np.pad(wave, ((0, shape[axis] - len(wave)), (0, 0)))
    rest = (*shape[:axis], *shape[axis + 1 :])
    if wave.shape[1] > 1 and wave.shape[1] in rest and np.prod(rest) == wave.shape[1]:
        wave = wave.reshape(-1, *rest)
    else:
        wave = np.broadcast_to(wave.mean(1).reshape(-1, *(1,) * len(rest)), (len(wave), *rest))
    if info.type and info.type.dtype == DType.INT16:
        wave = (wave * 32768).round().clip(-32768, 32767)
    names = [each.name for each in required_inputs(model)]
    states = {name: "0" for name in names if RECURRENT_STATE.search(words_of(name))}
    rates = {name: str(rate) for name in names if SAMPLING_RATE.search(words_of(name))}
    return {**states, **rates, info.name: np.ascontiguousarray(np.moveaxis(wave, 0, axis))}


def _read_wav(path: Path) -> tuple[Array, int]:
    """Frames by channels, from -1 to 1, and the sampling rate."""
    import soundfile

    try:
        with os_errors(f"read {path}"):
            read_head(path)  # refuses what is not a regular file
            with path.open("rb") as file, soundfile.SoundFile(file) as sound:
                if sound.frames * sound.channels > _MOST_FRAMES:
                    raise Error(f"{path.name} is longer than the limit of {_MOST_FRAMES:,} frames.")
                wave, rate = sound.read(sound.frames, "float32", always_2d=True), sound.samplerate
    except soundfile.SoundFileError:
        raise Error(f"{path.name} is not a WAV file, or it is damaged.") from None
    if not len(wave):
        raise Error(f"{path.name} holds no sound.")
    return wave, rate


def _resampled(wave: Array, ratio: float) -> Array:
    """Through the spectrum, which also removes what the new rate cannot hold."""
    frames = max(round(len(wave) * ratio), 1)
    if frames * wave.shape[1] > _MOST_FRAMES:
        raise Error(f"At that rate it would be longer than the limit of {_MOST_FRAMES:,} frames.")
    return np.fft.irfft(np.fft.rfft(wave, axis=0), frames, axis=0) * (frames / len(wave))
