"""The methods that a found graph and a checked one share: adjustment sets and effects."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any

from kcipt_ci._utils.warnings import warn
from kcipt_ci.effect import answer
from kcipt_ci.effect.model import Model
from kcipt_ci.effect.observations import Observations
from kcipt_ci.effect.question import Question
from kcipt_ci.effect.result import Effect

# A function that reads a table as the search did. Given None, it returns the rows that the search used.
Observe = Callable[[Any], Observations]


class HasEffects(ABC):
    _observe: Observe

    @abstractmethod
    def _model(self, method: str) -> Model:
        """Return the graph, or raise an error that names the `method` if it does not suit."""

    def _caveats(self) -> list[str]:
        """Return the warnings that go with every set and every effect."""
        return []

    def _remember(self, effect: Effect) -> None:  # noqa: B027
        """Keep an effect for the report, if there is one."""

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
            knowledge puts after the treatment. It is minimal: apart from those of `include`, no variable can be
            dropped. If there is no such set, a warning gives the reason and None is returned.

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
        found, notes = answer.adjustment_set(Question(model, treatment, outcome, None, include, exclude))
        for message in self._caveats() + notes:
            warn(message)
        return found

    def effect(
        self,
        treatment: Hashable,
        outcome: Hashable,
        table: Any = None,
        *,
        lag: int | None = None,
        reference: Any = None,
        include: Any = None,
        exclude: Any = None,
    ) -> Effect:
        """Estimate the total effect of `treatment` on `outcome`, with a 95% interval that allows for open edges.

        Parameters
        ----------
        treatment : name
            A numeric variable, for the average effect of one unit more; or a categorical one, for the effect of each
            level against the `reference`.
        outcome : name
            A numeric variable; or a categorical one with two levels, for the difference in the probability of the
            higher level.
        table : DataFrame, dict or array_like, optional
            The rows to estimate from. The default is those of the search, which a loaded result lacks.
        lag : int, optional
            In a time series, the steps from the treatment to the outcome. The default is the shortest path's.
        reference : level, optional
            The level to compare with. The default is the lowest.
        include, exclude : list of names, optional
            Variables that must, and that must not, be adjusted for. In a time series one may be (name, lag).

        Returns
        -------
        Effect
            It has `estimate`, `low`, `high`, a `table` of the adjustments, `open_edges` and `notes`.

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
        question = Question(self._model("effect"), treatment, outcome, lag, include, exclude)
        found = answer.effect(question, data := self._observe(table), reference)
        found = replace(found, notes=[*self._caveats(), *data.notes, *found.notes])
        self._remember(found)
        for message in found.notes:
            warn(message)
        return found
