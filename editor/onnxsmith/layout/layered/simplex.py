"""Network simplex: assign coordinates that minimize the weighted length of edges (ties).

It chooses both the bands and the x coordinates. It starts from a valid placement and every step
keeps it valid, so it can stop when its budget, which is linear in the size, is spent.
"""

from collections.abc import Sequence

from onnxsmith.progress import checkpoint

RIGID = float("inf")
_ROOT = -1
_TINY = 1e-6

Tie = tuple[int, int, float, float, float]
"""Two points, the distance wanted from the first to the second, and the cost of each unit by which
it is too short and too long."""


def relax(x: list[float], ties: Sequence[Tie]) -> None:
    if ties:
        _Forest(x, ties).improve(budget=300_000 + 40 * len(ties))


class _Forest:
    """Ties that are exactly met join the points into trees. A step slides one subtree."""

    def __init__(self, x: list[float], ties: Sequence[Tie]) -> None:
        self.x, self.ties = x, ties
        self.near: list[list[tuple[int, int]]] = [[] for _ in x]
        self.slope: list[float] = []
        """For each tie outside the trees, how the cost grows with its length."""
        self.stretched: list[bool] = []
        self.force = [0.0] * len(x)
        for number, (a, b, wanted, short, long) in enumerate(ties):
            self.near[a].append((number, b))
            self.near[b].append((number, a))
            self.stretched.append(short == RIGID or x[b] - x[a] >= wanted)
            self.slope.append(0)
            self._set_slope(number, long if self.stretched[-1] else -short)
        self.joins: list[dict[int, int]] = [{} for _ in x]
        self.parent = [_ROOT] * len(x)
        self.total = [0.0] * len(x)
        """The sum of the forces on each subtree."""
        self._plant()

    def _set_slope(self, number: int, slope: float) -> None:
        a, b = self.ties[number][:2]
        change = slope - self.slope[number]
        self.slope[number] = slope
        self.force[a] -= change
        self.force[b] += change

    def _excess(self, number: int) -> float:
        a, b, wanted, _, _ = self.ties[number]
        return self.x[b] - self.x[a] - wanted

    def _plant(self) -> None:
        seen = [False] * len(self.x)
        roots = []
        # The best connected point is a root, which keeps the subtrees small.
        for root in sorted(range(len(seen)), key=lambda point: -len(self.near[point])):
            if seen[root]:
                continue
            seen[root] = True
            roots.append(root)
            tree = [root]
            for point in tree:
                for number, other in self.near[point]:
                    if not seen[other] and abs(self._excess(number)) < _TINY:
                        seen[other] = True
                        self.joins[point][other] = self.joins[other][point] = number
                        self._set_slope(number, 0)
                        tree.append(other)
        self.anchor = roots[0]
        for root in roots:
            self._hang(root, _ROOT)

    def _subtree(self, top: int) -> list[int]:
        points = [top]
        for point in points:
            above = self.parent[point]
            for other in self.joins[point]:
                if other != above:
                    self.parent[other] = point
                    points.append(other)
        return points

    def _hang(self, top: int, parent: int) -> None:
        self.parent[top] = parent
        points = self._subtree(top)
        for point in points:
            self.total[point] = self.force[point]
        for point in reversed(points[1:]):
            self.total[self.parent[point]] += self.total[point]

    def _pass_up(self, point: int, change: float) -> int:
        steps = 0
        while point != _ROOT and change:
            self.total[point] += change
            point = self.parent[point]
            steps += 1
        return steps

    def improve(self, budget: int) -> None:
        moved = True
        while moved and budget > 0:
            checkpoint()
            moved = False
            budget -= len(self.x)
            for point, force in enumerate(self.total):
                if abs(force) < _TINY or budget <= 0:
                    continue
                direction = -1 if force > 0 else 1
                number = self.joins[point].get(self.parent[point])
                if number is None:
                    if point == self.anchor:
                        continue
                else:
                    _, b, _, short, long = self.ties[number]
                    lengthens = (b == point) == (direction > 0)
                    if abs(force) <= (long if lengthens else short) + _TINY:
                        continue
                    self.stretched[number] = lengthens
                budget -= self._slide(point, direction, number)
                moved = True

    def _slide(self, top: int, direction: int, leaving: int | None) -> int:
        """Move a subtree until another tie is exactly met, and hang it from that one."""
        points = self._subtree(top)
        inside = set(points)
        distance, entering, inner, outer, work = RIGID, -1, top, top, 0
        for point in points:
            work += len(self.near[point])
            for number, other in self.near[point]:
                if other in inside or number == leaving:
                    continue
                lengthens = (self.ties[number][1] == point) == (direction > 0)
                if lengthens != self.stretched[number]:
                    room = abs(self._excess(number))
                    if room < distance:
                        distance, entering, inner, outer = room, number, point, other
        for point in points:
            self.x[point] += direction * distance

        parent = self.parent[top]
        if leaving is not None:
            del self.joins[top][parent], self.joins[parent][top]
            _, _, _, short, long = self.ties[leaving]
            before = self.force[parent]
            self._set_slope(leaving, long if self.stretched[leaving] else -short)
            work += self._pass_up(parent, self.force[parent] - before - self.total[top])
        before = self.force[outer]
        self._set_slope(entering, 0)
        self.joins[inner][outer] = self.joins[outer][inner] = entering
        self._hang(inner, outer)
        return work + self._pass_up(outer, self.force[outer] - before + self.total[inner])
