"""Running, comparing and profiling, as the Python API offers them."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from onnxsmith.analysis.comparison import Comparison, Tolerance, compare_models
from onnxsmith.analysis.diff import Difference, diff_models
from onnxsmith.analysis.profiling import Profile, profile_run
from onnxsmith.analysis.running import Settings, run_model
from onnxsmith.api import PathLike
from onnxsmith.errors import public_errors
from onnxsmith.model import Model, Scopes
from onnxsmith.model.refs import find_value, split_names
from onnxsmith.transforms.registry import as_model


def _settings(provider: str, library: PathLike | None) -> Settings:
    return Settings(provider, None if library is None else Path(library))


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
) -> dict[str, Any]:
    """The outputs by name, and the inner `values` that are asked for.

    Inputs that are not given are seeded, with the sizes in `dims` for open dimensions.
    onnxruntime runs in another process, so its crash is an `Error` here.
    """
    main = Scopes(as_model(model)).main
    names = split_names(main, [values] if isinstance(values, str) else values)
    scopes = {name: find_value(main, name) for name in names}
    done = run_model(model, inputs, dims=dims, seed=seed, settings=_settings(provider, library))
    return done.outputs | {name: done.value(name, scope.id) for name, scope in scopes.items()}


@public_errors()
def compare(
    a: Model,
    b: Model,
    inputs: Mapping[str, Any] | None = None,
    *,
    atol: float = Tolerance.absolute,
    rtol: float = Tolerance.relative,
    cosine: float = Tolerance.cosine,
    dims: Mapping[str, int] | None = None,
    seed: int = 0,
    provider: str = "CPU",
    library: PathLike | None = None,
) -> Comparison:
    """Run both on the same inputs. The result has `same`, `outputs` and `divergence`."""
    return compare_models(
        as_model(a),
        as_model(b),
        inputs,
        dims=dims,
        seed=seed,
        tolerance=Tolerance(atol, rtol, cosine),
        settings=_settings(provider, library),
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
    return profile_run(run_model(as_model(model), inputs, dims=dims, seed=seed, settings=settings))
