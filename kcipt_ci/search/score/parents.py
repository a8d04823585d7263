"""The best parents of a node among those that may be its parents. Sets of nodes are bit masks."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial

Score = Callable[[int, list[int]], float]

# Backward elimination from all the candidates finds parents that act only together. With more optional candidates than
# this it is too slow, so forward selection first chooses the set to start from.
_MOST_SHRUNK = 5
# Adding or dropping a parent is a close call, and is fitted with the full score, if the rough score loses less than
# these nats by it. For comparison, a needless parent loses about log n. Higher limits follow the full score more
# closely, and cost time.
_CLOSE_TO_ADD, _CLOSE_TO_DROP = 3.0, 6.0


def members(mask: int) -> list[int]:
    nodes = []
    while mask:
        nodes.append((mask & -mask).bit_length() - 1)
        mask &= mask - 1
    return nodes


def mask_of(nodes: Iterable[int]) -> int:
    return sum(1 << node for node in set(nodes))


class Parents:
    """Starts from all the candidates, or from a greedy choice of them, and drops the weakest while that gains."""

    def __init__(self, score: Score) -> None:
        self._score = score
        self._scores: dict[tuple[int, int], float] = {}
        self._best: dict[int, dict[tuple[int, int], tuple[float, int]]] = defaultdict(dict)

    def score(self, child: int, parents: int) -> float:
        if (score := self._scores.get((child, parents))) is None:
            score = self._scores[child, parents] = self._score(child, members(parents))
        return score

    def best(self, child: int, among: int, required: int) -> tuple[float, int]:
        """Return the best score that was found, and its parents."""
        if (best := self._best[child].get((among, required))) is None:
            parents = self._choose(child, among, required)
            best = self._best[child][among, required] = self.score(child, parents), parents
        return best

    def so_far(self) -> "Parents":
        return _ScoredParents(self._score, self._scores)

    def _choose(self, child: int, among: int, required: int) -> int:
        parents = among
        if (among & ~required).bit_count() > _MOST_SHRUNK:
            parents = self._climb(child, required, lambda parents: members(among & ~parents))
        return self._climb(child, parents, lambda parents: members(parents & ~required))

    def _climb(self, child: int, parents: int, changes: Callable[[int], Iterable[int]]) -> int:
        """Add or drop the one of the `changes` that gains most, while any gains."""
        best, highest = parents, self.score(child, parents)
        while True:
            for node in changes(parents):
                if (score := self.score(child, parents ^ 1 << node)) > highest:
                    best, highest = parents ^ 1 << node, score
            if best == parents:
                return best
            parents = best


class _ScoredParents(Parents):
    """Chooses among the families that have `scores` already, so it fits next to none (Friedman and Koller 2003)."""

    def __init__(self, score: Score, scores: dict[tuple[int, int], float]) -> None:
        super().__init__(score)
        self._scores, self._ranked = scores, defaultdict[int, list[int]](list)
        for child, parents in sorted(scores, key=scores.__getitem__, reverse=True):
            self._ranked[child].append(parents)

    def _choose(self, child: int, among: int, required: int) -> int:
        fixed = required | ~among
        return next((parents for parents in self._ranked[child] if parents & fixed == required), required)


class ScreenedParents(Parents):
    """Starts from the choice of a `rough` score, and fits in full only the changes that are close calls by that."""

    def __init__(self, score: Score, rough: Score) -> None:
        super().__init__(score)
        self.rough, self._unscreened = Parents(rough), defaultdict[int, int](int)

    def check(self, child: int, parents: int, among: int) -> bool:
        """Score in full each addition or removal of a node of `among` that the rough score has ruled out.

        Return whether any of those changes gains. From then on, such a node and the child are always scored in full.
        The rough score can mislead in two ways. It does not see a parent that acts on the spread. And where there is
        little noise, it takes a needless parent to make up for the curves that it lacks.
        """
        screened = among & ~mask_of(self._close_calls(child, among, parents))
        now = self.score(child, parents)
        missed = [node for node in members(screened) if self.score(child, parents ^ 1 << node) > now]
        for a, b in ((a, b) for node in missed for a, b in ((node, child), (child, node))):
            self._unscreened[b] |= 1 << a
            self._best[b] = {key: best for key, best in self._best[b].items() if not key[0] >> a & 1}
        return bool(missed)

    def _choose(self, child: int, among: int, required: int) -> int:
        start = self.rough.best(child, among, required)[1]
        return self._climb(child, start, partial(self._close_calls, child, among & ~required))

    def _close_calls(self, child: int, among: int, parents: int) -> Iterator[int]:
        rough, now = self.rough.score, self.rough.score(child, parents)
        for node in members(among):
            slack = _CLOSE_TO_DROP if parents >> node & 1 else _CLOSE_TO_ADD
            if self._unscreened[child] >> node & 1 or rough(child, parents ^ 1 << node) > now - slack:
                yield node
