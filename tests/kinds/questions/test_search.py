"""Search as of the seal: for functions, for chat models and for the default context."""

import json
import logging
import pickle
import random
from datetime import date, timedelta

import polars as pl
import pytest

import foreseal
from foreseal.kinds.questions.data import QuestionsKind
from foreseal.text.search import Index
from tests.forecasters.chat_server import Reply, chat_server, in_turn, searching
from tests.kinds.questions.test_data import loaded

BANK = [
    {
        "question": "a",
        "text": "Will Boeing close above $220?",
        "asked_at": "2024-01-10 12:00",
        "resolved_at": "2024-01-31",
        "outcome": "yes",
    }
]
COMPANIES = [{"name": "Boeing", "ticker": "BA"}, {"name": "Ford", "ticker": "F"}]
NEWS = pl.DataFrame(
    [
        ("2023-12-31", None, "Strike ends at Ford"),
        ("2024-01-02", None, "BA slips to $110 as strikes go on"),
        ("2024-01-03", "2024-02-01", "Boeing strike: edited to give the result"),
        ("2024-01-04", "2024-01-05", "Rain in Spain"),
        ("2024-01-10", None, "Boeing strike, on the day but with no time"),
        ("2024-01-11", None, "Boeing strike, too late"),
    ],
    ["published_at", "updated_at", "text"],
    orient="row",
)


def study(forecaster="uniform", news=NEWS, **keys):
    keys = {"data": BANK, "entities": pl.DataFrame(COMPANIES), "context": news, **keys}
    return foreseal.Study(**{"kind": "questions", **keys}, forecasters={"m": forecaster})


def first_view(**keys):
    data, (first, *_) = loaded(study(**keys))
    return data.view(first).for_one_answer()


def agent(server, **keys):
    return {"model": "chat", "url": server.url, "id": "m", "search_steps": 2, **keys}


def test_it_finds_only_what_was_there_and_unedited_at_the_seal():
    view = first_view(mask=False)
    assert view.search("Boeing strike") == [
        "2024-01-02: BA slips to $110 as strikes go on",
        "2023-12-31: Strike ends at Ford",
    ]
    assert view.search("rain") == ["2024-01-05: Rain in Spain"]
    assert not any(later in pickle.dumps(view) for later in (b"too late", b"edited", b"no time"))
    assert pickle.loads(pickle.dumps(view)).search("strike") == view.search("strike")


def test_results_share_the_questions_mask_and_placeholders_can_be_searched_for():
    view = first_view(context_items=0)
    assert view.search("[company_a]") == ["[8 days ago]: [company_a] slips to 50 as strikes go on"]
    assert view.search("ends") == view.search("company_b")
    assert view.searches[-1]["results"] == ["[10 days ago]: Strike ends at [company_b]"]


def test_default_context_is_about_the_questions_own_company(shared):
    folder = shared / "llm"
    names = ["Apple", "Tesla", "Amazon", "Boeing", "Netflix", "Pfizer", "Walmart"]
    bank = [
        {**BANK[0], "question": name, "text": f"Will {name} close higher in 21 trading sessions?"}
        | {"asked_at": "2020-07-19", "resolved_at": "2020-08-19"}
        for name in names
    ]
    news, listed = folder / "headlines/reuters_headlines.csv", folder / "companies/constituents.csv"
    data, questions = loaded(study(news=news, data=bank, entities=listed))
    assert all("[company_a]" in data.view(each).packet()["context"] for each in questions)


def test_without_companies_default_context_shares_the_questions_words():
    days = [date(2023, 1, 1) + timedelta(n) for n in range(50)]
    news = pl.DataFrame({"date": days, "text": ["Boeing wins an order", *["Rain"] * 49]})
    view = first_view(news=news, entities=[], mask=False, context_items=2)
    assert view.context[1:] == ["2023-01-01: Boeing wins an order", "2023-02-19: Rain"]


