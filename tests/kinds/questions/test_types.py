"""Every type of question, for every kind of forecaster, and columns as forecasters."""

import json
from datetime import date

import polars as pl
import pytest

import foreseal
from foreseal.core.types.base import UnusableError
from foreseal.text.replies import read_answer
from tests.forecasters.chat_server import chat_server, searching
from tests.kinds.questions.studies import HEADER, chat_table, generated_bank, write_study
from tests.kinds.questions.test_data import loaded

BANK = f"""{HEADER},type,options,crowd
b,Will Boeing close above $220?,2024-01-01,2024-01-05,yes,binary,,70%
c,Which firm wins?,2024-01-02,2024-01-05,ford ,Multiple choice,Boeing|Ford|Neither,0.2|0.5|0.3
n,What will Boeing close at from $200?,2024-01-03,2024-01-05,0,numeric,,4
again,Which firm wins next?,2024-02-01,2024-02-05,void,multiple_choice,Boeing|Ford|Neither,
"""
FILES = {"e": "name\nBoeing\nFord", "news": "date,text\n2023-12-01,Ford leads"}
KEYS = 'entities = "e.csv"\ncontext = "news.csv"\ncontext_items = 0\n'


def scored(result, name):
    rows = result.rows.filter(forecaster=name, status="scored")
    return dict(rows["question", "values"].iter_rows())


def test_a_chat_model_with_a_tool_answers_all_three_types(tmp_path, cli):
    def script(call):
        if not call.found:
            return searching("leads")
        keys = call.body["response_format"]["json_schema"]["schema"]["required"]
        numbers = {"probability": 0.9, "[company_a]": 0.1, "[company_b]": 0.6, "Neither": 0.3}
        return json.dumps({key: numbers.get(key, 210) for key in reversed(keys)})

    with chat_server(script) as server:
        table = chat_table(server, more="search_steps = 1\ncutoff = 2020-01-01")
        study = write_study(tmp_path, BANK, KEYS, table, **FILES)
        assert cli("run", study, "--report", tmp_path / "page.html").status == 0
    result = foreseal.report(study)
    assert scored(result, "m") == {"b": [0.9], "c": pytest.approx([0.1, 0.6, 0.3]), "n": [210]}
    assert not any(name in json.dumps(c.body) for c in server.calls for name in ("Boeing", "Ford"))
    # An amount is answered in the outcome's own units.
    assert "close at from $200?" in result.rows.filter(question="n")["prompt"].item()
    export = foreseal.export(study, tmp_path / "out")
    assert foreseal.verify(export)
    assert foreseal.evaluate(export / "record.csv").to_dict() == result.to_dict()
    assert all(foreseal.leak_test(study))


def test_a_function_and_the_baselines_answer_in_each_questions_type(tmp_path):
    def mine(question, view):
        if view.options:
            return dict(zip(question.type.labels, (0.5, 0.25, 0.25), strict=True))
        return 0.7 if question.type.labels else {0.1: -1, 0.9: 3}

    study = write_study(tmp_path, BANK, "quantiles = [0.9, 0.1]")
    result = foreseal.run(foreseal.Study(study, forecasters={"mine": mine, "rate": "base-rate"}))
    assert scored(result, "mine") == {"b": [0.7], "c": [0.5, 0.25, 0.25], "n": [-1, 3]}
    learnt = result.rows.filter(forecaster="rate", question="again")["values"].item()
    assert learnt.to_list() == [0.25, 0.5, 0.25]


def test_a_bank_of_numbers_takes_a_numeric_score():
    bank = pl.read_csv(BANK.encode()).filter(type="numeric")
    study = foreseal.Study(
        kind="questions", data=bank, forecasters={"c": {"column": "crowd"}}, score="mse"
    )
    assert foreseal.run(study).rows["mse"].to_list() == [16]


def test_any_column_is_a_baseline_and_is_shown_only_if_known_names_it(tmp_path):
    study = write_study(tmp_path, BANK, 'baseline = "crowd"')
    result = foreseal.run(study)
    assert scored(result, "crowd") == {"b": [0.7], "c": [0.2, 0.5, 0.3], "n": [4]}
    assert result.record.left_out["crowd: the column is empty"] == 1
    assert foreseal.verify(study)
    for known, is_shown in (([], False), (["crowd"], True)):
        data, (first, *_) = loaded(foreseal.Study(study, known=known))
        assert ("crowd" in repr([first, data.view(first).packet()])) == is_shown


