"""What the flags say about the input file."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Layout:
    """How a file holds its table, and which columns to take.

    Each field comes from the flag of the same name, except `labels`. Those are the columns given by --time and --runs,
    which need no name in the file's header.
    """

    sep: str | None = None
    decimal: str = "."
    thousands: str | None = None
    encoding: str = "utf-8"
    no_quotes: bool = False
    sheet: str | None = None
    skip_rows: int = 0
    skip_footer: int = 0
    no_header: bool = False
    header: bool = False
    names: list[str] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)
    columns: list[str] = field(default_factory=list)
    drop: list[str] = field(default_factory=list)
    categorical: list[str] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)

    def takes(self, name: str) -> bool:
        return name not in self.drop and (not self.columns or name in self.columns)