def test_a_chat_model_searches_within_its_steps_and_all_of_it_is_kept(tmp_path):
    def script(call):
        if call.body.get("tool_choice") == "none":
            return Reply('{"probability": 0.3}', message={"reasoning": "So, unlikely."})
        reply = searching("rain") if call.found else searching("slips", "snow")
        reply.message["reasoning_content"] = "Let me look."
        return reply

    with chat_server(script) as server:
        searcher = study(agent(server, cutoff="2020-01-01"), context_items=0)
        result = foreseal.run(searcher)
    (row,) = result.rows.to_dicts()
    last = server.calls[-1]
    assert ["response_format" in call.body for call in server.calls] == [False, False, True]
    assert last.body["messages"][1]["reasoning_content"] == "Let me look."
    assert last.found[1:] == ["Nothing was found.", "[5 days ago]: Rain in Spain"]
    assert [each["query"] for each in json.loads(row["searches"])] == ["slips", "snow", "rain"]
    assert (row["p"], row["usage_calls"], row["prompt"]) == (0.3, 3, last.prompt)
    assert row["reasoning"] == "Let me look.\n\nLet me look.\n\nSo, unlikely."
    assert not result.protocol.profile("m").searches
    assert result.findings.forecasters["m"].verdict == "undecided"
    assert foreseal.verify(foreseal.export(searcher, tmp_path))


@pytest.mark.parametrize(
    "call",
    [
        searching("rain", name="browse").message["tool_calls"][0],
        {"id": "c", "function": {"name": "search", "arguments": '{"query": '}},
        {"id": "c", "function": {"name": "search", "arguments": "[]"}},
        {"id": "c"},
    ],
)
def test_a_wrong_call_of_a_tool_is_corrected(call):
    with chat_server(in_turn(Reply(message={"tool_calls": [call]}), "0.4")) as server:
        assert foreseal.run(study(agent(server))).rows["p"].to_list() == [0.4]
    assert server.calls[1].found[0].startswith("The only tool is search")
    (echoed,) = server.calls[1].body["messages"][1]["tool_calls"]
    assert isinstance(json.loads(echoed["function"]["arguments"]), dict)


def test_a_model_with_nothing_to_search_is_refused_before_any_call():
    with chat_server(in_turn("0.4")) as server, pytest.raises(foreseal.InputError, match="context"):
        foreseal.run(study(agent(server), news=[]))
    assert not server.calls


def test_an_answer_is_bought_again_only_if_its_searches_find_something_else(tmp_path, caplog):
    def run(*row):
        added = pl.DataFrame([row], NEWS.schema, orient="row") if row else NEWS.clear()
        news = pl.concat([NEWS, added])
        result = foreseal.run(study(agent(server), news, context_items=0, ledger=tmp_path / "l"))
        return len(server.calls), result.protocol.study["version"]

    with chat_server(lambda call: "0.4" if call.found else searching("rain")) as server:
        assert run() == run("2024-02-01", None, "Rain") == run("2024-01-01", None, "Sun") == (2, 1)
        with caplog.at_level(logging.WARNING, "foreseal"):
            assert run("2024-01-01", None, "More rain") == (4, 2)
    assert "`m` will be asked 1 of its questions again" in caplog.text


