"""Finds the nodes whose conversion harms the outputs most, and the fewest to leave unconverted.

It knows nothing of the conversion: the caller measures the output noise of any set of converted
candidates. Noise powers of separate nodes roughly add, so runs of neighbouring candidates are
measured together, and only harmful runs are halved. A few bad nodes among thousands take a few
dozen trials.
"""

import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Generic, TypeVar

K = TypeVar("K", bound=Hashable)


def noise_at(sqnr: float) -> float:
    """The noise power, relative to the signal's, at this many dB."""
    return 10 ** (-sqnr / 10)


def sqnr_of(noise: float) -> float:
    return -10 * math.log10(noise) if noise else math.inf


@dataclass(frozen=True)
class Harm(Generic[K]):
    """Neighbouring candidates, and the noise when they alone are converted."""

    candidates: tuple[K, ...]
    noise: float


class SensitivitySearch(Generic[K]):
    """`candidates` are in execution order. `measure` gives the noise when some are converted."""

    def __init__(self, candidates: Sequence[K], measure: Callable[[frozenset[K]], float]) -> None:
        self._candidates = tuple(candidates)
        self.noise = cache(measure)

    def rank(self, allowed_noise: float, trials: int) -> list[Harm[K]]:
        """All candidates in runs, the worst first.

        Within `trials`, those that must stay for the noise to be allowed end up one to a run.
        """
        is_split = len(self._candidates) > 1 and trials > 1  # so the whole needs no trial
        ranked = [Harm(self._candidates, math.inf) if is_split else self._harm(self._candidates)]
        for _ in range(trials // 2):
            harmful = ranked[: max(_count_to_keep(ranked, allowed_noise), 1)]
            longest = max(harmful, key=lambda each: len(each.candidates))
            if (middle := len(longest.candidates) // 2) == 0:
                break
            ranked.remove(longest)
            ranked += map(self._harm, (longest.candidates[:middle], longest.candidates[middle:]))
            ranked.sort(key=lambda each: -each.noise)
        return ranked

    def selections(
        self, ranked: Sequence[Harm[K]], allowed_noise: float
    ) -> Iterator[list[Harm[K]]]:
        """Ever more of the worst runs to leave unconverted, from the fewest that may do, to all.

        Noise does not add exactly, so the caller checks each, best on other samples than it ranked
        with, and stops at the first that is good enough.
        """
        count, step = max(_count_to_keep(ranked, allowed_noise), 1), 1
        while count < len(ranked):
            yield list(ranked[:count])
            count, step = count + step, step * 2
        yield list(ranked)

    def _harm(self, candidates: tuple[K, ...]) -> Harm[K]:
        return Harm(candidates, self.noise(frozenset(candidates)))


def _count_to_keep(ranked: Sequence[Harm[K]], allowed_noise: float) -> int:
    """How many of the worst must stay for the noise of the others to add up to what is allowed."""
    total = 0.0
    for index in reversed(range(len(ranked))):
        total += ranked[index].noise
        if total > allowed_noise:
            return index + 1
    return 0
