import csv
import re
import unicodedata
from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from foreseal.text.entities import Entities, Listing, read_entities
from foreseal.text.masking import Masker, clues

COMPANIES = {
    "BA": "The Boeing Company",
    "AAPL": "Apple Inc.",
    "TGT": "Target Corporation",
    "JNJ": "Johnson & Johnson",
    "PG": "Procter and Gamble Co",
    "EL": "Estée Lauder Companies (The)",
    "TEF": "Telefonica, S.A.",
    "BRK.B": "Berkshire Hathaway",
    "JPM": "JPMorgan Chase & Co.",
    "XOM": "ExxonMobil",
    "WMT": "Walmart",
    "MCD": "McDonald's",
    "T": "AT&T",
    "DIS": "Walt Disney Company (The)",
    "LLY": "Lilly (Eli)",
    "GOOGL": "Alphabet Inc. (Class A)",
    "AMZN": "Amazon.com, Inc.",
    "DAL": "Delta Air Lines",
    "F": "Ford Motor Company",
    "GM": "General Motors",
    "BAC": "Bank of America",
    "BBY": "Best Buy",
    "C": "Citigroup",
    "MMM": "3M",
    "A": "Agilent Technologies",
    "ALL": "Allstate",
    "IT": "Gartner",
    "NOW": "ServiceNow",
    "CAT": "Caterpillar",
    "COST": "Costco",
    "ON": "ON Semiconductor",
    "PETR4": "Petróleo Brasileiro S.A.",
    "AMX": "América Móvil, S.A.B. de C.V.",
    "SAN": "Banco Santander",
    "AOS": "A. O. Smith",
    "ZM": "Zoom Video Communications",
}
MASKER = Masker(Entities(Listing(ticker, name, ticker) for ticker, name in COMPANIES.items()))


def mask(text, day=None, masker=MASKER):
    return masker.mask([text], day)[0]


@pytest.mark.parametrize(
    "written",
    [
        *("Boeing", "BOEING", "boeing", "Boeing Co", "Boeing Company", "BA", "$BA", "$ba", "BA.N"),
        *("Apple", "apple", "APPLE", "Apple, Inc.", "AAPL", "aapl", "AAPL.O", "Target"),
        *("Johnson and Johnson", "johnson & johnson", "J&J", "Procter & Gamble", "P&G"),
        *("Estee Lauder", "ESTÉE LAUDER", unicodedata.normalize("NFD", "Estée Lauder")),
        *("Telefónica", "Berkshire", "BRK.B", "BRK-B", "brk.b", "JPMorgan", "J.P. Morgan"),
        *("JP Morgan Chase", "Exxon", "Exxon Mobil", "Wal-Mart", "McDonalds", "AT&T", "at&t"),
        *("Disney", "Walt Disney", "Eli Lilly", "Alphabet", "Amazon", "Amazon.com", "Delta"),
        *("Ford", "ford", "Ford Motor", "general motors", "GM", "Bank of America", "Best  Buy"),
        *("Citi", "3M", "$A", "$ALL", "$IT", "PETR4", "Petroleo Brasileiro", "America Movil"),
        *(
            "Santander",
            "A.O. Smith",
            "Zoom",
            "ON Semiconductor",
            "CAT",
            "COST",
            "BofA",
            "Boe\u00ading",
        ),
    ],
)
def test_hides_a_company_however_it_is_written(written):
    assert mask(f"Investors sold {written} today") == "Investors sold [company_a] today"


