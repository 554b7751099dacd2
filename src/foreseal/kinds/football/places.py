"""Where a competition is played: its country and its time zones."""

import re
from functools import cache
from importlib.resources import files
from typing import NamedTuple

from foreseal.read.headers import loose


class Zones(NamedTuple):
    """Kick-offs are read in the eastern zone and final whistles in the western, to err safely."""

    east: str
    west: str


ANYWHERE = Zones("Etc/GMT-14", "Etc/GMT+12")
UK = "Europe/London"
_CENTRAL, _EASTERN, _BRAZIL = "Europe/Berlin", "Europe/Athens", "America/Sao_Paulo America/Lima"
# By FIFA's code: the zone or the two ends of a span, the codes in file names, and words in titles.
_COUNTRIES = {
    "ENG": (UK, "en eng", r"engl|^fa cup|^efl |^e[0-3c]$"),
    "SCO": (UK, "sco sct", r"scot|^sc[0-3]$"),
    "WAL": (UK, "wal wls", "wales|welsh"),
    "NIR": (UK, "nir", "northern ir"),
    "IRL": (UK, "ie", "(?<!northern )(?:ireland|irish)"),
    "POR": (UK, "pt", "portug|^p1$"),
    "GER": (_CENTRAL, "de", "deutsch|german|dfb|^d[12]$"),
    "AUT": (_CENTRAL, "at", "österr|austria|öfb"),
    "SUI": (_CENTRAL, "ch", "swiss|switzerl"),
    "FRA": (_CENTRAL, "fr", "french|france|^f[12]$"),
    "ITA": (_CENTRAL, "it", "ital|^i[12]$"),
    "ESP": (_CENTRAL, "es", "españa|spain|spanish|^sp[12]$"),
    "NED": (_CENTRAL, "nl", "netherl|dutch|eredivisie|^n1$"),
    "BEL": (_CENTRAL, "be", "belgi|^b1$"),
    "LUX": (_CENTRAL, "lu", "luxemb"),
    "DEN": (_CENTRAL, "dk", "denmark|danish"),
    "NOR": (_CENTRAL, "no", "norw"),
    "SWE": (_CENTRAL, "se", "swed"),
    "POL": (_CENTRAL, "pl", "poland|polish"),
    "CZE": (_CENTRAL, "cz", "czech"),
    "SVK": (_CENTRAL, "sk", "slovak"),
    "HUN": (_CENTRAL, "hu", "hungar"),
    "SVN": (_CENTRAL, "si", "sloven"),
    "CRO": (_CENTRAL, "hr", "croat"),
    "SRB": (_CENTRAL, "rs", "serbia"),
    "GRE": (_EASTERN, "gr", "gree[kc]|^g1$"),
    "ROU": (_EASTERN, "ro", "romania"),
    "BUL": (_EASTERN, "bg", "bulgar"),
    "FIN": (_EASTERN, "fi", "finland|finnish"),
    "UKR": (_EASTERN, "ua", "ukrain"),
    "CYP": (_EASTERN, "cy", "cypr"),
    "TUR": ("Europe/Istanbul", "tr", "t[uü]rk(?:ey|ish|iye)|süper lig|^t1$"),
    "RUS": ("Asia/Vladivostok Europe/Kaliningrad", "ru", "russia"),
    "ALG": ("Africa/Algiers", "dz", "alg[eé]ri"),
    "EGY": ("Africa/Cairo", "eg", "egypt"),
    "MAR": ("Africa/Casablanca", "ma", "morocc|botola"),
    "CHN": ("Asia/Shanghai", "cn", "china|chinese (?!taipei)"),
    "JPN": ("Asia/Tokyo", "jp", r"japan|j[. -]?\d? ?league"),
    "KOR": ("Asia/Tokyo", "kr", r"korea|k[. -]?\d? ?league"),
    "AUS": ("Australia/Sydney Australia/Perth", "au", "australia|^a-league"),
    "USA": (
        "America/New_York America/Los_Angeles",
        "mls us",
        "major league soccer|mls|usa|united states",
    ),
    "MEX": ("America/Mexico_City America/Tijuana", "mx", "m[eé]xic|liga mx"),
    "COL": ("America/Bogota", "co", "colombia"),
    "ARG": ("America/Argentina/Buenos_Aires", "ar", "argentin"),
    "BRA": (_BRAZIL, "br", "bra[sz]il"),
}
# Each of these gives a zone, but no one country.
_REGIONS = [
    (_CENTRAL, "uefa", "bundesliga|(?:^|uefa )(?:champions|europa|conference) "),
    (_BRAZIL, "copa", "libertadores|sudamericana"),
]
# The clubs of these countries play in a neighbour's leagues.
_HOSTS = {"MCO": "FRA", "MON": "FRA", "LIE": "SUI", "CAN": "USA", "NZL": "AUS"}
# A nation's usual English name, then FIFA's and others.
_NATIONS = """
United States,USA,United States of America;South Korea,Korea Republic,Republic of Korea;
North Korea,Korea DPR,DPR Korea;Czech Republic,Czechia;Ivory Coast,Côte d'Ivoire;Turkey,Türkiye;
Iran,IR Iran;China,China PR;Cape Verde,Cabo Verde,Cape Verde Islands;Taiwan,Chinese Taipei;
DR Congo,Congo DR,Democratic Republic of the Congo;Congo,Republic of the Congo;
Republic of Ireland,Ireland,Rep. of Ireland;Netherlands,Holland;Kyrgyzstan,Kyrgyz Republic;
North Macedonia,Macedonia,FYR Macedonia;Eswatini,Swaziland;Brunei,Brunei Darussalam;
Bosnia and Herzegovina,Bosnia-Herzegovina;Gambia,The Gambia;Hong Kong,Hong Kong China;Macau,Macao;
Timor-Leste,East Timor;United Arab Emirates,UAE;Trinidad and Tobago,Trinidad & Tobago;
Antigua and Barbuda,Antigua & Barbuda;Saint Kitts and Nevis,St Kitts and Nevis,St Kitts & Nevis;
Saint Lucia,St Lucia;Saint Vincent and the Grenadines,St Vincent and the Grenadines;
United States Virgin Islands,US Virgin Islands;Myanmar,Burma"""
_USUAL = {
    loose(name): loose(names.split(",")[0])
    for names in _NATIONS.split(";")
    for name in names.split(",")
}
_CODE = re.compile(r"(?<![a-z])([a-z]{2,4})\.(?:\d|cup\b|[ce]?l\b)|\b(mls)\b")


