"""How clubs' names are written, and when two of them may mean one club."""

import re
from difflib import SequenceMatcher
from functools import lru_cache
from typing import NamedTuple

from foreseal.kinds.football.places import country_code, is_nation, usual_name
from foreseal.read.headers import loose

_CLUB = re.compile(r"(?i)\b(a\.?)?(f\.?c|c\.?f)\b")
_TAG = re.compile(r"\s*\((?!RES)([A-Z]{2,3})\)$")
_WOMEN = re.compile(
    r"(?i)\b(?:wom[ae]n(?:'?s|’s)?|ladies|frauen|vrouwen|f[eé]m[ie]n[ií]\w*|femminile|damallsvenskan"
    r"|toppserien|kvinde\w*|u?wcl|n?wsl|wfc|liga f|(?<=[ (])[wf](?=\)?$))(?![^\W_])"
)
_YOUTH = re.compile(
    r"(?i)\b(?:(?:u|under|sub)[- ]?(?P<age>1\d|2[0-3])s?|youth|primavera|juvenil|junioren|academy"
    r"|premier league 2|(?P<second>reserves?|jong|(?<= )(?:ii|b|castilla)$))(?![^\W_])"
)
# Words that tell nothing about which club is meant.
_FILLERS = {
    "de", "da", "do", "di", "del", "la", "le", "e", "and", "of", "the", "club", "clube", "calcio",
    "futbol", "futebol", "football", "foot", "fussball", "balompie", "deportivo", "stade",
    "olympique",
}  # fmt: skip
# Words that clubs of one town differ by, or that clubs of many towns share.
_COMMON = {
    "united", "city", "town", "county", "rovers", "wanderers", "athletic", "atletico", "real",
    "sporting", "racing", "dinamo", "saint", "union", "borussia", "eintracht", "fortuna",
    "viktoria", "vitoria", "spartak", "lokomotiv", "olimpia", "royal",
}  # fmt: skip
# Short or English forms that are not the start of the word that they stand for.
_FORMS = {
    "utd": "united", "st": "saint", "sp": "sporting", "ath": "atletico", "athletic": "atletico",
    "weds": "wednesday", "wolves": "wolverhampton", "spurs": "tottenham", "nottm": "nottingham",
    "nottham": "nottingham", "mgladbach": "monchengladbach", "gladbach": "monchengladbach",
    "munich": "munchen", "cologne": "koln", "nuremberg": "nurnberg", "internazionale": "inter",
    "rennais": "rennes", "lyonnais": "lyon", "brestois": "brest", "hamburger": "hamburg",
    "karlsruher": "karlsruhe", "espanol": "espanyol", "kyiv": "kiev", "prague": "praha",
    "moscow": "moskva", "vienna": "wien", "athens": "athen", "copenhagen": "kobenhavn",
    "milano": "milan", "fk": "fc", "cf": "fc", "afc": "fc",
}  # fmt: skip
# Whole names that share too little with the usual ones.
_KNOWN = {
    "athbilbao": "Athletic Club",
    "athleticbilbao": "Athletic Club",
    "splisbon": "Sporting CP",
}
_LETTERS = str.maketrans({"ø": "o", "æ": "ae", "ł": "l", "đ": "d", "ı": "i", "y": "i", "k": "c"})
_ALIKE, _NEAR = 0.85, 0.8


def bare(side: str) -> str:
    """Return a name without its case, accents, punctuation or "FC", and a nation's usual one."""
    return usual_name(_CLUB.sub("", side)) or side


def untagged(side: str) -> tuple[str, str | None]:
    """Split the country from a name like `Celtic FC (SCO)`."""
    tag = _TAG.search(side)
    return (side[: tag.start()], country_code(tag[1])) if tag and tag.start() else (side, None)


@lru_cache(maxsize=4096)
def squad(text: str) -> frozenset[str]:
    """Return what marks a name or a title as other than a club's men's first team.

    >>> sorted(squad("UEFA Women's U-19 Championship")), sorted(squad("Ajax II")), squad("Ajax")
    (['u19', 'women'], ['reserves'], frozenset())
    """
    marks = {"women"} if _WOMEN.search(text) else set()
    if youth := _YOUTH.search(text):
        marks.add(
            f"u{youth['age']}" if youth["age"] else "reserves" if youth["second"] else "youth"
        )
    return frozenset(marks)


def squad_of(title: str, gender: str | None = None) -> frozenset[str]:
    """A title such as Serie B names no club's second team."""
    is_female = loose(gender or "")[:1] in ("f", "w")
    return squad(f"{title.replace('_', ' ')} {'women' * is_female}")


def without_squad(side: str) -> str:
    return _YOUTH.sub("", _WOMEN.sub("", side)).strip(" ()") or side


class Parts(NamedTuple):
    """A name's words, and apart from them its initials and numbers, such as FC, VfB or 1899."""

    words: tuple[str, ...]
    marks: frozenset[str]
    # The first letter of each word and filler, and "e" or "de" aside.
    initials: tuple[tuple[str, str], ...]