@pytest.mark.parametrize(
    "text",
    [
        "A plan for ALL staff: IT is ON hold NOW.",
        "ALL EYES ON THE COST OF IT",
        "Analysts raised the price target, and may target growth next.",
        "Broker Lifts Price Target",
        "She ate an apple and a pineapple at the bank.",
        "The General said that America's banks are the best. Buy them.",
        "Spending on information technology (IT) rose 4.5% in 21 sessions.",
        "Class A shares and Plan C stock, in the U.S. and in F major.",
        "They march on, set out 3 goals, and scored 3 out of 10 some time ago.",
        "May I ask whether 2 may fail?",
        "The share price has a probability of 0.35 to rise, at odds of 2.5.",
        "It has 2000 employees, and IT shares the cost of a cat.",
        "El banco central habla del mar.",
        "It rose 2,500 metres, to a temperature of 21.5.",
    ],
)
def test_leaves_ordinary_words_alone(text):
    assert mask(text) == text


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("Boeing's rival, Ford’s", "[company_a]'s rival, [company_b]’s"),
        (
            "Allstate (ALL) and Agilent (A)",
            "[company_a] ([company_a]) and [company_b] ([company_b])",
        ),
        ("NYSE: IT", "NYSE: [company_a]"),
        ("Will CAT close higher?", "Will [company_a] close higher?"),
        ("WILL CAT CLOSE HIGHER?", "WILL [company_a] CLOSE HIGHER?"),
        ("Buy CAT, SAN", "Buy [company_a], [company_b]"),
        (
            "Will IT close higher? Will A beat the consensus?",
            "Will [company_a] close higher? Will [company_b] beat the consensus?",
        ),
        ("Why target shares fell", "Why [company_a] shares fell"),
        ("Boeing-Ford deal, BA/GM", "[company_a]-[company_b] deal, [company_a]/[company_c]"),
        ("McDonald's said", "[company_a] said"),
    ],
)
def test_one_company_keeps_one_placeholder(text, masked):
    assert mask(text) == masked


def test_a_ticker_is_read_as_of_the_day():
    history = [
        Listing("trane", "Trane", "IR", last=date(2020, 2, 29)),
        Listing("trane", "Trane", "TT", first=date(2020, 3, 1)),
        Listing("gardner", "Gardner Denver", "IR", first=date(2020, 3, 1)),
    ]
    masker = Masker(Entities(history))
    assert mask("Trane IR TT", date(2019, 1, 1), masker) == "[company_a] [company_a] TT"
    assert mask("Trane IR TT", date(2021, 1, 1), masker) == "[company_a] [company_b] [company_a]"


@pytest.mark.parametrize(
    "written",
    [
        *("2020-03-15", "2020-03-15T09:30:00Z", "15/03/2020", "3/15/20", "15.03.2020", "20200315"),
        *("March 15, 2020", "Mar. 15 2020", "15 March 2020", "15th of March, 2020", "15-Mar-20"),
        *("March 2020", "march 15", "MAY 5", "May", "July", "Sept. 3", "Jul 18 2020", "15MAR2020"),
        *("15 de marzo de 2020", "1º de maio de 2020", "15 de março", "septiembre del 2008"),
        *("dezembro", "out/2020", "15 de out. de 2020", "Q3 2020", "3Q20", "3T20", "FY2021"),
        *("2020", "1998", "2019/20", "2019-2020", "03/2020", "1990s", "'08", "twenty twenty-one"),
        *("two thousand and eight", "dos mil veinte", "dois mil e vinte e um"),
    ],
)
def test_hides_dates_in_three_languages(written):
    assert mask(f"Due in {written}, they say") in {
        "Due in [date], they say",
        "Due in [year], they say",
    }


