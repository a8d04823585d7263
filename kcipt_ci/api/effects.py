"""The methods that a found graph and a checked one share: adjustment sets and effects."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable
from dataclasses import replace
from typing import Any

from kcipt_ci._utils.findings import Finding, warn
from kcipt_ci._utils.validation import check_integer
from kcipt_ci.api import observe
from kcipt_ci.api.study import Study
from kcipt_ci.detect import outcomes
from kcipt_ci.effect import answer, linear, response
from kcipt_ci.effect.estimand import Estimand
from kcipt_ci.effect.estimator import Among
from kcipt_ci.effect.interval import Scale
from kcipt_ci.effect.model import Model
from kcipt_ci.effect.observations import Observations
from kcipt_ci.effect.question import Question
from kcipt_ci.effect.result import Effect
from kcipt_ci.record.reading import Reading


class HasEffects(ABC):
    _reading: Reading
    _study: Study | None  # a loaded result has none

    @abstractmethod
    def _model(self, method: str) -> Model:
        """Return the graph, or raise an error that names the `method` if it does not suit."""

    def _caveats(self) -> list[Finding]:
        """Return the warnings that go with every set and every effect."""
        return []

    def _keep(self, question: Question, effect: Effect, table_hash: str | None) -> None:  # noqa: B027
        """Keep an effect for the report, if there is one."""

    def _observe(self, table: Any) -> tuple[Observations, list[Finding], str | None]:
        """Return the rows to estimate from, the warnings about them that the search did not give, and their hash."""
        searched = self._reading
        if table is None:
            if self._study is None:
                raise ValueError(
                    "A loaded result holds no data. Pass the table too: effect(treatment, outcome, table)."
                )
            return self._study.observations, [], searched.table_hash
        prepared = observe.read(table, searched)
        own, notes = prepared.reading, outcomes.warned(prepared.notes)
        if own.table_hash == searched.table_hash:
            notes = []
        # With another number of rows the table is clearly a new one. With the same number, it may be the same file read
        # differently, or have its rows in another order than the mask.
        elif (self._study is None or searched.targets) and searched.table_hash and own.rows == searched.rows:
            notes = [observe.DIFFERS, *notes]
        return prepared.observations, notes, own.table_hash

    def adjustment_set(
        self, treatment: Hashable, outcome: Hashable, *, include: Any = None, exclude: Any = None
    ) -> list[Hashable] | None:
        """Return variables to adjust for, to estimate the total effect of `treatment` on `outcome`.

        Parameters
        ----------
        treatment, outcome : name
            The cause and the effect.
        include, exclude : list of names, optional
            Variables that must, and that must not, be in the set.

        Returns
        -------
        list of names or None
            A set that is valid in every graph that the result allows. It may be empty. It has no variable that
            knowledge puts after the treatment. For a graph of your own it is minimal. For a search's, which may lack a
            weak edge, it also has all that is known to come before the treatment, and the neighbours of both ends that
            the treatment cannot cause. If there is no such set, a warning gives the reason and None is returned.

        Examples
        --------
        >>> import numpy as np
        >>> from kcipt_ci import check
        >>> age, u, v = np.random.default_rng(0).normal(size=(3, 500))
        >>> table = {"age": age, "dose": age + u, "pulse": 2 * (age + u) + 3 * age + v, "noise": np.roll(v, 1)}
        >>> checked = check(table, [("age", "dose"), ("age", "pulse"), ("dose", "pulse")])
        >>> checked.adjustment_set("dose", "pulse")
        ['age']
        """
        model = self._model("adjustment_set")
        if model.lags:
            raise ValueError("adjustment_set needs the whole graph of a table. With lags, effect lists the sets.")
        question = Question(model, treatment, outcome, None, include, exclude)
        found, notes = answer.adjustment_set(question, self._study.observations if self._study else None)
        warn(*self._caveats(), *notes)
        return found

    def effect(
        self,
        treatment: Hashable,
        outcome: Hashable,
        table: Any = None,
        *,
        lag: int | Iterable[int] | None = None,
        reference: Any = None,
        include: Any = None,
        exclude: Any = None,
        among: Among | None = None,
        by: Hashable | None = None,
        weights: Any = None,
        scale: Scale = "difference",
        at: Any = None,
    ) -> Effect:
        """Estimate the total effect of `treatment` on `outcome`, with a 95% interval that allows for unsure directions.

        Parameters
        ----------
        treatment : name
            A numeric variable, for the average effect of one unit more; or a categorical one, for the effect of each
            level against the `reference`.
        outcome : name
            A numeric variable; or a categorical one with two levels, for the difference in the probability of the
            higher level.
        table : DataFrame, dict or array_like, optional
            The rows to estimate from. The default is those of the search, which a loaded result lacks. Its
            columns are read as the search read them.
        lag : int or list of int, optional
            In a time series, the steps from the treatment to the outcome. The default is the shortest path's. A list,
            such as `range(9)`, gives the impulse response, and its `cumulative` sums.
        reference : level or float, optional
            The level or the dose to compare with. The default is the lowest level, or the median dose.
        include, exclude : list of names, optional
            Variables that must, and that must not, be adjusted for. In a time series one may be (name, lag).
        among : {"all", "treated", "untreated", "overlap"}, optional
            The rows to average over: all, those at the level, those at the reference, or each by how far its treatment
            could have been otherwise. The default is all for a table or for doses, and the overlap for a time series.
        by : name, optional
            A variable that is set before the treatment, for the effect at each of its levels and a test of their
            difference. In a time series it may be the `context`.
        weights : array_like or name, optional
            Survey weights: one number for each row, or the name of a column.
        scale : {"difference", "ratio"}
            How to compare the mean outcomes. For a yes/no outcome, the ratio is the risk ratio.
        at : float or list, optional
            The doses, or the levels, to compare with the `reference`.

        Returns
        -------
        Effect
            It has `estimate`, `low`, `high`, `robustness`, a `table` of the adjustments, `open_edges`, `notes` and
            `plot()`.

        Examples
        --------
        >>> import numpy as np
        >>> from kcipt_ci import check
        >>> age, u, v = np.random.default_rng(0).normal(size=(3, 500))
        >>> table = {"age": age, "dose": age + u, "pulse": 2 * (age + u) + 3 * age + v, "noise": np.roll(v, 1)}
        >>> checked = check(table, [("age", "dose"), ("age", "pulse"), ("dose", "pulse")])
        >>> effect = checked.effect("dose", "pulse")
        >>> bool(effect.low < 2 < effect.high)
        True
        """
        model, lags, context = self._model("effect"), _lags(lag), self._reading.context
        is_by_context = bool(model.lags) and by is not None and by == context
        choices = include, exclude, None if is_by_context else by
        questions = [Question(model, treatment, outcome, each, *choices) for each in lags]
        data, notes, table_hash = self._observe(table)
        if not model.has_same_time_links:  # they were not sought, which does not show that there are none
            name = questions[0].places[questions[0].x][0]
            model = model.with_same_time_links(name, linear.moving_with(data, name, model.lags))
            questions = [Question(model, treatment, outcome, each.lag, *choices) for each in questions]
        numbers = None if weights is None else observe.weights(weights, table, data)
        optional, is_one = [weights] if isinstance(weights, Hashable) else [], not isinstance(lag, Iterable)

        def estimand(question: Question) -> Estimand:
            ends = question.places[question.x], question.places[question.y]
            groups = (context, 0) if is_by_context else None if question.by is None else question.places[question.by]
            return Estimand(data, ends, groups, numbers, reference, at, among, scale, questions[-1].lag)

        effects = {each.lag: answer.effect(each, data, estimand(each), optional, is_one) for each in questions}
        found = effects[questions[0].lag] if is_one else response.joined(effects, estimand(questions[0]))
        found = replace(found, notes=[*self._caveats(), *notes, *found.notes])
        self._keep(questions[0], found, table_hash)
        warn(*found.notes)
        return found


def _lags(lag: Any) -> list[Any]:
    if isinstance(lag, str) or not isinstance(lag, Iterable):
        return [lag]
    if not (lags := list(lag)):
        raise ValueError("lag is an empty list. Give the steps from the treatment to the outcome, such as range(9).")
    for each in lags:
        check_integer("Each lag", each, 0)
    return sorted(set(map(int, lags)))
