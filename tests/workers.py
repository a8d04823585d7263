"""Make a small search use its helpers."""

from contextlib import contextmanager

import pytest

from kcipt_ci.oracle import sharing, team
from kcipt_ci.oracle.helper import Helper


@contextmanager
def real_workers():
    """Start helpers at the first test, wait for them and take no task back. Some task must be sent."""
    sent, send, reset = [], Helper.send, Helper.reset
    with pytest.MonkeyPatch.context() as patch:
        for name in ("_WINDOW_SECONDS", "_TRIAL_SECONDS", "_START_SECONDS", "_SECONDS_PER_HELPER"):
            patch.setattr(team, name, 0)
        patch.setattr(sharing, "_LEAST_SECONDS", 0)
        patch.setattr(sharing, "_GRACE_SECONDS", 120)
        patch.setattr(Helper, "reset", lambda self: reset(self) or self.greeting.result(120))
        patch.setattr(Helper, "send", lambda self, *task: sent.append(task[1]) or send(self, *task))
        yield
    assert sent