@pytest.mark.parametrize(
    ("written", "distance"),
    [
        ("June 30, 2024", "[in 29 days]"),
        ("2024-05-31", "[1 day ago]"),
        ("15 September 2008", "[5738 days ago]"),
        ("15 de março de 2025", "[in 287 days]"),
        ("15-Jun-24", "[in 14 days]"),
        ("June 3-7, 2024", "[in 2 days] to [in 6 days]"),
        ("25/06/2024", "[in 24 days]"),
        ("6/25/24", "[in 24 days]"),
        ("06/07/2024", "[in 6 days] or [in 35 days]"),
        ("2029-11-22", "[in 2000 days]"),
        ("June 30", "[in 29 days]"),
        ("May 30", "[2 days ago]"),
        ("by May 30", "by [in 363 days]"),
        ("since June 30", "since [337 days ago]"),
        ("May 30 and June 2, 2026", "[in 728 days] and [in 731 days]"),
        ("September", "[in 3 months]"),
        ("May 2024", "[last month]"),
        ("2025-01", "[in 7 months]"),
        ("03/2024", "[3 months ago]"),
        ("Q4 2024", "[in 2 quarters]"),
        ("1T24", "[last quarter]"),
        ("2024Q2", "[this quarter]"),
        ("H2 2025", "[in 3 half-years]"),
        ("FY26", "fiscal [in 2 years]"),
        ("2025", "[next year]"),
        ("2028", "[in 4 years]"),
        ("2075", "[in 51 years]"),
        ("'08", "[16 years ago]"),
        ("2024/25", "[this year] to [next year]"),
        ("1999-00", "[25 years ago] to [24 years ago]"),
        ("1990s", "[3 decades ago]"),
        ("twenty thirty-one", "[in 7 years]"),
        ("twenty sixteen", "[8 years ago]"),
        ("nineteen ninety-nine", "[25 years ago]"),
        ("two thousand and thirteen", "[11 years ago]"),
        ("dos mil veintiséis", "[in 2 years]"),
        ("dos mil diecisiete", "[7 years ago]"),
        ("dois mil e dezoito", "[6 years ago]"),
        ("mil novecientos ochenta y cuatro", "[40 years ago]"),
    ],
)
def test_in_a_study_every_date_keeps_its_distance(written, distance):
    masked = MASKER.mask([f"Due {written}, at 2.5"], date(2024, 6, 1), relative=True)
    assert masked == [f"Due {distance}, at 2.5"]


@settings(derandomize=True, max_examples=200, deadline=None)
@given(
    st.dates(date(1950, 1, 1), date(2099, 12, 31)),
    st.dates(date(2000, 1, 1), date(2030, 1, 1)),
    st.sampled_from(["%Y-%m-%d", "%B %d, %Y", "%d %b %Y", "%d.%m.%Y"]),
)
def test_a_distance_leads_back_to_its_date(day, today, style):
    masker = Masker(Entities(), day_first=True)
    (masked,) = masker.mask([f"The price on {day:{style}}?"], today, relative=True)
    ahead, back = re.fullmatch(r"The price on \[(?:in (\d+) .*|(\d+) .*|today)\]\?", masked).groups(
        0
    )
    assert (day - today).days == int(ahead) - int(back)


def test_a_number_in_a_name_is_not_taken_for_any_other():
    masker = Masker(Entities([Listing("p", "Phillips 66", "PSX"), Listing("m", "3M", "MMM")]))
    texts = ["Phillips 66 and 3M", "Phillips 77 and 4M", "Phillips 66 and 3M"]
    assert [masker.named(text, None) for text in texts] == [["p", "m"], ["p"], ["p", "m"]]


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("At $250.00, will it top $275 in 21 days?", "At 100, will it top 110 in 21 days?"),
        ("It closed at 4,000.50, up 2.5% from 3,900", "It closed at 100, up 2.5% from 97.49"),
        ("Sales of $1.2 billion; consensus $900m", "Sales of 100; consensus 75"),
        ("Shares at $50, sales of $8 bn, not $10 bn", "Shares at 100, sales of 100, not 125"),
        ("Will it close above 2000 in 2019?", "Will it close above 100 in [year]?"),
        ("Fechou em R$ 1.250,00, contra R$ 1.500", "Fechou em 100, contra 120"),
        ("Cerró en 12,50 euros, con un consenso de 15", "Cerró en 100, con un consenso de 120"),
        ("Close above 250 given 200.0 now?", "Close above 100 given 80 now?"),
        ("El precio es 50 y el consenso 52", "El precio es 100 y el consenso 104"),
        ("EPS of $2.00 against 50 cents, or -$1", "EPS of 100 against 25, or -50"),
    ],
)
def test_levels_start_at_100_and_keep_their_ratios(text, masked):
    assert mask(text) == masked


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(st.integers(1000, 90_000), min_size=2, max_size=5))
def test_ratios_hold_across_the_texts_of_a_question(cents):
    masked = MASKER.mask([f"close: {amount / 100:.2f}" for amount in cents], None)
    levels = [float(text.removeprefix("close: ")) for text in masked]
    assert levels == pytest.approx([100 * amount / cents[0] for amount in cents], rel=1e-3)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.text(), st.text("0129$.,-/ &'ºİſKAMay de mil"))
