"""Running, comparing and profiling, as the Python API offers them."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from onnxsmith.analysis.comparison import Comparison, compare_models
from onnxsmith.analysis.diff import Difference, diff_models
from onnxsmith.analysis.profiling import Profile, profile_run
from onnxsmith.analysis.running import ProbeSession, Run, SampleSet, Settings
from onnxsmith.analysis.running.images import PresetName
from onnxsmith.analysis.running.run import run_sample
from onnxsmith.api import PathLike
from onnxsmith.errors import public_errors
from onnxsmith.model import Model, Scopes
from onnxsmith.model.refs import find_value, split_names
from onnxsmith.transforms.registry import as_model
from onnxsmith.transforms.sampling import SAMPLE_PARAMETERS, checked_sample_set


def _settings(provider: str, library: PathLike | None, rounding: bool = True) -> Settings:
    return Settings(provider, None if library is None else Path(library), rounding)


def _samples(inputs: Mapping[str, Any] | None, seed: int, **options: Any) -> SampleSet:
    return checked_sample_set(options).with_inputs(inputs or {}, {}, seed)


@public_errors()
def run(
    model: Model,
    inputs: Mapping[str, Any] | None = None,
    *,
    values: Iterable[str] = (),
    dims: Mapping[str, int] | None = None,
    seed: int = 0,
    provider: str = "CPU",
    library: PathLike | None = None,
    rounding: bool = True,
    samples: PathLike | Iterable[Any] | None = None,
    **sampling: Any,
) -> Any:
    """The outputs by name, and the inner `values` that are asked for.

    Inputs that are not given are seeded, with the sizes in `dims` for open dimensions. With
    `samples`, the result is a list with such a dict for each sample; `sampling` takes `tokenizer`,
    `image_preset` and the like. onnxruntime runs in another process, so its crash is an `Error`.
    """
    main = Scopes(as_model(model)).main
    names = split_names(main, [values] if isinstance(values, str) else values)
    scopes = {name: find_value(main, name) for name in names}
    chosen = _samples(inputs, seed, samples=samples, dims=dims, **sampling)
    settings = _settings(provider, library, rounding)

    def results(done: Run) -> dict[str, Any]:
        return done.outputs | {name: done.value(name, scope.id) for name, scope in scopes.items()}

    if not chosen.real:
        return results(run_sample(model, chosen, 0, settings))
    session = ProbeSession([model], chosen, settings)
    return [results(Run(session, index)) for index in range(len(chosen))]


@public_errors()
def compare(
    a: Model,
    b: Model,
    inputs: Mapping[str, Any] | None = None,
    *,
    atol: float | None = None,
    rtol: float | None = None,
    cosine: float | None = None,
    dims: Mapping[str, int] | None = None,
    seed: int = 0,
    provider: str = "CPU",
    library: PathLike | None = None,
    rounding: bool = True,
    samples: PathLike | Iterable[Any] | None = None,
    image_preset_b: PresetName | None = None,
    **sampling: Any,
) -> Comparison:
    """Run both on the same samples. The result has `same`, `sqnr`, `outputs` and `divergence`.

    The default tolerance follows the outputs' scale and the models' precision.
    """
    chosen = _samples(inputs, seed, samples=samples, dims=dims, **sampling)
    preset_b = SAMPLE_PARAMETERS["image_preset"].checked(image_preset_b)
    limits = {"absolute": atol, "relative": rtol, "cosine": cosine}
    return compare_models(
        as_model(a),
        as_model(b),
        samples=replace(chosen, images=replace(chosen.images, preset_b=preset_b)),
        limits={name: limit for name, limit in limits.items() if limit is not None},
        settings=_settings(provider, library, rounding),
    )


@public_errors()
def diff(a: Model, b: Model, *, essential: bool = False) -> list[Difference]:
    """What differs in structure and weights. Each has `kind`, `section`, `subject`, `details`.

    `essential` ignores names, metadata, explicit defaults and weight differences at rounding level.
    """
    return diff_models(as_model(a), as_model(b), essential=essential)


@public_errors()
def profile(
    model: Model,
    inputs: Mapping[str, Any] | None = None,
    *,
    dims: Mapping[str, int] | None = None,
    seed: int = 0,
    provider: str = "CPU",
    library: PathLike | None = None,
) -> Profile:
    """The costs of one run. The result has `nodes`, `operators` and `total`."""
    settings = _settings(provider, library)
    return profile_run(run_sample(as_model(model), _samples(inputs, seed, dims=dims), 0, settings))
