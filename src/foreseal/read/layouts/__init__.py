"""Published layouts of records. To add one, put a file here that lists its `LAYOUTS`."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from itertools import chain
from pkgutil import iter_modules

from foreseal.read.headers import loose
from foreseal.read.roles import Stated
from foreseal.read.table import Table

# What pandas and R call a frame's row labels, once they are saved.
_ROW_LABELS = re.compile(
    r"\(column 1\)|Unnamed: 0(?:\.\d+)?|\.\.\.1|__index_level_\d+__|index|level_0"
)


def _as_it_is(table: Table, _outcomes: Sequence[Table]) -> Table:
    return table


@dataclass(frozen=True)
class Layout:
    """How one publisher's table is recognised, and what its columns mean."""

    # A table is in this layout if it has all of these, however they are written.
    headers: Sequence[str]
    # For each role, its header after `prepare`. Those that the table lacks are passed over.
    columns: Mapping[str, str | Sequence[str]] = field(default_factory=dict)
    # Reshapes a table, given the tables of outcomes as they were read.
    prepare: Callable[[Table, Sequence[Table]], Table] = _as_it_is
    # The headers that `prepare` would do away with.
    reshapes: Callable[[Table], Iterable[str | None]] = lambda _: ()
    # It holds outcomes, not forecasts.
    is_key: bool = False
    # `prepare` joins the outcomes itself. They may lie beside the file, under this name.
    joins: bool = False
    beside: str | None = None
    # 01 and 1 are one id.
    drops_zeros: bool = False
    # In JSON, the key that holds the rows.
    rows: str | None = None

    def prepared(self, table: Table, outcomes: Sequence[Table]) -> Table:
        """A saved index is no part of a layout that reshapes, and must not pass for a column."""
        return self.prepare(table.without_columns(*self._row_labels(table)), outcomes)

    def yields_to(self, table: Table, stated: Stated) -> bool:
        """Whoever names a column wants the table read as it stands."""
        if not (named := {loose(name) for names in stated.values() for name in names}):
            return False
        lost = chain(self._row_labels(table), self.reshapes(table))
        return any(header and loose(header) in named for header in lost)

    def _row_labels(self, table: Table) -> list[str]:
        return [
            h for h in table.headers if self.prepare is not _as_it_is and _ROW_LABELS.fullmatch(h)
        ]

    def roles(self, table: Table) -> dict[str, list[str]]:
        """An empty header says that no column has the role."""
        named = {k: [v] if isinstance(v, str) else [*v] for k, v in self.columns.items()}
        found = {k: [h for h in v if not h or table.find(h)] for k, v in named.items()}
        return {role: headers for role, headers in found.items() if headers}


def recognised(table: Table) -> Layout | None:
    """The layout that names most of a table's headers."""
    fitting = (each for each in _published() if table.has(*each.headers))
    fitting = (each for each in fitting if each.rows in (None, table.about.get("rows")))
    return max(fitting, key=lambda each: len(each.headers), default=None)


def published_headers() -> set[str]:
    return {header for each in _published() for header in each.headers}


@cache
def _published() -> list[Layout]:
    modules = (import_module(f"{__name__}.{each.name}") for each in iter_modules(__path__))
    return [layout for module in modules for layout in module.LAYOUTS]
