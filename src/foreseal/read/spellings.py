"""One forecaster whose name was typed in several ways: gpt, GPT and Gpt."""

import logging
from collections import Counter
from collections.abc import Iterator
from unicodedata import normalize

import polars as pl

_log = logging.getLogger("foreseal")
# In a crowd, names and generated ids differ only in case by chance.
_MOST_NAMES = 50


def untyped(name: str) -> str:
    """What is left of a name without the differences that a typist makes.

    >>> untyped("ChatGPT.") == untyped("chatgpt")
    True
    """
    return normalize("NFKC", name).rstrip(".").casefold()


def with_one_spelling(frame: pl.DataFrame) -> pl.DataFrame:
    """Give such names their commonest spelling, unless two of them answer the same question."""
    names = frame["forecaster"].unique().drop_nulls()
    keys = {name: untyped(name) for name in names} if len(names) <= _MOST_NAMES else {}
    spellings = Counter(keys.values())
    doubtful = {name: key for name, key in keys.items() if spellings[key] > 1}
    if not (doubtful and (renamed := dict(_respellings(frame, doubtful)))):
        return frame
    pairs = (f"{name!r} as {usual!r}" for name, usual in renamed.items())
    _log.warning("Forecasters read as one: %s.", ", ".join(pairs))
    return frame.with_columns(pl.col("forecaster").cast(pl.String).replace(renamed))


def _respellings(frame: pl.DataFrame, keys: dict[str, str]) -> Iterator[tuple[str, str]]:
    name = pl.col("forecaster").cast(pl.String)
    counts = (
        frame.filter(name.is_in(list(keys)))
        .select(name, "question", key=name.replace_strict(keys))
        .filter((name.n_unique().over("key", "question") == 1).all().over("key"))
        .group_by("key", "forecaster", maintain_order=True)
        .len()
        .sort("len", descending=True, maintain_order=True)
    )
    usual: dict[str, str] = {}
    for key, own, _ in counts.iter_rows():
        if usual.setdefault(key, own) != own:
            yield own, usual[key]
