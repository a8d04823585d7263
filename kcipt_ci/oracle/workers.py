"""Choose who runs a search's tests: this process, alone or with helpers, or a joblib backend that the user has set."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from numbers import Integral

from joblib.parallel import LokyBackend, effective_n_jobs, get_active_backend

from kcipt_ci.data.table import Table
from kcipt_ci.oracle import backends
from kcipt_ci.oracle.engine import Engine
from kcipt_ci.oracle.protocol import Tester
from kcipt_ci.oracle.sharing import Shared
from kcipt_ci.oracle.team import Team


class Workers(ExitStack):
    """A context in which one table's queries are answered. The table reaches each worker once."""

    def __init__(self, table: Table, n_jobs: int) -> None:
        if isinstance(n_jobs, bool) or not isinstance(n_jobs, Integral) or n_jobs == 0:
            raise ValueError(f"n_jobs must be a positive integer, or -1 for all cores; got {n_jobs!r}.")
        super().__init__()
        backend = get_active_backend()[0]
        if backends.is_dask(backend):
            self.enter_context(backends.whole_cluster(backend, table))
            n_jobs = -1
        count = effective_n_jobs(n_jobs)
        self._spread: Callable[[Engine], Tester] | None = None
        if count > 1 and isinstance(backend, LokyBackend):
            self._spread = partial(Shared, team=self.enter_context(Team(count)))
        elif count > 1:
            parallel = self.enter_context(backends.parallel(backend, n_jobs))
            self._spread = partial(backends.Remote, parallel=parallel, count=count)

    def tester(self, engine: Engine) -> Tester:
        return engine if self._spread is None else self._spread(engine)
