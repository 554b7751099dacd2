"""What a study of language models asks, pays and pays again."""

import json

import polars as pl
import pytest

import foreseal
from tests.forecasters.chat_server import Reply, chat_server, fault, in_turn
from tests.kinds.questions.studies import HEADER, chat_table, generated_bank, write_study

PRICE = "price = { input = 2000, output = 10000 }\n"


def study_of(folder, server, more="", count=10, keys=""):
    table = chat_table(server, more=f"cutoff = 2019-01-01\n{more}")
    return write_study(folder, generated_bank(count)[0], keys, table)


@pytest.mark.parametrize(("more", "expected"), [("", 0.4), ('combine = "median"', 0.25)])
def test_samples_are_one_forecaster_and_one_trial(tmp_path, more, expected):
    with chat_server(in_turn("0.1", "0.2", "no idea", "0.3", "1")) as server:
        result = foreseal.run(study_of(tmp_path, server, f"samples = 5\nseed = 7\n{more}", 1))
    assert [call.body["seed"] for call in server.calls] == [7, 8, 9, 10, 11]
    assert not any("temperature" in call.body for call in server.calls)
    assert result.rows["p", "usage_calls"].rows() == [(pytest.approx(expected), 5)]
    assert result.protocol.trials == 1


def test_masked_against_named_is_one_study_with_a_paired_result(tmp_path):
    with chat_server(lambda call: "0.9" if "Today is" in call.prompt else "0.6") as server:
        table = chat_table(server, more="cutoff = 2019-01-01")
        named = table.replace("[forecasters.m]", "[forecasters.named]\nmask = false")
        bank, truth = generated_bank(30)
        result = foreseal.run(write_study(tmp_path, bank, 'baseline = "named"', table + named))
    gaps = [(0.6 - outcome) ** 2 - (0.9 - outcome) ** 2 for _, outcome in truth.values()]
    versus = result.to_dict()["forecasters"]["m"]["versus"]
    assert (versus["n"], versus["difference"]) == (30, pytest.approx(sum(gaps) / 30))
    assert [result.protocol.profile(name).masked for name in ("m", "named")] == [True, False]


def test_a_masked_question_says_how_far_off_its_year_is(tmp_path):
    rows = [f"q{year},Will it land before {year}?,2025-10-26,," for year in (2028, 2075)]
    with chat_server(in_turn("0.5")) as server:
        study = write_study(tmp_path, "\n".join([HEADER, *rows]), "", chat_table(server))
    near, far = (call.prompt for call in foreseal.dry_run(study))
    assert "before [in 3 years]?" in near
    assert "before [in 50 years]?" in far
    assert "[next month] starts [in 6 days], and [next year] [in 67 days]." in near


@pytest.mark.parametrize(("usage", "each"), [({}, None), ({"cost": 0.25}, 0.25)])
def test_the_servers_cost_comes_before_the_studys_prices(tmp_path, usage, each):
    with chat_server(in_turn(Reply("0.6", usage=usage))) as server:
        rows = foreseal.run(study_of(tmp_path, server, PRICE)).rows
    given = len(server.calls[0].prompt.split())
    assert rows["usage_input_tokens", "usage_output_tokens"].rows() == [(given, 5)] * 10
    assert rows["usage_cost"].to_list() == pytest.approx([each or given * 0.002 + 0.05] * 10)


def test_a_dry_run_estimates_from_the_prompts_and_then_from_the_answers(tmp_path, cli):
    with chat_server(in_turn("0.6")) as server:
        study = study_of(tmp_path, server, f"{PRICE}samples = 2")
        first = json.loads(cli("run", study, "--dry-run", "--json").out)
        assert "m: about 20 calls" in cli("run", study, "--dry-run").out
        assert not server.calls
        foreseal.run(study, max_calls=10)
        later = foreseal.dry_run(study).usage["m"]
        spent = foreseal.run(study).rows["usage_cost"]
    assert (first["calls"], later["calls"]) == (20, 10)
    assert spent.sum() / 3 < first["usage"]["m"]["cost"] < spent.sum() * 3
    assert later["cost"] == pytest.approx(spent[5:].sum())


