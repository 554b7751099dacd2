"""A Record from files or data frames of forecasts made anywhere."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from zoneinfo import available_timezones

import numpy as np
import polars as pl

from foreseal.core.groups import Groups
from foreseal.core.record import Record
from foreseal.core.types.base import ForecastType
from foreseal.core.types.mixed import TYPE, VALUES, Mixed, typed
from foreseal.core.types.numeric import Point
from foreseal.core.validation import make_record
from foreseal.errors import InputError
from foreseal.progress import progress
from foreseal.read import doubts, truths
from foreseal.read.answer_key import about, join_outcomes, share_roles
from foreseal.read.cells import by_distinct, coded, tidy_names
from foreseal.read.facts import (
    Conventions,
    Scale,
    other_columns,
    question_ids,
    read_facts,
    read_forecasts,
    with_whole_days,
)
from foreseal.read.forms import Form, are_numbers, find_forms, without_open_ends
from foreseal.read.headers import loose
from foreseal.read.holdings import HoldingsReader, holds_positions
from foreseal.read.layouts import Layout, published_headers, recognised
from foreseal.read.long import (
    KINDS,
    OPTIONS,
    from_long,
    from_wide,
    in_fractions,
    is_blank,
    read_typed,
    with_types,
)
from foreseal.read.names import with_one_spelling
from foreseal.read.outcomes import in_own_words, read_outcomes, sampled_outcomes
from foreseal.read.parts import Part, joined, origin_of, renamed_headers, with_ids, with_one_id_each
from foreseal.read.roles import EXPECTED, Columns, Roles, Stated, checked_columns
from foreseal.read.sources import as_sources, file_title, read_tables
from foreseal.read.table import Source, Table, read_table
from foreseal.read.times import Order

# The form of rows that state their own type, until that is read.
_TYPED = Form({}, Mixed(()))
_UNNAMED = "forecast"


@dataclass(frozen=True)
class RecordReader:
    """What holds for every file of one record."""

    stated: Stated
    given: Conventions
    outcomes: Sequence[Table]
    # For each of several files, the name of its forecaster where it has no column for one.
    titles: Mapping[str, str]
    left_out: Counter[str]
    scale: Scale

    def parts(self, tables: Sequence[Table]) -> list[Part]:
        self.left_out.clear()
        self.scale.seen.clear()
        parts = list(self._all_parts(tables))
        if self.scale.spares_some():
            self.left_out.clear()
            return list(self._all_parts(tables))
        return parts

    def _all_parts(self, tables: Sequence[Table]) -> Iterator[Part]:
        """Rows that hold only the truth serve every table as a file of outcomes would."""
        forecasts, keys, bare = [], [], []
        for table, stated, own in map(self._prepared, tables):
            if (is_bare := truths.bare_rows(Roles(table, stated))) is not None:
                bare.append(Roles(table.filter(is_bare), stated))
                table = table.without(is_bare, truths.BARE)
            self.left_out.update(table.left_out)
            if len(table):
                forecasts.append(Roles(table, stated))
                keys.append(own)
        ids = {} if self.outcomes else truths.by_id(bare, forecasts)
        bare = [Roles(each.table, {**each.stated, **ids}) for each in bare]
        for roles, own in zip(forecasts, keys, strict=True):
            roles = Roles(roles.table, {**roles.stated, **ids})
            yield from self._parts(
                roles, [*own, *truths.as_keys(bare, roles, self.given.date_order)]
            )

    def _parts(self, roles: Roles, every_key: list[Roles]) -> Iterator[Part]:
        table, stated = with_types(roles), roles.stated
        groups = [*self._by_type(Roles(table, stated))]
        for rows, kind in groups:
            keys = every_key
            if len(rows) < len(table):
                keys = about(keys, Roles(rows, stated), Roles(table, stated), self.given.date_order)
            listed = rows if rows.has("type", VALUES) else from_long(Roles(rows, stated))
            if listed is None:
                yield from self._in_columns(
                    Roles(rows, stated), keys, kind, is_split=len(groups) > 1
                )
            else:
                self.left_out.update(Counter(listed.left_out) - Counter(table.left_out))
                part = self._typed(listed, stated, keys)
                if len(groups) > 1 and (header := rows.find("type")):
                    # The other types' rows keep this column, so these do too.
                    names = rows.text(header) if listed is rows else rows.text(header)[0]
                    part = replace(part, frame=part.frame.with_columns(pl.lit(names).alias(header)))
                yield part

    def _prepared(self, table: Table) -> tuple[Table, Stated, list[Roles]]:
        """The table as its layout shapes it, its stated roles, and those in the outcomes."""
        if not len(table):
            raise InputError(f"{table.name}: no rows under the header. Add one for each forecast.")
        self.left_out["rows of units, totals or notes"] += table.notes
        layout, outcomes = recognised(table) or Layout(()), self.outcomes
        # Beside outcomes that the layout joins, a stated header may well be theirs.
        if not (layout.joins and outcomes) and layout.yields_to(table, self.stated):
            layout = Layout(())
        if (
            layout.beside
            and not outcomes
            and (beside := Path(table.name).with_name(layout.beside)).exists()
        ):
            outcomes = [read_table(beside)]
        table = layout.prepared(table, outcomes)
        own, stated = layout.roles(table), self.stated
        if layout.rows:
            # Its ids and times are made here, so no header of the file can stand for them.
            stated = {role: stated[role] for role in ("forecaster", "p") if role in stated}
        ours, keys = {**own, **stated}, []
        for key in () if layout.joins else outcomes:
            theirs = recognised(key) or Layout(())
            key = theirs.prepared(key, ())
            ours, roles = share_roles(table, key, stated, own, theirs.roles(key))  # type: ignore[assignment]
            keys.append(roles)
        return table, ours, keys

    def _by_type(self, roles: Roles) -> Iterator[tuple[Table, type[ForecastType] | None]]:
        """A column of types splits a table. Rows of a type with no forecast are counted."""
        table, stated = roles.table, roles.stated
        if table.has("type", VALUES):
            yield from _by_values(table, stated)
            return
        header = roles.one("type")
        names: Iterable[str] = (
            [] if header is None else table.text(header).unique(maintain_order=True)
        )
        kinds = {name: KINDS.get(loose(name or "")) for name in names}
        if header is None or not any(kinds.values()):
            yield table, None
            return
        for name, kind in kinds.items():
            rows = table.filter(table.text(header).eq_missing(name))
            if len(kinds) == 1 or name is None or (kind and _answers(Roles(rows, stated), kind)):
                yield from _by_form(Roles(rows, stated), kind)
            else:
                self.left_out[f"{name} questions"] += len(rows)

    def _in_columns(
        self,
        roles: Roles,
        keys: Sequence[Roles],
        kind: type[ForecastType] | None,
        *,
        is_split: bool,
    ) -> Iterator[Part]:
        table, outcomes = roles.table, sampled_outcomes(keys[0] if keys else roles)
        forms = find_forms(roles, outcomes, kind)
        if not forms:
            raise doubts.no_forecasts(roles, are_numbers(outcomes))
        form = without_open_ends(table, forms[0])
        doubts.refuse_mixed_forms(roles, form, forms[1:])
        doubts.refuse_hidden_confidence(roles, form)
        doubts.refuse_two_candidates(roles, form)
        doubts.refuse_other_answers(roles, form)
        several, shared = len(form.forecasters) > 1, None
        for title, headers in form.forecasters.items():
            who = self._forecasters(roles, _UNNAMED if is_split and not several else title, several)
            forecasts = pl.DataFrame(read_forecasts(table, headers, form.type, who, self.scale))
            if not several and _options_vary(form, forecasts):
                rows = from_wide(table.without_columns(*form.headers), form.labels, forecasts)
                yield self._typed(
                    rows.with_columns(forecaster=who),
                    {**roles.stated, "forecaster": ["forecaster"]},
                    keys,
                )
                return
            if shared is None:
                shared = self._shared(roles, keys, form)
                is_history = truths.history_rows(roles, form, shared, is_alone=not self.titles)
                self.left_out[truths.BARE] += 0 if is_history is None else int(is_history.sum())
            frame, rows = shared.with_columns(*forecasts, forecaster=who), table
            if is_history is not None:
                frame, rows = frame.filter(~is_history), table.filter(~is_history)
            yield Part(frame, form.type, rows, {**roles.headers, **headers})

    def _typed(self, table: Table, stated: Stated, keys: Sequence[Roles]) -> Part:
        """Rows with their own `type`, `options` and `values`."""
        present = {role: names for role, names in stated.items() if table.has(*filter(None, names))}
        roles = Roles(
            table.without_columns(*filter(None, map(table.find, ("type", OPTIONS, VALUES)))),
            present,
        )
        who = self._forecasters(roles, _UNNAMED, several=False)
        frame = self._shared(roles, keys, _TYPED).with_columns(forecaster=who)
        types, places, values = read_typed(table, Groups.of(frame["question"]).codes)
        if all(each.labels for each in types):
            values = in_fractions(values, self.given.percent)
        outcome = in_own_words(frame["outcome"], places, types)
        frame = frame.with_columns(places.alias(TYPE), values.alias(VALUES), outcome=outcome)
        return Part(*typed(frame, types), table, roles.headers)

    def _shared(self, roles: Roles, keys: Sequence[Roles], form: Form) -> pl.DataFrame:
        """The columns that do not depend on the forecaster."""
        table, ids = roles.table, question_ids(roles)
        if ids is None and keys:
            raise table.lacks("question column", "Name it with --column question=HEADER.")
        if ids is None:
            ids = self._row_numbers(roles)
        outcomes = read_outcomes(roles, form)
        rows = pl.DataFrame({"question": ids, **read_facts(roles, form.labels, self.given)})
        if form.type.levels and (value := roles.one("value")):
            rows = rows.with_columns(value=table.numbers(value, strict=False))
        rows = rows if outcomes is None else rows.with_columns(outcome=outcomes)
        if keys:
            rows = join_outcomes(rows, roles, keys, form, self.given)
        elif outcomes is None:
            raise doubts.no_outcomes(roles)
        return with_whole_days(rows).with_columns(**other_columns(roles, form.headers))

    def _row_numbers(self, roles: Roles) -> pl.Series:
        """Files that each hold one forecaster list the same questions. Others list their own."""
        table, titles = roles.table, self._titles(roles.table)
        whole = table.rows if roles.one("type") else pl.int_range(1, pl.len() + 1).over(pl.first())
        numbers = table.file_of_row.to_frame().select(whole).to_series().cast(pl.String)
        return titles + "/" + numbers if titles is not None and roles.one("forecaster") else numbers

    def _titles(self, table: Table) -> pl.Series | None:
        if not self.titles:
            return None
        return by_distinct(table.file_of_row, lambda files: files.replace_strict(self.titles))

    def _forecasters(self, roles: Roles, title: str, several: bool) -> pl.Series:
        """By the column of names, else by the file, else by the forecast's own `title`."""
        header, titles = roles.one("forecaster"), self._titles(roles.table)
        if titles is None:
            default = coded(pl.Series([title])).new_from_index(0, len(roles.table))
        else:
            default = titles + f"/{title}" if several else titles
        if header is None:
            return default
        who = tidy_names(roles.table.frame[header])
        who = who.cast(pl.String) + f"/{title}" if several else who
        return who.cast(pl.String).fill_null(default.cast(pl.String)) if who.has_nulls() else who