def test_no_text_around_a_name_hides_it(before, after):
    assert "Boeing" not in mask(f"{before} Boeing {after}")


def test_lists_what_could_still_identify_a_text():
    masked = mask("Apple chief Tim Cook unveils the Vision Pro as COVID-19 spreads. Sales rise.")
    assert list(clues(masked)) == ["Tim Cook", "Vision Pro", "COVID-19"]


def test_no_listed_company_survives_in_real_headlines(shared):
    listed = shared / "llm/companies/constituents.csv"
    masker = Masker(read_entities([listed]))
    with (shared / "llm/headlines/reuters_headlines.csv").open(encoding="cp1252") as file:
        texts = [f"{row['Headlines']}\n{row['Description']}" for row in csv.DictReader(file)]
    before, after = "\n".join(texts), "\n".join(mask(text, masker=masker) for text in texts)
    with listed.open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    legal = r" \(.*|,? (Inc\.|Corporation|Corp\.|Company|plc|& Co\.|Group|Holdings).*"
    names = {re.sub(legal, "", row["Security"]) for row in rows}
    names |= {"Disney", "Delta", "Exxon", "J&J", "CVS", "Goldman", "JPMorgan", "Ford", "Ebay"}
    names |= {row["Symbol"] for row in rows if len(row["Symbol"]) > 1} - {"COO", "IT", "PM"}
    present = {n for n in names if n in before and re.search(rf"\b{re.escape(n)}\b", before)}
    assert len(present) > 60
    assert {name for name in present if re.search(rf"\b{re.escape(name)}\b", after)} == set()


@pytest.mark.parametrize(
    ("fact", "shown"),
    [
        ("crowd: 0.3", "crowd: 0.3"),
        ("analysts: 12", "analysts: 12"),
        ("pe_ratio: 228.5", "pe_ratio: 228.5"),
        ("founded: 1998", "founded: [year]"),
        ("ma_200: 225.0", "ma_200: 90"),
        ("ipo_price: 1000", "ipo_price: 400"),
    ],
)
def test_a_named_figure_is_rescaled_only_if_it_is_a_level(fact, shown):
    assert MASKER.mask(["Will it close above $250?", fact], None)[1] == shown


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("Win more than 2000 votes", "Win more than 2000 votes"),
        ("At least 2020 people", "At least 2020 people"),
        ("Ship more than 2019 levels", "Ship more than [year] levels"),
        ("It will exceed 2019 profits", "It will exceed [year] profits"),
        ("Less than 2020 projections", "Less than [year] projections"),
        ("No later than 2020 elections", "No later than [year] elections"),
    ],
)
def test_a_count_is_no_year(text, masked):
    assert mask(text) == masked


def test_a_level_is_rescaled_before_any_other_was_seen():
    texts = ["Will the price rise?", "high: 250", "low: 200", "close: 225"]
    assert MASKER.mask(texts, None)[1:] == ["high: 100", "low: 80", "close: 90"]


