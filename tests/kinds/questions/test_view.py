"""A masked question can still be answered."""

import polars as pl
import pytest

import foreseal


def shown(text, options=None, *, kind=None, background=None, **settings):
    kind = kind or ("multiple_choice" if options else "binary")
    outcome = options.split("|")[0] if options else "1"
    row = {"question": "q", "text": text, "type": kind, "options": options, "outcome": outcome}
    row |= {"background": background, "asked_at": "2024-01-10", "resolved_at": "2024-12-01"}
    views = []

    def answer(question, view):
        views.append(view)
        count = len(view.options)
        return [1 / count] * count if count else 0.5

    bank = pl.DataFrame([row])
    foreseal.run(foreseal.Study(kind="questions", data=bank, forecasters={"f": answer}, **settings))
    return views[0]


@pytest.mark.parametrize(
    ("text", "options", "masked"),
    [
        ("First cut?", "March|May|June", "[in 2 months]|[in 4 months]|[in 5 months]"),
        ("First cut?", "Jan|Mar|May or later", "[this month]|[in 2 months]|[in 4 months] or later"),
        ("When is the first cut?", "March|Never", "[in 2 months]|Never"),
        ("Who wins?", "May|Corbyn|Jan Smith", None),
        ("Gold?", "under 2000|2000-2020|2020-2050|over 2050", None),
        ("Gold?", "1500-2000|2000 to 2020|2021", None),
        ("Where will gold close?", "2000-2020|2020-2040", None),
        ("How many cases?", "1990|2000+|None in 2024", "1990|2000+|None in [this year]"),
        ("Highest price?", "2024|2025-2026", "[this year]|[next year] to [in 2 years]"),
        ("In which year?", "2024|2025 or more", "[this year]|[next year] or more"),
    ],
)
def test_options_are_read_together(text, options, masked):
    got = shown(text, options).options
    assert got == (masked or options).split("|")


def test_news_keeps_its_units_beside_a_public_threshold_unless_it_is_a_companys(tmp_path):
    news = tmp_path / "news.csv"
    news.write_text("date,text\n2024-01-08,Disaster cost $2B\n2024-01-09,Acme earned $1B\n")
    view = shown("Will a disaster cost $1B?", context=str(news))
    assert view.text == "Will a disaster cost $1B?"
    assert set(view.context) == {"[2 days ago]: Disaster cost $2B", "[1 day ago]: Acme earned 100"}


@pytest.mark.parametrize(
    ("text", "kind", "is_told"),
    [
        ("In what year will humans land on Mars?", "numeric", True),
        ("When will humans land on Mars?", "numeric", True),
        ("When will it land, in days from now?", "numeric", False),
        ("When it lands, how many will watch?", "numeric", False),
        ("What year-on-year growth will there be?", "numeric", False),
        ("What will be the year of the first landing?", "numeric", True),
        ("Which year will see the first landing?", "numeric", True),
        ("When, if ever, will it land?", "numeric", True),
        ("What will be the year over year change in CPI?", "numeric", False),
        ("What year over year change will CPI show?", "numeric", False),
        ("What will be the year end close of the index?", "numeric", False),
        ("What is the year to date return?", "numeric", False),
        ("What will be the year's highest close?", "numeric", False),
        ("When the market closes on Friday, where will the Dow be?", "numeric", False),
        ("How many will land this year?", "numeric", False),
        ("Will NASA say in what year it lands?", "binary", False),
    ],
)
def test_only_a_question_answered_with_a_year_is_told_this_one(text, kind, is_told):
    assert shown(text, kind=kind).context == ["[this year] is 2024."] * is_told