def generated_archive(documents, questions=24):
    rng, start = random.Random(5), date(2020, 1, 1)
    words = [f"w{n}" for n in range(3000)]
    weights = [1 / rank for rank in range(1, 3001)]
    drawn = rng.choices(words, weights, k=6 * documents)
    news = {
        "date": [start + timedelta(n * 1000 // documents) for n in range(documents)],
        "text": [" ".join(drawn[n : n + 6]) for n in range(0, len(drawn), 6)],
    }
    days = [start + timedelta(20 + n * 30) for n in range(questions)]
    bank = {
        "question": list(map(str, days)),
        "text": [" ".join(rng.sample(words[20:200], 6)) for _ in days],
        "asked_at": days,
        "resolved_at": [day + timedelta(9) for day in days],
        "outcome": [rng.random() < 0.5 for _ in days],
    }
    return {"data": bank, "news": pl.DataFrame(news), "entities": [], "context_items": 0}


def reads_the_news(question, view):
    return len("".join(view.search(view.text))) % 100 / 100


class SeenAll(QuestionsKind):
    """Its results are from before the seal, but are ranked by an index of all the documents."""

    class Whole(Index):
        def best(self, query, first, limit, among=None):
            return [place for place in super().best(query, self._size, 10**9) if place < first][
                :limit
            ]

    def _hold(self, items, documents):
        super()._hold(items, documents)
        self.documents.index.__class__ = self.Whole

    def __setstate__(self, state):
        vars(self).update(state)
        self._hold(list(self.items.values()), self.documents.all)


def test_the_leak_test_passes_an_agent_on_100_000_documents_and_fails_an_index_of_them_all():
    archive = generated_archive(100_000)
    chat = {"model": "chat", "url": "http://localhost/v1", "id": "uncalled", "search_steps": 1}
    assert all(foreseal.leak_test(study(chat, **archive), seals=1))
    (leaky,) = foreseal.leak_test(study(chat, **archive, kind=SeenAll), seals=1)
    assert "moved" in leaky.reason


def test_the_leak_test_tells_the_same_of_a_function_that_searches():
    archive = generated_archive(2000)
    assert all(foreseal.leak_test(study(reads_the_news, **archive)))
    (leaky,) = foreseal.leak_test(study(reads_the_news, **archive, kind=SeenAll))
    assert "moved" in leaky.reason


def test_a_function_with_its_own_copy_of_the_context_fails_the_leak_test():
    (result,) = foreseal.leak_test(study(lambda question, view: len(NEWS) / 100))
    assert "holds" in result.reason


def shown(**row):
    view = first_view(news=pl.DataFrame([{"text": "Boeing strike", **row}]), mask=False)
    return view.search("strike")


@pytest.mark.parametrize("period", ["2024-01", "January 2024", "2024Q1", "2024", "2024-W02"])
def test_a_document_dated_by_its_period_waits_for_the_end_of_it(period):
    assert not shown(date=period)
    assert not shown(date="2023-12-01", updated_at=period)
    assert shown(date="2023-12") == ["2023-12-31: Boeing strike"]


@pytest.mark.parametrize(
    "header",
    [
        *("last_updated_at", "last_modified_at", "updated_date", "Updated On", "update_time"),
        *("lastmod", "last_edited", "metadata.updated_at", "dateModified", "revised"),
        *("published_date", "publication_date", "released", "pubDate", "first_published"),
        *("modified_gmt", "updated_ts", "update_dt", "article:modified_time", "Updated (ET)"),
        *("filing_date", "realtime_start", "event_reported", "end_date", "Stand"),
    ],
)
def test_a_later_time_withholds_a_document_under_any_usual_header(header):
    assert not shown(date="2024-01-01", **{header: "2024-04-02"})
    assert shown(date="2024-01-01", **{header: "2024-01-02"})


@pytest.mark.parametrize(
    "row",
    [
        {"first_published": "2024-01-01", "last_published": "2024-04-02"},
        {"firstPublicationDate": "2024-01-01", "lastPublicationDate": "2024-04-02"},
        {"released": "2024-01-01", "date": "2024-04-02"},
        {"available_at": "2024-01-01", "modified_gmt": "2024-04-02"},
        {"date": "2024-01-01", "updated_ts": "1714700000"},
        {"date": "2024-01-01", "edited": "1714700000.0"},
    ],
)
def test_a_row_with_two_times_waits_for_the_later(row, caplog):
    assert not shown(**row)
    assert f"{[*row][1]!r} is the later time in 1 row" in caplog.text


@pytest.mark.parametrize(
    "more",
    [
        *(
            {name: "2024-04-02"}
            for name in ("event_date", "scheduledFor", "next_release", "expiry")
        ),
        *({name: "2024-04-02"} for name in ("start_date", "realtime_end", "scraped_at")),
        {"available_at": "2024-01-01", "filing_date": "2024-04-02"},
        {"quarter": "2024Q1", "volume": "1714700000", "note": "Talks resume in May 2024"},
    ],
)
def test_a_plan_a_period_or_a_figure_holds_no_row_back(more):
    assert shown(date="2024-01-01", **more)[0].startswith("2024-01-01: Boeing strike")


def test_a_later_time_that_cannot_be_read_is_refused():
    with pytest.raises(foreseal.InputError, match="zone"):
        shown(date="2024-01-01", modified_local="2024-04-02 10:00 IST")


def test_figures_under_such_a_header_are_no_times():
    found = shown(date="2024-01-01", revised="45900", publisher="Daily 2030")
    assert found == ["2024-01-01: Boeing strike; revised: 45900; publisher: Daily 2030"]


@pytest.mark.parametrize("resolved", ["2024-03-11", "2024-03"])
def test_an_outcome_is_not_known_within_the_day_or_month_that_dates_it(resolved):
    times = ["2024-03-11 09:00", "2024-03-11 15:00", "2024-04-01 09:00"]
    bank = [
        {**BANK[0], "question": at, "asked_at": at, "resolved_at": max(resolved, at[:7])}
        for at in times
    ]
    data, asked = loaded(study(data=bank))
    assert [data.view(question).counts for question in asked] == [(0, 0), (0, 0), (0, 2)]


@pytest.mark.parametrize("header", ["Updated (ET)", "Published ET", "available_at_EST"])
def test_a_zone_in_a_header_keeps_back_what_came_after_the_seal_there(header):
    assert not shown(date="2024-01-01", **{header: "2024-01-10 10:00"})
    assert shown(date="2024-01-01", **{header: "2024-01-10 06:00"})