def in_study(*texts):
    return MASKER.mask(texts, date(2024, 1, 10), relative=True)


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("between March 3 and 10, 2024", "between [in 53 days] and [in 60 days]"),
        ("between March 3 and 10, 2025", "between [in 418 days] and [in 425 days]"),
        ("between 3 and 10 March 2024", "between [in 53 days] and [in 60 days]"),
        ("entre el 3 y el 10 de marzo de 2024", "entre el [in 53 days] y [in 60 days]"),
        ("from March 3 to 10?", "from [in 53 days] to [in 60 days]?"),
        ("March 3rd through the 10th", "[in 53 days] through [in 60 days]"),
        ("March 3 - 10, 2024", "[in 53 days] to [in 60 days]"),
        ("Held 3-10 March", "Held [in 53 days] to [in 60 days]"),
        ("on March 3, 4 or 10?", "on [in 53 days], [in 54 days] or [in 60 days]?"),
        ("on March 3 and 10 April", "on [in 53 days] and [in 91 days]"),
        ("on March 3 and 10 people left", "on [in 53 days] and 10 people left"),
        ("It rose on March 3 to 25.", "It rose on [in 53 days] to 25."),
        ("on March 3 or 10% later", "on [in 53 days] or 10% later"),
        ("Apollo 11 and 20 March", "Apollo 11 and [in 70 days]"),
        ("December 2023's 3.4%", "[last month]'s 3.4%"),
        ("December 2020’s low", "[37 months ago]’s low"),
        ("Q4 2023's loss", "[last quarter]'s loss"),
        ("above 2020's peak, or 2023's?", "above [4 years ago]'s peak, or [last year]'s?"),
        ("in the 1990's and later", "in the [3 decades ago] and later"),
    ],
)
def test_each_day_of_a_range_and_a_possessive_keep_their_distance(text, masked):
    assert in_study(text) == [masked]


def test_no_day_of_a_range_shows_in_a_file():
    assert mask("between March 3 and 10, 2024") == "between [date] and [date]"


@pytest.mark.parametrize(
    "now", ["$2.9T", "$2.9 T", "$2.9t", "$2.9tr", "$2.9 trln", "2.9T", "2.9T USD", "2.9 trillion"]
)
def test_a_trillion_is_rescaled_however_it_is_written(now):
    masked = in_study("Will Apple pass $3 trillion?", f"It is {now} now.")
    assert masked == ["Will [company_a] pass 100?", "It is 96.67 now."]


def test_not_every_t_is_a_trillion():
    text = "Sales in 3T of a {} T-shirt, 5 t in all, or {} for two"
    assert mask(text.format("$10", "$15")) == text.format(100, 150)


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("Will cases exceed 2000 by 2025?", "Will cases exceed 2000 by [next year]?"),
        ("Will cases in 2024 top 2000?", "Will cases in [this year] top 2000?"),
        ("Will the death toll be at least 1950?", "Will the death toll be at least 1950?"),
        ("There were 2026 cases", "There were 2026 cases"),
        ("Will the Russell 2000 rise?", "Will the Russell 2000 rise?"),
        ("Russell 2000's fall in 2000", "Russell 2000's fall in [24 years ago]"),
        ("Will the Russell 2000 close above 2000?", "Will the Russell 2000 close above 100?"),
        ("Will gold exceed 2000? It is at 1980.", "Will gold exceed 100? It is at 99."),
        ("Will gold close between 2000 and 2020?", "Will gold close between 100 and 101?"),
        ("Will deaths in 2024 exceed 2023?", "Will deaths in [this year] exceed [last year]?"),
        ("Will deaths exceed 1918?", "Will deaths exceed [106 years ago]?"),
        ("Did 2001 deaths exceed 2000?", "Did [23 years ago] deaths exceed [24 years ago]?"),
        ("Will cases exceed 2000 levels?", "Will cases exceed [24 years ago] levels?"),
        ("Will deaths rise until at least 2050?", "Will deaths rise until at least [in 26 years]?"),
        ("Will the treaty reach 2050?", "Will the treaty reach [in 26 years]?"),
        (
            "Will it close between 2025 and 2026?",
            "Will it close between [next year] and [in 2 years]?",
        ),
        ("Sydney 2000 and Euro 2024", "Sydney [24 years ago] and Euro [this year]"),
    ],
)
def test_a_threshold_or_a_name_is_no_year_but_no_year_shows(text, masked):
    assert in_study(text) == [masked]


