"""Tells a text about a public sum, such as a wage or a storm's damage, from one about a price."""

import re

from foreseal.text.masking.scanning import Words
from foreseal.text.vocabulary import FUNCTION_WORDS, fold, word_set

_MARKET = Words(
    word_set(
        "company companies firm firms inc corp ltd plc startup* ipo merger* acqui* share shares "
        "stock stocks index price* close closes closed closing trade trades traded trading cap "
        "valu* worth revenue* sales earnings eps profit* dividend* bitcoin crypto* gold oil barrel"
    )
)
# These name a market's word, but no market.
_NOT_MARKET = re.compile(r"\b(?:trade (?:deficit|surplus)|tax revenues?)", re.I)
_ONLY_PUBLIC = Words(
    [
        *word_set(
            "disaster* hurricane* earthquake* wildfire* deficit gdp jackpot lottery stimulus"
        ),
        *("minimum wage", "salario minimo", "national debt", "debt ceiling"),
    ]
)
# A company has or gets these too, and it need not be a listed one.
_OFTEN_PUBLIC = Words(
    word_set(
        "wage wages damage damages flood* storm storms cyberattack* ransom* budget aid tax taxes "
        "debt spending pension* prize donat* government federal congress senate parliament"
    )
)
_PUBLIC_NAMES = FUNCTION_WORDS | word_set(
    "u s us usa uk eu un g nato imf ai congress senate house parliament federal pentagon nasa "
    "argentina australia brazil britain california canada china europe florida france germany "
    "india israel italy japan mexico russia spain taiwan texas ukraine will does did"
)
_CAPITALISED = re.compile(r"\b[A-ZÀ-Þ][^\W\d]*")


def has_public_word(text: str) -> bool:
    return bool(_ONLY_PUBLIC.places(text) or _OFTEN_PUBLIC.places(text))


def is_about_public_sums(text: str) -> bool:
    """In doubt it is not. Listed companies and dates must be hidden already.

    >>> [is_about_public_sums(f"Will {who} budget top $9B?") for who in ("the EU", "Acme's")]
    [True, False]
    """
    if _MARKET.places(_NOT_MARKET.sub("", text)):
        return False
    if _ONLY_PUBLIC.places(text):
        return True
    names = map(fold, _CAPITALISED.findall(text))
    return bool(_OFTEN_PUBLIC.places(text)) and _PUBLIC_NAMES.issuperset(names)