@lru_cache(maxsize=4096)
def _parts(side: str) -> Parts:
    written = re.findall(r"[^\W_]+", re.sub(r"['’]|(?<=\b\w)\.", "", _KNOWN.get(loose(side), side)))
    words, marks, initials, is_shouted = [], set(), [], side.isupper() and len(side) > 4
    for part in written:
        word = _spelled(_FORMS.get(loose(part), loose(part)))
        is_short = len(part) <= 5 and sum(map(str.isupper, part)) > 1
        if loose(part) in _FILLERS:
            initials += [(word[0], "")] if len(part) > 3 else []
        elif part.isdigit() or word == "fc" or (is_short and not is_shouted) or len(part) < 3:
            marks.add(word)
        else:
            words.append(word)
            initials.append((word[0], word))
    return Parts(tuple(words), frozenset(marks), tuple(initials))


def _spelled(word: str) -> str:
    return word.translate(_LETTERS).replace("ph", "f")


_COMMON_WORDS = frozenset(_spelled(_FORMS.get(word, word)) for word in _COMMON)


def likeness(one: str, other: str) -> float:
    """Return above 0 if two names can be forms of one club's, and more the more they share.

    >>> [likeness("Man Utd", "Manchester United FC") > 0, likeness("PSV", "PSV Eindhoven") > 0]
    [True, True]
    >>> likeness("Dundee FC", "Dundee United"), likeness("AC Milan", "Inter Milan")
    (0.0, 0.0)
    """
    return max(_shortens(_parts(one), _parts(other)), _shortens(_parts(other), _parts(one)))


def _shortens(short: Parts, long: Parts) -> float:
    """Every word of the short name must be in the long one, which may say a little more."""
    rest, marks, shared = list(long.words), set(short.marks), []
    for word in short.words:
        starts = (w for w in rest if len(short.words) > 1 and w.startswith(word))
        if (found := word if word in rest else next(starts, None)) is None:
            return 0.0
        rest.remove(found)
        shared.append(found)
    spelled_out = _spelled_out(
        marks - long.marks, [(i, w) for i, w in long.initials if w not in shared]
    )
    rest = [word for word in rest if word not in spelled_out.values()]
    marks -= set(spelled_out)
    own = [word for word in (*shared, *spelled_out.values()) if word and word not in _COMMON_WORDS]
    if not short.words and not spelled_out:
        own = [mark for mark in marks & long.marks if mark != "fc" and not mark.isdigit()]
        marks = set()
    if not (own or (shared and not rest)) or _contradict(marks, long.marks):
        return 0.0
    # With its initials a name is complete, so only a town can follow it.
    if marks and rest and (long.words[0] in rest or _COMMON_WORDS.intersection(rest)):
        return 0.0
    return max(len(shared) + len(spelled_out), 1) / (1 + len(rest) / 10)


def _spelled_out(marks: set[str], initials: list[tuple[str, str]]) -> dict[str, str]:
    """Return the words that some initials stand for, as RB does for Red Bull, by their mark."""
    letters, found = "".join(letter for letter, _ in initials), dict[str, str]()
    for mark in marks:
        if len(mark) > 1 and (start := letters.find(mark)) >= 0:
            words = [word for _, word in initials[start : start + len(mark)]]
            found |= {mark + " " * place: word for place, word in enumerate(words)}
    return found


def _contradict(marks: set[str], others: frozenset[str]) -> bool:
    """Both have numbers, or both have initials, and they share none."""
    for is_number in (True, False):
        ours, theirs = ({m for m in each if m.isdigit() == is_number} for each in (marks, others))
        if ours and theirs and ours.isdisjoint(theirs):
            return True
    return False


def look_alike(one: str, other: str) -> bool:
    """One abbreviates the other word for word, or they differ by a slip of the hand.

    >>> look_alike("Man Utd", "Manchester United"), look_alike("Arsenl", "Arsenal")
    (True, True)
    >>> look_alike("Dundee FC", "Dundee United"), look_alike("Austria", "Australia")
    (False, False)
    """
    if is_nation(one) or is_nation(other) or squad(one) != squad(other):
        return False
    ours, theirs = (re.findall(r"\w+", _CLUB.sub("", side).lower()) for side in (one, other))
    if [w for w in ours if w.isdigit()] != [w for w in theirs if w.isdigit()]:
        return likeness(one, other) > 0
    pairs = (sorted(map(loose, pair), key=len) for pair in zip(ours, theirs, strict=False))
    comparable = len(ours) == len(theirs) or (ours[:1] == theirs[:1] and likeness(one, other) > 0)
    if comparable and all(_abbreviates(short, long) for short, long in pairs):
        return True
    return _similarity(one, other) >= _ALIKE


def nearest(side: str, others: list[str]) -> str | None:
    """Return the name that a side's is likeliest to be a form or a slip of, if any.

    >>> nearest("Brich", ["Birch", "Beech"]), nearest("Austria", ["Australia"])
    ('Birch', None)
    """
    possible = (other for other in others if not (is_nation(side) and is_nation(other)))
    near = (o for o in possible if likeness(side, o) or _similarity(side, o) >= _NEAR)
    return max(near, key=lambda o: likeness(side, o) + _similarity(side, o), default=None)


def _similarity(one: str, other: str) -> float:
    """Return the share of their letters that two names have in common."""
    return SequenceMatcher(None, bare(one), bare(other)).ratio()


def _abbreviates(short: str, long: str) -> bool:
    letters = iter(long)
    return short[:1] == long[:1] and all(letter in letters for letter in short)
