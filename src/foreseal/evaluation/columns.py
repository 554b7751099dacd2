"""Which of a record's optional columns its judgement can depend on."""

import re

from foreseal.evaluation.releases import VERSION
from foreseal.evaluation.revisions import AGGREGATE
from foreseal.evaluation.schedule import CATEGORY, INSTRUMENT, PLACE
from foreseal.read.headers import loose

# A test fails where the evaluation looks for a column that is not named here.
_NAMES = {
    *INSTRUMENT,
    *CATEGORY,
    *PLACE,
    *VERSION,
    AGGREGATE,
    *("weight", "horizon", "base_question", "masked", "abstained", "propensity", "recall_gain"),
    *("resolves_by", "computed_at", "informed_at", "withdrawn_at"),
    *("published_at", "closed_at", "closes_by", "spot_at"),
    *("last", "return", "market_return", "signal", "turnover", "reaction"),
    *("entry_price", "seal_return"),
}
_LOOSE_NAMES = set(map(loose, _NAMES))
_FAMILIES = re.compile("(odds|closing|factor|usage)_.+")


def is_judged(column: str) -> bool:
    """
    >>> [is_judged(name) for name in ("Ticker", "closing_H", "email")]
    [True, True, False]
    """
    return loose(column) in _LOOSE_NAMES or bool(_FAMILIES.fullmatch(column))