def zones_of(title: str, file: str) -> Zones:
    """Go by the title if it names one zone, and otherwise by the code in the file's name.

    >>> zones_of("Liga MX 2024/25", "a.json").west, zones_of("Serie A", "br.1.json").east
    ('America/Tijuana', 'America/Sao_Paulo')
    """
    places = [*_COUNTRIES.values(), *_REGIONS]
    titled = {zone for zone, _, words in places if _mentions(title, words)}
    coded = {zone for zone, codes, _ in places if _file_code(file) in codes.split()}
    zones = "".join(titled if len(titled) == 1 else coded).split()
    return Zones(zones[0], zones[-1]) if zones else ANYWHERE


@cache
def country_of(title: str, file: str = "") -> str | None:
    """Return the code of a competition's country, by its title or else its file's name.

    >>> country_of("SP1"), country_of("Österr. Bundesliga"), country_of("Serie A", "br.1.json")
    ('ESP', 'AUT', 'BRA')
    """
    titled = [code for code, (_, _, words) in _COUNTRIES.items() if _mentions(title, words)]
    coded = (code for code, place in _COUNTRIES.items() if _file_code(file) in place[1].split())
    return titled[0] if len(titled) == 1 else next(coded, None)


@cache
def country_code(written: str) -> str:
    """Spell a country one way, whether it is given by its name or by a code.

    >>> [country_code(each) for each in ("Germany", "de", "GER", "MCO", "Israel")]
    ['GER', 'GER', 'GER', 'FRA', 'ISR']
    """
    code = country_of(written, f"{written}.1") or loose(written)[:3].upper()
    return _HOSTS.get(code, code)


def usual_name(name: str) -> str:
    """Return a name without case or punctuation, and a nation's in its usual English form.

    >>> usual_name("Korea Republic"), usual_name("Real Madrid")
    ('southkorea', 'realmadrid')
    """
    return _USUAL.get(loose(name), loose(name))


def is_nation(name: str) -> bool:
    return loose(name) in _USUAL or is_listed_nation(name)


def is_listed_nation(name: str) -> bool:
    """Only these lose FBref's flag. Questions' ids hold the others', so the list must not grow."""
    return loose(name) in _nations()


@cache
def _nations() -> frozenset[str]:
    table = files("tzdata").joinpath("zoneinfo", "iso3166.tab").read_text("utf-8")
    listed = re.findall(r"(?m)^[A-Z]{2}\t([^(\n]+)", table.replace("&", "and"))
    football = "England,Scotland,Wales,Northern Ireland,Republic of Ireland,USA,South Korea"
    return frozenset(map(loose, [*listed, *football.split(",")]))


def _mentions(title: str, words: str) -> bool:
    return bool(re.search(rf"(?i)\b(?:{words})", title))


def _file_code(file: str) -> str | None:
    return found[1] or found[2] if (found := _CODE.search(file.lower())) else None