def _by_values(table: Table, stated: Stated) -> Iterator[tuple[Table, type[ForecastType] | None]]:
    """A type that leaves `values` empty may have its forecasts in other columns, such as `p`."""
    header, values, apart = table.need("type"), table.need(VALUES), []
    cells = table.frame[values]
    is_empty = cells.is_null() if cells.dtype.is_nested() else is_blank(table, values)
    if is_empty.any():
        types = table.text(header)
        listing = {*types.filter(~is_empty).unique()}
        for name in types.drop_nulls().unique(maintain_order=True):
            if name not in listing and (kind := KINDS.get(loose(name))):
                rows = table.filter(types.eq_missing(name)).without_columns(values)
                if _answers(Roles(rows, stated), kind):
                    apart.append(name)
                    yield from _by_form(Roles(rows, stated), kind)
        table = table.filter(~types.is_in(apart).fill_null(False)) if apart else table
    if len(table):
        yield table, None


def _by_form(
    roles: Roles, kind: type[ForecastType] | None
) -> Iterator[tuple[Table, type[ForecastType] | None]]:
    """Of the questions that are called numeric, some may take quantiles and others a CDF."""
    table, ids = roles.table, roles.all("question")
    found = find_forms(roles, sampled_outcomes(roles), kind) if kind is Point and ids else []
    forms = [each for each in found if each.is_standard and each.is_filled(table)]
    if forms[1:]:
        question = table.groups(ids)
        filled = (doubts.is_filled(table, each) for each in forms)
        first, *others = (np.bincount(question, each) > 0 for each in filled)
        if (is_other := pl.Series((~first & np.any(others, axis=0))[question])).any():
            yield table.filter(~is_other), kind
            yield from _by_form(Roles(table.filter(is_other), roles.stated), kind)
            return
    yield table, kind