def test_a_cost_limit_stops_a_run_which_then_goes_on(tmp_path, cli):
    with chat_server(in_turn(Reply("0.6", usage={"cost": 0.25}))) as server:
        study = study_of(tmp_path, server, "concurrency = 1")
        stopped = json.loads(cli("run", study, "--max-cost", 0.7, "--json").out)
        assert (len(server.calls), stopped["questions"]["open"]) == (3, 7)
        with pytest.raises(foreseal.InputError, match="max_cost"):
            foreseal.run(study_of(tmp_path, server, "concurrency = 1\nmax_cost = 0.5"))
        assert len(server.calls) == 5
        assert foreseal.run(study_of(tmp_path, server)).rows["missing"].sum() == 0
    assert len(server.calls) == 10


@pytest.mark.parametrize(("more", "limit"), [("", 5), ("max_cost = 5", None)])
def test_a_cost_limit_with_no_cost_stops_at_the_first_answer(tmp_path, more, limit):
    with chat_server(in_turn("0.6")) as server, pytest.raises(foreseal.InputError, match="`price`"):
        foreseal.run(study_of(tmp_path, server, f"concurrency = 1\n{more}"), max_cost=limit)
    assert len(server.calls) == 1


def test_an_edit_that_leaves_a_prompt_as_it_was_buys_nothing(tmp_path):
    with chat_server(in_turn("0.6")) as server:
        foreseal.run(study_of(tmp_path, server))
        (tmp_path / "news.csv").write_text("date,question,text\n2020-01-01,q3,Bids are in")
        study = study_of(tmp_path, server, keys='context = "news.csv"')
        assert [call.question for call in foreseal.dry_run(study)] == ["q3"]
        assert foreseal.run(study).rows.filter(forecaster="m")["missing"].sum() == 0
    assert len(server.calls) == 11


def test_usage_sums_each_forecasters_answers(tmp_path):
    with chat_server(in_turn("0.6")) as server:
        result = foreseal.run(study_of(tmp_path, server, f"{PRICE}samples = 2"))
    given = sum(len(call.prompt.split()) for call in server.calls)
    expected = {"calls": 20, "input_tokens": given, "output_tokens": 100, "cost": given / 500 + 1}
    assert result.to_dict()["forecasters"]["m"]["usage"] == pytest.approx(expected)
    assert result.tables["usage"]["calls"].to_list() == [20]


def test_a_cost_that_nobody_states_is_unknown_and_not_zero(tmp_path):
    with chat_server(lambda call: Reply("0.6", usage={"cost": 1} if call.number else {})) as server:
        usage = foreseal.run(study_of(tmp_path, server)).to_dict()["forecasters"]["m"]["usage"]
    assert (usage["calls"], usage["cost"]) == (10, None)


def test_a_forecaster_with_no_usable_answer_is_not_compared(tmp_path):
    with chat_server(in_turn("I cannot say.")) as server:
        found = foreseal.run(study_of(tmp_path, server)).to_dict()
    own = found["forecasters"]["m"]
    assert (own["missing"], own["reasons"]) == (10, ["no_usable_answer"])
    assert own["versus"] is own["rank"] is own["skill"] is None
    assert "m" not in found["confidence_set"]


def test_named_is_paired_with_masked_on_what_it_may_remember_too(tmp_path):
    with chat_server(lambda call: "0.9" if "Today is" in call.prompt else "0.6") as server:
        table = chat_table(server, more="cutoff = 2021-01-15")
        named = table.replace("[forecasters.m]", "[forecasters.named]\nmask = false")
        bank, truth = generated_bank(30)
        result = foreseal.run(write_study(tmp_path, bank, "", table + named))
    gaps = [(0.9 - outcome) ** 2 - (0.6 - outcome) ** 2 for _, outcome in truth.values()]
    twin = result.to_dict()["forecasters"]["named"]["versus_masked"]
    found = [twin[part]["difference"] for part in ("remembered", "clean")]
    assert (twin["masked"], found) == (
        "m",
        pytest.approx([sum(gaps[:15]) / 15, sum(gaps[15:]) / 15]),
    )
    assert "Named against masked" in repr(result)


