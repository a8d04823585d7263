"""Choose who runs a search's tests: this process, joblib's workers or a Dask cluster."""

from contextlib import ExitStack

from joblib import effective_n_jobs
from joblib.parallel import get_active_backend

from kcipt_ci.data.table import Table
from kcipt_ci.oracle.dask_pool import DaskPool, is_dask
from kcipt_ci.oracle.engine import Engine
from kcipt_ci.oracle.joblib_pool import JoblibPool
from kcipt_ci.oracle.protocol import Tester
from kcipt_ci.oracle.tasks import Pool, Remote


class Workers(ExitStack):
    """A context in which one table's queries are answered, a batch at a time. It holds no engine."""

    def __init__(self, table: Table, n_jobs: int) -> None:
        super().__init__()
        backend = get_active_backend()[0]
        self._pool: Pool | None = None
        if is_dask(backend):
            self._pool = self.enter_context(DaskPool(backend, table.values))
        elif (count := effective_n_jobs(n_jobs)) > 1:
            self._pool = self.enter_context(JoblibPool(backend, count))

    def tester(self, engine: Engine) -> Tester:
        return engine if self._pool is None else Remote(engine, self._pool)
