"""One target's lagged parents, by forward-backward selection with early dropping (Borboudakis and Tsamardinos 2019).

Three things suit it to time series.

- The target's own latest value, its *anchor*, is in every set. Without it a persistent series leaves a test no power.
- It starts from a linear guess, if there is one. Otherwise short lags are searched first: in a smooth or
  deterministic system old values stand in for recent ones, and given them a true parent looks independent of its child.
- A candidate that a test has separated returns only with p ≤ α/m, for m candidates. At α, each sweep would admit new
  ones by chance, and each of those would start another sweep.
"""

from collections.abc import Generator, Iterable, Sequence
from itertools import groupby

from kcipt_ci.citest.result import Result
from kcipt_ci.graph.knowledge import Knowledge
from kcipt_ci.search.log import Log
from kcipt_ci.search.runner import Test, test_of

Steps = Generator[list[Test], None, None]  # yields tests, and reads their results from the log when it resumes

# `is_borderline` counts at least this many candidates. With a smaller m, the dependence that two random walks show by
# chance could pass α/m.
_FEW = 20


class Growth:
    """The search for one target's parents among the `candidates`.

    Attributes
    ----------
    anchor
        The target's own latest value, if it depends on that, as a list of one. It need not be among the `parents`.
    untestable
        Candidates that missing cells leave no rows to test. They keep their links but stay out of the set, where they
        would leave every other test without rows.
    exact
        Whether the parents determine the target.
    """

    def __init__(
        self, log: Log, target: int, past: list[int], knowledge: Knowledge, guess: Sequence[int], picked: Sequence[int]
    ) -> None:
        self.log, self.target, self._knowledge = log, target, knowledge
        self.candidates = [source for source in past if not knowledge.excludes(source, target)]
        self._picked = [source for source in picked if not knowledge.excludes(source, target)]
        self._firm: list[int] = []
        self._required = [source for source in past if knowledge.requires(source, target)]
        self.parents = list(self._required)
        self.guess = [source for source in guess if source in self.candidates and source not in self.parents]
        self.anchor: list[int] = []
        self.untestable: set[int] = set()
        self.exact = False
        self._separations: dict[int, Test] = {}

    def steps(self) -> Steps:
        nodes = self.log.nodes
        own = nodes.at(self.target, nodes.reported[0])
        yield [test := test_of(own, self.target, ())]
        if self.log.results[test].pvalue <= self.log.alpha and self.log.results[test].flag != "too few rows":
            self.anchor = [own]
            self.parents += [own] * (own in self.candidates and own not in self.parents)
        if self.guess:
            self.parents += [source for source in self.guess if source != own]
        else:  # the first lag, the second, the next two, the next four and so on
            for _, band in groupby(self.candidates, lambda source: nodes.lags.index(nodes.lag(source)).bit_length()):
                yield from self._grow(list(band))
        yield from self._settle()
        if (older := [source for source in self._picked if source not in self.candidates]) and not self.exact:
            yield from self._look_back(older)

    def _look_back(self, older: list[int]) -> Steps:
        """Add those of the `older` values on which the target depends, and settle the parents again.

        Each further column costs the tests power, and these are there only to expose false links. So a parent stays if
        the regression still finds it useful beside them.
        """
        yield from self._ask(older)
        if older := [each for each in older if self.log.is_dependent(self.test(each))]:
            self._firm = [parent for parent in self.parents if parent in self._picked]
            self.candidates, self.parents = self.candidates + older, self.parents + older
            yield from self._settle()

    def _settle(self) -> Steps:
        swept: set[frozenset[int]] = set()
        while frozenset(self.parents) not in swept:
            swept.add(frozenset(self.parents))
            yield from self._grow(self.candidates)
            yield from self._shrink()

    def separation(self, source: int) -> Test:
        """Return the last test that found a candidate independent of the target."""
        return self._separations[source]

    def is_borderline(self, source: int) -> bool:
        """Return whether a parent's p-value is one that chance could give to the best of the candidates."""
        return self.log.results[self.test(source)].pvalue > self.log.alpha / max(len(self.candidates), _FEW)

    def test(self, source: int) -> Test:
        """Return the source's test given the anchor and the other parents.

        An old value of the link's own two series can stand in for a true parent. So if the regression picked the source
        and passed over that value, it is left out.
        """
        allowed = self._knowledge.may_condition_on((source, self.target), self.anchor + self.parents)
        if source in self._picked and not self.exact:
            lag, variable = self.log.nodes.lag, self.log.nodes.variable
            older = {p for p in allowed if lag(p) > lag(source) and variable(p) in (self.target, variable(source))}
            allowed = allowed - older.difference(self._picked, self._required)
        others = [node for node in dict.fromkeys(self.anchor + self.parents) if node != source and node in allowed]
        return test_of(source, self.target, others[: self.log.max_depth])

    def _probe(self, source: int) -> Test:
        """Return a test of the target against itself, given the set of the source's test.

        It is flagged "determined" if and only if that set, which leaves out `source`, determines the target.
        """
        return (self.target, self.target), self.test(source)[1]

    def _ask(self, sources: Iterable[int]) -> Generator[list[Test], None, dict[int, Result]]:
        tests = {source: self.test(source) for source in sources}
        yield list(tests.values())
        found = {source: self.log.results[test] for source, test in tests.items()}
        self._separations |= {source: tests[source] for source in tests if found[source].pvalue > self.log.alpha}
        return found

    def _grow(self, sources: list[int]) -> Steps:
        """Add the most dependent of the `sources` to the parents, drop the independent ones, and repeat on the rest."""
        alpha, lag = self.log.alpha, self.log.nodes.lag
        sources = [source for source in sources if source not in self.parents]
        while True:
            found = yield from self._ask(sources)
            if all(result.flag == "determined" for result in found.values()):
                yield [probe := self._probe(self.target)]
                self.exact = self.log.results[probe].flag == "determined"
            else:
                self.exact = False
            self.untestable -= found.keys()
            self.untestable |= {source for source in sources if found[source].flag == "too few rows"}
            sources = [
                source
                for source in sources
                if source not in self.untestable
                and found[source].pvalue <= (alpha / len(self.candidates) if source in self._separations else alpha)
            ]
            if not sources:
                return
            sources.sort(key=lambda source: (found[source].pvalue, lag(source)))
            self.parents.append(sources.pop(0))

    def _shrink(self) -> Steps:
        """Drop a parent that the others make needless, the oldest and then the weakest first, until none is."""
        lag = self.log.nodes.lag
        if self.exact:
            self.parents, self.anchor = list(dict.fromkeys(self.anchor + self.parents)), []
        while True:
            optional = [parent for parent in self.parents if parent not in self._required]
            found = yield from self._ask(self.parents)
            if self.exact:
                yield list(map(self._probe, optional))
                needless = [p for p in optional if self.log.results[self._probe(p)].flag == "determined"]
            else:
                # A switch with a large effect is determined by the target's past. Then only the regression can tell.
                firm = self._firm + [p for p in self.guess if p in found and found[p].flag == "determined"]
                needless = [p for p in optional if found[p].pvalue > self.log.alpha and p not in firm]
            if not needless:
                return
            self.parents.remove(max(needless, key=lambda parent: (lag(parent), found[parent].pvalue)))
