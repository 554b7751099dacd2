"""Reads the forecast in a model's reply. A value is never guessed or clamped."""

import math
import re
from decimal import Decimal
from itertools import pairwise

from foreseal.forecasters.interface import Target, UnusableError
from foreseal.forecasters.prompts import answer_keys
from foreseal.forecasters.statements import AMOUNT, PROBABILITY, Number, keyed

_SPELLINGS = str.maketrans("−’％：", "-'%:")
_BREAKS_OFF = re.compile(
    r"(?:\b(?:answer|probability)[\s*]{0,9}(?::|is)[\s*]{0,9}|(?<![\d.,])0\.|\A1\.)\Z"
)
_SIDE = re.compile(r"(?:\A\W{0,3}|\b(?:answer|prediction)\W{0,9}:\W{0,9})(?=(\w+)\b(?! \w))")
_THOUGHT_STARTS = re.compile(r"(?i)<(?:think|thinking|reasoning)>")
_THOUGHT_ENDS = re.compile(r"(?i)</(?:think|thinking|reasoning)>")
_SPELLED_OUT = {"h": "home(?:[ _]win)?", "d": "draw", "a": "away(?:[ _]win)?"}


def read_answer(reply: str, target: Target) -> tuple[float, ...]:
    """Return one number for each of the target's columns.

    >>> read_answer("It rose in 7 of 12 quarters, by 3.5%.\\nProbability: 0,65", Target())
    (0.65,)
    """
    text = final_text(reply).lower().translate(_SPELLINGS)
    if text.rfind("{") > text.rfind("}") or _BREAKS_OFF.search(text, max(len(text) - 40, 0)):
        raise UnusableError("the reply was cut off")
    if target.form == "point":
        return (_amount(AMOUNT.stated(text) or AMOUNT.concluded(text)),)
    if target.form == "quantiles":
        return _quantiles(text, target)
    if len(target.labels) == 2:
        return (_binary(text, target),)
    return _by_label(text, target)


def final_text(reply: str) -> str:
    """Return a reply without the reasoning that some servers leave in it."""
    text = _THOUGHT_ENDS.split(reply)[-1]
    if _THOUGHT_STARTS.search(text):
        raise UnusableError("the reply was cut off")
    return text.strip()


def _binary(text: str, target: Target) -> float:
    no, yes = (label.lower() for label in target.labels)
    side = [None, *(word for word in _SIDE.findall(text) if word in (no, yes))][-1]
    number = PROBABILITY.stated(text)
    if not number and side and (confidence := _keyed(text, "confidence")):
        sure = _probability(confidence)
        return sure if side == yes else float(1 - Decimal(str(sure)))
    if not number and _keyed(text, yes) and _keyed(text, no):
        return _by_label(text, target)[0]
    probability = _probability(number or PROBABILITY.concluded(text))
    if side == no and probability > 0.5:
        raise UnusableError(f"after {no!r}, {probability:g} could be the chance of either side")
    return probability


def _by_label(text: str, target: Target) -> tuple[float, ...]:
    numbers = (_required(text, label.lower()) for label in target.labels)
    return target.values_from_shares([_probability(number) for number in numbers])


def _quantiles(text: str, target: Target) -> tuple[float, ...]:
    values = tuple(_amount(_required(text, key.removeprefix("q_"))) for key in answer_keys(target))
    if any(low > high for low, high in pairwise(values)):
        raise UnusableError("the quantiles cross")
    return values


def _required(text: str, key: str) -> Number:
    if found := _keyed(text, key):
        return found
    raise UnusableError(f"the reply gives no number for {key}")


def _keyed(text: str, key: str) -> Number | None:
    return keyed(text, "|".join(filter(None, [re.escape(key), _SPELLED_OUT.get(key)])))


def _probability(number: Number) -> float:
    if number.is_money or not 0 <= number.value() <= 1:
        raise UnusableError(f"{number.written} is not a probability")
    return float(number.value())


def _amount(number: Number) -> float:
    if number.is_percent or not math.isfinite(number.value()):
        raise UnusableError("the reply gives no amount")
    return float(number.value())
