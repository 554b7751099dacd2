"""Finds numbers with their currencies and sizes, and says how much each comes to."""

import re
from collections.abc import Iterator

from foreseal.text.masking.scanning import DIGIT, matches
from foreseal.text.vocabulary import fold

_SIZES = {
    1e3: "k thousand mil",
    1e6: "m mm mn mln million millions millon millones milhao milhoes",
    1e9: "b bn bln bil billion billions bilhao bilhoes",
    1e12: "tn tr trn tln trln tril trillion trillions billon billones trilhao trilhoes",
}
_SIZE = {word: size for size, names in _SIZES.items() for word in names.split()}
_SIZE["mil millones"] = 1e9
_SIZE_WORDS = r"mil millones|[mb]ill[oó]n(?:es)?|(?:m|b|tr)ilh(?:[aã]o|[oõ]es)|" + "|".join(_SIZE)
# It is also a tonne, a quarter or a shirt, so it counts only in "$3T" and "2.9T".
_SIZE["t"] = 1e12
_SIZE_WORDS += r"|(?(sign)t(?!-)|(?:(?<=\.\d)|(?<=\.\d\d))(?-i:T))"
_CODES = "usd|eur|gbp|brl|mxn|jpy|chf|cad|aud|ars|clp|cny"
_NUMBER = re.compile(
    rf"(?<!\w)(?<!\d[.,:/])"
    rf"(?P<sign>(?:US|U\$?S|R|C|A|HK|MX)?[$€£¥] ?|(?:{_CODES.upper()}) ?)?(?P<minus>(?<=[$€£¥])-)?"
    r"(?P<digits>\d{1,3}(?:[\u00a0\u202f]\d{3}){1,4}(?:[.,]\d{1,9})?|\d{1,15}(?:[.,]\d{1,12}){0,5})"
    rf"(?i:(?: ?|-)(?P<size>{_SIZE_WORDS})\b)?"
    rf"(?P<money> ?[€$](?!\d)|(?i:[ -](?:de )?(?:{_CODES}|dollars?|d[oó]lares|euros?|pounds|pesos"
    r"|reais|yen|yuan|(?P<cents>cents?|centavos|pence))\b))?(?![\w%]|[.,:/]\d)"
)
# A digit, a sign, or the capitals of a currency.
_MAY_BE_NUMBER = re.compile(
    rf"{DIGIT[:-1]}$€£¥A-Z](?<!\w.)(?:(?<![A-Z])|(?=[A-Z]?\$|[A-Z]{{1,2}} ?[\d€£¥]))"
)
_LATIN = re.compile(r"R\$|\b(?:de|del|el|los|las|que|en|em|da|uma|una|por|para|foi|fue)\b")
# No mark in it could group thousands.
_PLAIN = re.compile(r"\d+(?:\.\d\d?)?")
_MARK = re.compile(r"([.,])")


def written_numbers(shape: str) -> Iterator[re.Match[str]]:
    return matches(_NUMBER, shape, map(re.Match.start, _MAY_BE_NUMBER.finditer(shape)))


def amount_of(text: str, found: re.Match[str], upper: re.Match[str] | None = None) -> float | None:
    if (number := _number(text, found)) is None:
        return None
    if upper and not (found["size"] or found["money"]) and number < 1000:
        # "$90-95 billion" starts at 90 billion, and "$900-1.1 billion" at 900 million.
        is_smaller_unit = upper["size"] and number > 100 * (_number(text, upper) or 0)
        return _in_units(number / (1000 if is_smaller_unit else 1), upper)
    return _in_units(number, found)


def _in_units(number: float, found: re.Match[str]) -> float:
    size = _SIZE[fold(found["size"])] if found["size"] else 1
    return number * size / (100 if found["cents"] else 1)


def _number(text: str, found: re.Match[str]) -> float | None:
    start, end = found.span("digits")
    written = text[start:end]
    if _PLAIN.fullmatch(written):
        return float(written)
    pieces = _MARK.split("".join(written.split()))
    (*groups, last), marks = pieces[::2], pieces[1::2]
    # A lone mark before three digits groups thousands only if it is the language's own.
    grouping = marks and len(set(marks)) == 1 and len(last) == 3 and groups[0] != "0"
    if not marks or (grouping and (len(marks) > 1 or (marks[0] == ".") == _is_latin(found))):
        return float("".join([*groups, last]))
    return None if marks.count(marks[-1]) > 1 else float(f"{''.join(groups)}.{last}")


def _is_latin(found: re.Match[str]) -> bool:
    """Whether the words around a number are Spanish or Portuguese."""
    return bool(_LATIN.search(found.string, max(found.start() - 200, 0), found.end() + 200))
