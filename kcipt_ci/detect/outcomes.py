"""What becomes of a finding about the data: it is refused, corrected or only reported."""

from collections.abc import Iterable

from kcipt_ci._utils.findings import Finding
from kcipt_ci.data.table import Table
from kcipt_ci.exceptions import Kind

REFUSED: tuple[Kind, ...] = ("covariance matrix", "newest first")
# These corrections lose nothing that the user may have wanted, so they draw no warning.
SETTLED: tuple[Kind, ...] = (
    "unit levels",
    "trend",
    "level shift",
    "common shocks",
    "season",
    "longest lag",
    "older lags",
    "runs",
)
# A search corrects or refuses these, unless the option `as_is` lists them.
MENDED: tuple[Kind, ...] = ("spelling", "missing code", "totals", "repeated rows", "clustered rows", "missingness")
CORRECTED: tuple[Kind, ...] = ("empty", "constant", "fixed by level", "fixed by time", "off grid", "filled")
CORRECTED += SETTLED + MENDED


def admit(findings: Iterable[Finding]) -> list[Finding]:
    """Return the findings as a list, unless one of them must be refused."""
    findings = list(findings)
    for finding in findings:
        if finding.kind in REFUSED:
            finding.refuse()
    return findings


def warned(findings: Iterable[Finding]) -> list[Finding]:
    return [each for each in findings if each.kind not in SETTLED]


def untested(findings: Iterable[Finding], table: Table) -> list[int]:
    """Return the positions of the columns that the findings' corrections leave out of the search."""
    names = {name for each in findings if each.correction and each.correction.untested for name in each.columns}
    return [j for j, name in enumerate(table.names) if name in names]


def corrections(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """Return the findings that a search corrects, each with the text of what was done."""
    corrected = (each for each in findings if each.kind in CORRECTED)
    return tuple(Finding(each.kind, each.correction.text, each.columns) for each in corrected if each.correction)