@pytest.mark.parametrize(
    "text",
    [
        "Will an infrastructure disaster costing >$1B in a G20 country happen?",
        "Will the US minimum wage be at least $15?",
        "Will Ohio's minimum wage be between 12 dollars and 15 dollars?",
        "Will Hurricane Milton cause $50 billion in damage?",
        "Will Congress pass $60B of aid for Ukraine?",
        "Will the trade deficit pass $1T?",
    ],
)
def test_a_public_sum_with_nothing_to_compare_it_to_stays(text):
    assert in_study(text, "See the rules.") == [text, "See the rules."]


@pytest.mark.parametrize(
    "texts",
    [
        ["Will the disaster cost Boeing $5B?"],
        ["Will the disaster cost $5B?", "Boeing is liable."],
        ["Will Acme get $5B in federal aid?"],
        ["Will a hurricane push oil above $90?"],
        ["Will the stimulus lift the index above $90?"],
        ["Will POPCAT reach $1b first?"],
        ["Will it cost $5?"],
        ["U.S. deficit surges to $864 billion"],
    ],
)
def test_a_sum_is_hidden_where_it_may_be_a_price_or_a_companys_or_is_news(texts):
    assert re.findall(r"\$?\d+", in_study(*texts)[0]) == ["100"]


def test_a_public_sum_is_rescaled_if_a_fact_gives_it_a_ratio():
    question = "Will the minimum wage be $15?"
    assert in_study(question, "It is $7.50.") == ["Will the minimum wage be 100?", "It is 50."]
    assert in_study(question, "$15.00 counts.") == [question, "$15.00 counts."]


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("Revenue in 2024 versus 2023?", "Revenue in [this year] versus [last year]?"),
        ("Will revenue be higher than 2023?", "Will revenue be higher than [last year]?"),
        ("Will sales beat 2023?", "Will sales beat [last year]?"),
        ("Where will the index close 2024?", "Where will the index close [this year]?"),
        ("It closed at $180. The year is 2024.", "It closed at 100. The year is [this year]."),
        ("Will gold close above 2025?", "Will gold close above 100?"),
        ("Its last close was 2020.", "Its last close was 100."),
        ("Gold trades at $2,000. Will it beat 2020?", "Gold trades at 100. Will it beat 101?"),
    ],
)
def test_a_year_at_hand_is_a_price_only_where_something_says_so(text, masked):
    assert in_study(text) == [masked]


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("in the $80-88 range, now $84", "in the 100-110 range, now 105"),
        ("in the $80 to 88 range", "in the 100 to 110 range"),
        ("between $5 and $6 billion, after $5.5 billion", "between 100 and 120, after 110"),
        ("$80-88 billion, after $84 billion", "100-110, after 105"),
        ("from $6 to $3 billion", "from 100 to 50"),
        ("5 to 6 billion dollars", "100 to 120"),
        ("50–60 cents, after $0.55", "100–120, after 110"),
        ("$800-1.2 billion", "100-150"),
        ("$500,000 to $1 million", "100 to 200"),
        ("revenue between 5 and 6 billion", "revenue between 100 and 120"),
        ("EPS of $2 and $90 billion in cash", "EPS of 100 and 100 in cash"),
        ("paid $5 to 10 workers", "paid 100 to 10 workers"),
        ("from 2019 to $5 billion", "from [5 years ago] to 100"),
    ],
)
def test_both_ends_of_a_range_have_one_scale(text, masked):
    assert in_study(text) == [masked]