def test_a_known_time_or_code_is_no_amount():
    row = {"question": "a", "text": "Rain?", "asked_at": "2024-01-01", "outcome": None}
    row |= {"resolved_at": "2024-01-09", "closes": date(2024, 1, 5), "zip": "02134", "mm": "0.5"}
    known = ["closes", "zip", "mm"]
    study = foreseal.Study(kind="questions", data=[row], known=known, forecasters={"u": "uniform"})
    assert loaded(study)[1][0].fields == {"closes": "2024-01-05", "zip": "02134", "mm": 0.5}


def test_odds_stay_in_the_record_and_out_of_the_prompt(tmp_path):
    study = write_study(tmp_path, f"{HEADER},odds_yes\na,Rain?,2024-01-01,2024-01-02,1,2.5")
    for known, context in (([], []), (["odds_yes"], ["odds_yes: 2.5"])):
        data, (first,) = loaded(foreseal.Study(study, known=known))
        assert (first.fields, data.view(first).context) == ({"odds_yes": 2.5}, context)


@pytest.mark.parametrize(
    ("old", "new", "keys", "message"),
    [
        ("numeric", "date", "", "row 4, column 'type': 'date' is no type"),
        ("Boeing|Ford|Neither,0.2", "Ford|Ford,0.2", "", "row 3, column 'options'.*different"),
        ("ford ,", "Tesla,", "", "row 3, column 'outcome'.*Use Boeing, Ford, Neither"),
        (",0,numeric", ",yes,numeric", "", "row 4, column 'outcome'.*a number"),
        ("again,", "b,", "", "row 5.*two types"),
        ("70%", "70", 'baseline = "crowd"', "row 2, column 'crowd'.*outside 0 to 1"),
        ("0.2|0.5|0.3", "0.2|0.8", 'baseline = "crowd"', "row 3, column 'crowd'.*one number for"),
        ("", "", 'baseline = "outcome"', "'outcome' is not known when asked"),
        ("", "", 'baseline = "crwd"', "no forecaster `crwd`"),
        ("", "", '[forecasters.c]\ncolumn = "crwd"', "no column `crwd`"),
        ("", "", "quantiles = [10, 90]", "between 0 and 1"),
    ],
)
def test_a_fault_is_refused_by_its_cell(tmp_path, old, new, keys, message):
    with pytest.raises(foreseal.InputError, match=message):
        foreseal.run(write_study(tmp_path, BANK.replace(old, new), keys))


def test_a_type_column_about_something_else_is_an_ordinary_one(tmp_path):
    study = write_study(tmp_path, f"{HEADER},type\na,Rain?,2024-01-01,2024-01-02,1,weather")
    assert foreseal.run(study).rows["p", "type"].rows() == [(0.5, "weather")]


def test_an_option_is_not_read_from_inside_another():
    target = foreseal.Categorical(("Red", "Dark red", "<5%", "Año (2)"), ordered=False)
    shares = dict(zip(target.labels, (0.1, 0.2, 0.3, 0.4), strict=True))
    for reply in (json.dumps(shares), "\n".join(f"{k}: {v:.0%}" for k, v in shares.items())):
        assert read_answer(reply, target) == pytest.approx(tuple(shares.values()))
    with pytest.raises(UnusableError, match="no number for red"):
        read_answer('{"Dark red": 0.3, "<5%": 0.3, "Año (2)": 0.4}', target)


def test_a_function_may_answer_by_the_options_as_masked():
    bank = pl.DataFrame({"question": ["q"], "text": "When?", "options": "in 2024|in 2026|later"})
    bank = bank.with_columns(type=pl.lit("multiple_choice"), outcome=pl.lit("later"))
    bank = bank.with_columns(asked_at=pl.lit("2024-01-01"), resolved_at=pl.lit("2024-02-01"))

    def answer(question, view):
        assert "in 2024" not in view.options
        return dict(reversed([*zip(view.options, (0.1, 0.2, 0.7), strict=True)]))

    rows = foreseal.run(foreseal.Study(kind="questions", data=bank, forecasters={"f": answer})).rows
    assert rows.filter(forecaster="f")["brier"].to_list() == [pytest.approx(0.01 + 0.04 + 0.09)]


def test_a_banks_column_may_have_the_name_of_one_of_the_records():
    bank = pl.read_csv(generated_bank(30)[0].encode())
    bank = bank.with_columns(series=pl.Series(["GDP", "CPI", "M2"] * 10), p=0.123)
    study = foreseal.Study(
        kind="questions", data=bank, forecasters={"u": "uniform"}, cluster="series"
    )
    result = foreseal.run(study)
    assert set(result.rows["input_series"]) == {"GDP", "CPI", "M2"}
    assert set(result.rows["input_p"]) == {"0.123"}
    assert result.to_dict()["forecasters"]["u"]["versus"]["units"] == 3
