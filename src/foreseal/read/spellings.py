"""One forecaster whose name was typed in several ways: gpt, GPT and Gpt."""

import logging
from collections import defaultdict
from collections.abc import Iterator
from string import capwords
from unicodedata import normalize

import polars as pl

_log = logging.getLogger("foreseal")
_SHOWN = 5


def with_one_spelling(frame: pl.DataFrame) -> pl.DataFrame:
    """Give such names their commonest spelling, unless two of them answer the same asking."""
    alike = defaultdict(list)
    for name in frame["forecaster"].unique().drop_nulls():
        alike[_bare(name).casefold()].append(name)
    doubtful = {name: key for key, names in alike.items() if names[1:] for name in names}
    renamed = dict(_respellings(frame, doubtful)) if doubtful else {}
    if not renamed:
        return frame
    pairs = [f"{name!r} as {usual!r}" for name, usual in renamed.items()]
    _log.warning("Forecasters read as one: %s.", ", ".join(pairs[:_SHOWN]))
    return frame.with_columns(pl.col("forecaster").cast(pl.String).replace(renamed))


def _respellings(frame: pl.DataFrame, keys: dict[str, str]) -> Iterator[tuple[str, str]]:
    name = pl.col("forecaster").cast(pl.String)
    asking = pl.struct(pl.selectors.by_name("question", "asked_at", require_all=False))
    rows = frame.filter(name.is_in(list(keys))).select(name, asking=asking)
    counts = (
        rows.with_columns(key=name.replace_strict(keys))
        .filter((name.n_unique().over("key", "asking") == 1).all().over("key"))
        .group_by("key", "forecaster", maintain_order=True)
        .len()
        .sort("len", descending=True, maintain_order=True)
    )
    usual: dict[str, str] = {}
    for key, own, _ in counts.iter_rows():
        first = usual.setdefault(key, own)
        if own != first and (_is_retyped(own, first) or _is_retyped(first, own)):
            yield own, first


def _is_retyped(name: str, other: str) -> bool:
    """Generated ids such as aB3x and Ab3X differ only in case too, but not in a typist's way."""
    bare = _bare(other)
    return _bare(name) in (bare, bare.lower(), bare.upper(), capwords(bare), bare.capitalize())


def _bare(name: str) -> str:
    return normalize("NFKC", name).rstrip(".")