def test_a_function_is_paired_with_its_masked_twin():
    def reads(question, view):
        return 0.9 if view.context else 0.6

    twins = {"masked": reads, "named": {"function": reads, "mask": False}, "other": lambda q, v: 1}
    bank = pl.read_csv(generated_bank(12)[0].encode())
    found = foreseal.run(foreseal.Study(kind="questions", data=bank, forecasters=twins)).to_dict()
    paired = {name: each["versus_masked"] for name, each in found["forecasters"].items()}
    assert [name for name, twin in paired.items() if twin] == ["named"]
    assert (paired["named"]["masked"], paired["named"]["clean"]["n"]) == ("masked", 12)


def test_a_failed_sample_loses_none_that_were_paid_for(tmp_path):
    with chat_server(in_turn("0.2", "0.4", fault(503), "0.6")) as server:
        study = study_of(tmp_path, server, "samples = 4\nretries = 0", 1)
        foreseal.run(study)
        assert foreseal.run(study).rows["p", "usage_calls"].rows() == [(pytest.approx(0.4), 3)]
    assert len(server.calls) == 4


def test_calls_before_a_fault_count_towards_the_cost_limit(tmp_path):
    def script(call):
        if call.number % 2 and call.number > 1:
            return fault(503)
        return Reply("no idea" if call.number else "0.5", usage={"cost": 1})

    with chat_server(script) as server:
        more = "samples = 2\nretries = 0\nconcurrency = 1"
        foreseal.run(study_of(tmp_path, server, more, 30), max_cost=5)
    assert len(server.calls) == 2 + 3 * 2


@pytest.mark.parametrize("limit", ["max_calls = 22", "max_cost = 2"])
def test_a_model_s_own_budget_loses_no_sample(tmp_path, limit):
    with chat_server(in_turn(Reply("0.6", usage={"cost": 0.1}, delay=0.02))) as server:
        with pytest.raises(foreseal.InputError, match="budget"):
            foreseal.run(study_of(tmp_path, server, f"samples = 5\n{limit}", 20))
        assert len(server.calls) == 20 if "calls" in limit else 20 <= len(server.calls) < 100
        foreseal.run(study_of(tmp_path, server, "samples = 5", 20))
        with pytest.raises(foreseal.InputError, match="may take 5 calls"):
            foreseal.run(study_of(tmp_path, server, "samples = 5\nmax_calls = 4"))
    assert len(server.calls) == 100


def searcher(folder, server, more, count=30):
    """Its answers may take ten calls, and the server's script decides how many they do."""
    (folder / "news.csv").write_text("date,text\n2020-01-01,Lots sell")
    return study_of(folder, server, f"search_steps = 9\n{more}", count, 'context = "news.csv"')


def test_a_model_s_budget_takes_back_the_calls_that_an_answer_did_not_use(tmp_path):
    with chat_server(in_turn("0.6")) as server:
        with pytest.raises(foreseal.InputError, match="budget"):
            foreseal.run(searcher(tmp_path, server, "max_calls = 30"))
        assert len(server.calls) == 21
        foreseal.run(searcher(tmp_path, server, "max_calls = 30"))
    assert len(server.calls) == 30


def test_retries_make_no_answer_be_bought_twice(tmp_path):
    with chat_server(lambda call: fault(503) if call.number in (3, 9) else "0.6") as server:
        with pytest.raises(foreseal.InputError, match="budget"):
            foreseal.run(study_of(tmp_path, server, "samples = 2\nmax_calls = 10"))
        assert len(server.calls) <= 10 + 2
        foreseal.run(study_of(tmp_path, server, "samples = 2"))
    assert len(server.calls) == 20 + 2


def test_a_run_s_limit_counts_calls(tmp_path):
    with chat_server(in_turn("0.6")) as server:
        foreseal.run(study_of(tmp_path, server, "samples = 5"), max_calls=12)
        assert len(server.calls) == 10
        foreseal.run(searcher(tmp_path, server, ""), max_calls=30)
        assert len(server.calls) == 10 + 21
        with pytest.raises(foreseal.InputError, match="may take 10 calls"):
            foreseal.run(searcher(tmp_path, server, ""), max_calls=9)


def test_samples_from_another_model_are_left_out_and_counted(tmp_path, caplog):
    with chat_server(in_turn("0.2", "0.4", Reply("0.9", model="other"))) as server:
        rows = foreseal.run(study_of(tmp_path, server, "samples = 3", 1)).rows
    assert rows["p"].to_list() == [pytest.approx(0.3)]
    assert "1 answer from fewer than its 3 samples" in caplog.text
