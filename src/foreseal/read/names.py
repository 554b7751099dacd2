"""Names of outcomes and of forecasters, in the ways that people type them."""

import logging
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from unicodedata import normalize

import polars as pl

from foreseal.read.cells import BLANKS
from foreseal.read.headers import loose

_WORDS = {
    "yes": "yes y true t up higher win won si s sim verdadero verdadeiro sube subio alta subiu "
    "ja wahr",
    "no": "no n false f down lower loss lost nao falso baja bajo baixa caiu nein falsch",
    "push": "push delisted tie tied flat empate",
    "void": "void voided annulled cancel cancelled canceled ambiguous abandoned invalid nullified "
    "refund refunded nocontest noaction resolvedna anulado anulada cancelado",
    "open": "open pending postponed unresolved active abierto abierta aberto aberta "
    "pendiente pendente",
}
_MEANINGS = {word: meaning for meaning, words in _WORDS.items() for word in words.split()}
_NUMBERS = {1.0: "yes", 0.0: "no", -1.0: "no", 0.5: "push"}
_SIDES = (
    {"h", "home", "homewin", "1", "local", "casa"},
    {"d", "draw", "x", "tie", "empate"},
    {"a", "away", "awaywin", "2", "visitante", "fora"},
)
_DECIMAL = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")


def number_in(text: str) -> float | None:
    return float(text.replace(",", ".")) if _DECIMAL.fullmatch(text) else None


def meaning(text: str) -> str | None:
    """One of yes, no, push, void and open; or None.

    >>> [meaning(text) for text in ("Sí", "0.0", "0,5", "annulled", "0.37", "maybe")]
    ['yes', 'no', 'push', 'void', 'open', None]
    """
    if (number := number_in(text)) is not None:
        # A price between 0 and 1 is a market that has not settled.
        return _NUMBERS.get(number, "open" if 0 < number < 1 else None)
    word = loose(text)
    said = _MEANINGS.get(word) or _MEANINGS.get(word.removeprefix("resolved"))
    # A question that is called off often has its reason beside it, as in "Cancelled (rain)".
    if not said and _MEANINGS.get(loose(text.partition("(")[0])) == "void":
        return "void"
    return "open" if text.lower() in BLANKS else said


def matching_label(text: str, labels: Sequence[str]) -> str | None:
    """The one label that the text spells, in any case or with the names of football's sides."""
    number = number_in(text)
    for matches in (
        [label for label in labels if label == text],
        [label for label in labels if label.casefold() == text.casefold()],
        [label for label in labels if number is not None and number_in(label) == number],
        [label for label in labels if number is None and loose(label) == loose(text)],
        [label for label in labels if number is None and _same_side(label, text, labels)],
    ):
        if len(matches) == 1:
            return matches[0]
    return None


def natural_order(labels: Sequence[str]) -> list[str]:
    """As given, except that football's three results are always home, draw, away."""
    return sorted(labels, key=lambda label: _side(label) or 0) if _are_sides(labels) else [*labels]


def _side(text: str) -> int | None:
    return next((index for index, names in enumerate(_SIDES) if loose(text) in names), None)


def _are_sides(labels: Sequence[str]) -> bool:
    return len(labels) == 3 and set(map(_side, labels)) == {0, 1, 2}


def _same_side(label: str, text: str, labels: Sequence[str]) -> bool:
    return _are_sides(labels) and _side(label) == _side(text)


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