def _answers(roles: Roles, kind: type[ForecastType]) -> bool:
    """Whether rows of one type hold any forecast."""
    forms = find_forms(roles, sampled_outcomes(roles), kind)
    return any(each.is_filled(roles.table) for each in forms) or from_long(roles) is not None


def _options_vary(form: Form, forecasts: pl.DataFrame) -> bool:
    """Whether whole forecasts leave some of the options empty."""
    if len(form.labels) < 3 or not any(forecasts.null_count().row(0)):
        return False
    is_partial = forecasts.select(pl.any_horizontal(pl.all().is_null())).to_series()
    is_whole = forecasts.sum_horizontal().is_between(0.97, 1.03)
    whole, given = (
        (is_partial & each).sum() for each in (is_whole, forecasts.sum_horizontal() > 0)
    )
    return 2 * whole >= max(given, 1)


def read_record(
    source: Source | Sequence[Source],
    *,
    columns: Columns | None = None,
    outcomes: Source | Sequence[Source] | None = None,
    percent: bool | None = None,
    date_order: Order | None = None,
    timezone: str = "UTC",
    holdings: bool = False,
    prices: pl.DataFrame | None = None,
) -> Record:
    """Read one table of forecasts, or several, in long or wide form.

    `columns` gives the header or headers for a role, as `--column` does. `outcomes` are tables of
    outcomes by question. `percent` and `date_order` settle what a file leaves ambiguous, and
    `timezone` is that of times with no offset. With `holdings`, it may be a table of positions.
    """
    stated = checked_columns(columns or {})
    given = _checked(Conventions(percent, date_order, timezone))
    expect = EXPECTED.union(*stated.values(), published_headers())
    with progress("Reading forecasts"):
        keys = [] if outcomes is None else read_tables(as_sources(outcomes), expect)
        found = read_tables(as_sources(source), expect)
        tables = [each for each in found if not (recognised(each) or Layout(())).is_key] or found
        keys += [each for each in found if all(each is not other for other in tables)]
        if holdings and not keys and holds_positions(Roles(tables[0], stated)):
            return HoldingsReader(given, prices).record(_as_one(tables, stated), stated)
        if holdings and not (keys or stated or Roles(tables[0], stated).one("outcome")):
            fix = "Name one with --column strategy_return=HEADER, or return=HEADER."
            raise tables[0].lacks("column of returns", fix)
        reading = RecordReader(stated, given, keys, _titles(tables), Counter(), Scale(percent))
        try:
            parts = reading.parts(tables)
        except InputError:
            # Files that were parsed together may each have their own way of writing.
            if all(each.files is None or recognised(each) for each in tables):
                raise
            parts = reading.parts([file for each in tables for file in each.by_file()])
        if not parts and (reasons := " and ".join(+reading.left_out)):
            raise InputError(f"{tables[0].name}: nothing can be judged. It holds only {reasons}.")
        if not parts:
            raise doubts.no_forecasts(Roles(tables[0], stated), is_numeric=False)
        frame, forecast_type = joined(parts)
        identified = all("question" in part.headers for part in parts)
        frame = with_one_id_each(frame, tables, parts[0], given.date_order)
        frame, used = with_ids(with_one_spelling(frame), parts[0], identified)
        record = make_record(
            frame, forecast_type, left_out=+reading.left_out, origin=origin_of(parts)
        )
    return replace(
        record, identified=identified, headers=renamed_headers(parts) | used, prices=prices
    )


def _as_one(tables: Sequence[Table], stated: Stated) -> Table:
    """Each of several files that names no strategy is one."""
    table, titles = Table.stacked(tables), _titles(tables)
    if not titles or Roles(table, stated).one("forecaster"):
        return table
    return table.with_columns(forecaster=table.file_of_row.cast(pl.String).replace_strict(titles))


def _checked(given: Conventions) -> Conventions:
    if given.date_order not in (None, "dmy", "mdy", "ymd"):
        raise InputError(f"{given.date_order!r} is not a date order. Use dmy, mdy or ymd.")
    if given.timezone != "UTC" and given.timezone not in available_timezones():
        raise InputError(f"{given.timezone!r} is not a time zone. Name one like Europe/London.")
    return given


def _titles(tables: Sequence[Table]) -> dict[str, str]:
    """Each of several files is named for itself, or by its whole path if that is not enough."""
    paths = [
        path
        for each in tables
        for path in ([each.name] if each.files is None else each.files.unique())
    ]
    titles = [file_title(path) for path in paths]
    is_enough = len(set(titles)) == len(titles)
    return dict(zip(paths, titles if is_enough else paths, strict=True)) if paths[1:] else {}
