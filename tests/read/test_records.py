import math
from datetime import UTC, datetime

import pytest

from foreseal.errors import InputError
from foreseal.read.records import read_record


@pytest.fixture
def read(saved):
    """Read a record written on one line, with a space after each row."""
    return lambda rows, **options: read_record(saved(rows.replace(" ", "\n")), **options)


def values(record, *columns):
    frame = record.frame.select(columns)
    return frame.rows() if len(columns) > 1 else frame.to_series().to_list()


def test_with_no_id_name_or_time_the_defaults_apply(read):
    record = read("guess,outcome .7,1 .2,0", columns={"p": "guess"})
    assert values(record, "question", "forecaster") == [("1", "guess"), ("2", "guess")]
    assert not record.timed


def test_one_forecaster_for_each_column(read):
    record = read("a,b,outcome .7,,1 .2,.4,0", columns={"p": ["a", "b"]})
    assert values(record, "event", "forecaster", "p", "missing") == [
        (0, "a", 0.7, False),
        (1, "a", 0.2, False),
        (0, "b", None, True),
        (1, "b", 0.4, False),
    ]


@pytest.mark.parametrize("headers", ["p_gpt,p_claude", "gpt_prob,claude_prob"])
def test_forecasters_in_columns_are_recognised(read, headers):
    assert read(f"{headers},outcome .7,.3,1 .2,.4,0").forecasters == headers.split(",")


def test_labels_keep_their_order_and_match_by_name(read):
    record = read("p_1,p_X,p_2,outcome .25,.5,.25,x .5,.25,.25,2.0")
    assert record.type.labels == ("1", "X", "2")
    assert values(record, "outcome") == [1, 2]
    assert read("p_low,p_mid,p_high,outcome .2,.5,.3,HIGH").type.labels == ("low", "mid", "high")


def test_labels_may_differ_only_in_a_sign(read):
    assert values(read("p_-1,p_0,p_+1,outcome .2,.3,.5,-1 .2,.3,.5,1"), "outcome") == [0, 2]


def test_a_draw_lies_between_the_wins_whatever_the_column_order(read):
    record = read("p_away,p_home,p_draw,outcome .2,.5,.3,H")
    assert record.type.labels == ("home", "draw", "away")
    assert values(record, "p_home", "outcome") == [(0.5, 0)]


def test_push_may_be_a_label(read):
    record = read("p_down,p_push,p_up,outcome .2,.5,.3,push .2,.5,.3,void")
    assert values(record, "status", "outcome") == [("scored", 1), ("void", None)]


@pytest.mark.parametrize(
    "rows",
    [
        "p_up,p_down,outcome .75,.25,up",
        "p_yes,p_no,outcome .75,.25,1",
        "p_down,outcome .25,up",
        "answer,confidence,outcome no,.25,yes",
        "answer,confidence,outcome Sí,75%,yes",
        "p,outcome_yes,outcome_no .75,1,0",
        "p_A,p_B,outcome_A,outcome_B .25,.75,0,1",
        "p,p_H,p_D,p_A,value,outcome .75,,,,,1",
    ],
)
def test_every_two_outcome_form_becomes_one_probability(read, rows):
    assert values(read(rows), "p", "outcome") == [(0.75, 1)]


def test_sets_of_labelled_columns_are_forecasters(read):
    columns = {f"p_{label}": [f"dc_{label}", f"elo_{label}"] for label in "HDA"}
    record = read("dc_H,dc_D,dc_A,elo_H,elo_D,elo_A,FTR .5,.3,.2,.4,.3,.3,A", columns=columns)
    assert values(record, "forecaster", "p_H", "outcome") == [("dc", 0.5, 2), ("elo", 0.4, 2)]


def test_outcomes_that_are_not_scored(read):
    record = read("p,outcome .5,push .5,0.5 .5,VOID .5,annulled .5, .5,0.37")
    assert values(record, "status") == ["push", "push", "void", "void", "open", "open"]


def test_an_unresolved_row_that_holds_a_price_is_open(read):
    record = read("p,outcome,resolved .5,1,false .5,0.5,false .5,0.93,false .5,1,true")
    assert values(record, "status") == ["open", "open", "open", "scored"]


def test_invalid_forecasts_are_missing(read):
    record = read("p,outcome .5,1 1.7,1 -.1,1 NaN,1 refused,1 ,1 0,1 1e-20,1")
    assert values(record, "p") == [0.5, None, None, None, None, None, 0, 1e-20]
    assert values(read("answer,confidence,outcome yes,.9,1 maybe,.9,1"), "p") == [0.9, None]


def test_percent_needs_a_header_a_sign_or_the_option(read):
    with pytest.raises(InputError, match=r"row 2, column 'p': '70'.*--percent"):
        read("p,outcome 70,1 1,0 45,1")
    assert values(read("p,outcome 70,1 1,0", percent=True), "p") == [0.7, 0.01]
    assert values(read("p,outcome 70,1 1,0", percent=False), "p") == [None, 1]
    assert values(read("prob_pct,outcome 70,1 0.5%,0"), "p") == [0.7, 0.005]
    assert values(read("p,outcome 70%,1 25,0"), "p") == [0.7, 0.25]
    assert values(read("p,outcome 70%,1 .25,0"), "p") == [0.7, 0.25]


def test_rare_events_in_percent_are_not_taken_for_fractions(read):
    cells = [0.1, 0.4, 0.5, 0.9, 1] * 4 + [1.5, 2, 3, 8, 12]
    with pytest.raises(InputError, match="--percent"):
        read("p,outcome " + " ".join(f"{cell},0" for cell in cells))


def test_one_forecaster_in_percent_is_refused(read):
    rows = [
        f"q{n},{name},{p},1"
        for n in range(3)
        for name, p in zip("abc", (0.2, 0.3, 40), strict=True)
    ]
    with pytest.raises(InputError, match=r"row 4.*Others answer in fractions"):
        read("question,forecaster,p,outcome " + " ".join(rows))


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("question,p,outcome a,.5,1 b,.5,1 a,.6,1", "row 4, column 'question': duplicate.*row 2"),
        ("id,model,p,result a,x,.5,1 a,y,.6,0", r"row \d, column 'result'.*conflicting.*row \d"),
        ("p,outcome .5,1 .5,maybe", "row 3, column 'outcome': 'maybe' is an unknown outcome"),
        ("p,outcome .5,1 .5,2", "row 3, column 'outcome': '2' is an unknown outcome"),
        ("p_H,p_D,p_A,outcome .5,.3,.2,Z", "row 2, column 'outcome'.*Use H, D, A"),
        ("p_H,p_D,p_A,outcome .5,.3,.2,H .5,.3,.3,H", "row 3, column 'p_H'.*sum to 1.1"),
        ("p_H,p_D,p_A,outcome .5,.3,.2,1 .4,.3,.3,0", "row 2, column 'outcome'.*Use H, D, A"),
        ("p_yes,p_no,outcome .5,.6,1", "row 2.*sum to 1.1"),
        ("p_A,p_B,outcome_A,outcome_B .5,.5,1,1", "row 2.*Exactly one"),
        ("q_0.1,q_0.9,outcome 1,2,1 3,2,1", "row 3, column 'q_0.9': crossed quantiles"),
        ("q_0.1,q_90,outcome 1,2,1", "levels"),
        ("value,outcome 1,high", "row 2, column 'outcome'.*a number"),
        ("date,p,outcome 03/04/2024,.5,1", "row 2, column 'date'.*ambiguous.*--date-order"),
        ("date,p,outcome 2024-01-01,.5,1 ,.5,1", "row 3, column 'date'.*has no time"),
        ("question,p,outcome a,.5,1 ,.5,1", "row 3, column 'question': is empty"),
        ("p,outcome high,1 low,0", "nor is any other cell"),
        ("p_pct,outcome .5,1", "--percent or --no-percent"),
        ("p,outcome", "no rows"),
        (
            "a,b,won .2,.3,1 .4,.6,0",
            "'a', 'b', 'won'.*\n.*--column p=a --column p=b --column outcome=won",
        ),
        ("p,won .2,1 .4,0", "no outcome column.*\n.*--column outcome=won"),
    ],
)
def test_bad_input_is_refused_with_its_place(read, rows, message):
    with pytest.raises(InputError, match=message):
        read(rows)


def test_numeric_forms(read):
    point = read("value,last,outcome 101.5,100,99 inf,100,void")
    assert (point.type.name, point.type.labels) == ("point", ())
    assert values(point, "value", "last", "outcome") == [(101.5, 100, 99), (None, 100, None)]
    spread = read("Q95,Q5,outcome 3,1,0.5 ,1,2")
    assert spread.type.levels == (0.05, 0.95)
    assert values(spread, "q_0.05", "outcome", "missing") == [(1, 0.5, False), (None, 2, True)]
    assert read("forecast,actual 12.5,13").type.name == "point"


def test_prices_and_odds_are_numbers(read):
    record = read("p,outcome,Return(%),Odds_Up,odds_source .5,1,1.5,1.9,bookie")
    assert values(record, "return", "odds_yes", "input_odds_source") == [(0.015, 1.9, "bookie")]


def test_columns_named_like_the_records_own_do_not_clash(read):
    record = read("question,p,outcome,status,late,missing,event '=a,.5,1,scored,true,true,x")
    assert values(record, "question", "late", "missing", "input_late") == [
        ("=a", False, False, "true")
    ]


def test_a_compound_id_keeps_its_parts(read):
    record = read(
        "date,a,b,p,outcome 2024-01-01,x|y,z,.5,1 2024-01-01,x,y|z,.5,0",
        columns={"question": ["date", "a", "b"]},
    )
    assert values(record, "event", "b") == [(0, "z"), (1, "y|z")]
    assert record.timed


@pytest.mark.parametrize(
    ("times", "cells", "late"),
    [
        ("asked_at,resolved_at", "2024-01-02T10:00,2024-01-02", False),
        ("asked_at,resolved_at", "2024-01-02T10:00,2024-01-02T00:00", True),
        ("asked_at,resolved_at", "2024-01-03,2024-01-02", True),
        ("made_at,resolved_at", "2024-01-02T10:00,2024-01-02", False),
        ("made_at,resolved_at", "2024-01-03T00:00,2024-01-02", True),
        ("made_at,asked_at", "2024-01-02T10:00,2024-01-02", False),
        ("made_at,due_at,resolved_at", "2024-01-02T10:00,2024-01-02,2024-02-01", False),
        ("made_at,due_at,resolved_at", "2024-01-02T10:01,2024-01-02T10:00,2024-02-01", True),
        ("made_at,due_at,resolved_at", "2024-03-01,2024-04-01,2024-02-01", True),
    ],
)
def test_lateness(read, times, cells, late):
    assert values(read(f"{times},p,outcome {cells},.5,1"), "late") == [late]


def test_an_outcome_dated_by_day_is_not_known_during_that_day(read):
    record = read(
        "asked_at,resolved_at,p,outcome "
        "2024-01-01T09:00,2024-01-02,.5,1 2024-01-02T23:00,2024-01-05,.5,1"
    )
    assert (
        values(record, "asked_at")[1]
        < values(record, "resolved_at")[0]
        < datetime(2024, 1, 3, tzinfo=UTC)
    )


def test_outcomes_from_another_file(read, saved):
    key = saved("Id;Date;Won;topic\n2.0;2024-02-01;no;b\n1;2024-02-02;sim;a\n9;;yes;c\n", "key.csv")
    record = read(
        "question,id,p Rain?,1,.5 Rain?,2,.5 Snow?,3,.5", outcomes=key, columns={"outcome": "won"}
    )
    assert values(record, "question", "outcome", "topic") == [
        ("1", 1, "a"),
        ("2", 0, "b"),
        ("3", None, None),
    ]
    assert values(record, "resolved_at")[0] == datetime(2024, 2, 2, tzinfo=UTC)


@pytest.mark.parametrize(
    ("key", "message"),
    [
        ("question,outcome\na,1\na,0\n", "key.csv, row 3, column 'outcome'.*conflicts"),
        ("question,outcome\nb,0\n", "record.csv, row 3, column 'outcome'.*key.csv"),
        ("question,outcome\nz,1\n", "none of its questions"),
        ("question,outcome\na,perhaps\n", "key.csv, row 2"),
    ],
)
def test_a_bad_file_of_outcomes(read, saved, key, message):
    with pytest.raises(InputError, match=message):
        read("question,p,outcome a,.5, b,.5,1", outcomes=saved(key, "key.csv"))


def test_several_files_are_named_for_themselves(saved):
    one = saved("question,p,outcome,n\na,.5,1,x\n", "gpt-4.1.csv")
    two = saved(
        '{"question": "a", "p_no": 0.25, "p_yes": 0.75, "outcome": true, "n": 1.5}', "b.json"
    )
    record = read_record([one, two])
    assert values(record, "forecaster", "event", "p") == [("gpt-4.1", 0, 0.5), ("b", 0, 0.75)]
    with pytest.raises(InputError, match="point forecasts"):
        read_record([one, saved("value,outcome\n1,2\n")])


def test_rounded_probabilities_are_scaled_to_one(read):
    record = read("p_H,p_D,p_A,outcome .33,.33,.33,H")
    assert math.isclose(values(record, "p_H")[0], 1 / 3)


@pytest.mark.parametrize(
    ("rows", "forecasts"),
    [
        ("answer,confidence,p_market,outcome no,.75,.4,1", {"p": 0.25}),
        ("value,PE,outcome 10,15,11", {"value": 10}),
        ("value,Q1,Q2,outcome 10,15,16,11", {"value": 10}),
        ("value,p_gpt,outcome 10,.4,1", {"p": 0.4}),
        ("p,q2024,outcome .4,7,1", {"p": 0.4}),
        ("p_never,p_yes,p_or,outcome .2,.5,.3,yes", {"p_never": 0.2, "p_yes": 0.5, "p_or": 0.3}),
        ("p_value,p_H,p_D,p_A,outcome .01,.2,.5,.3,H", {"p_H": 0.2, "p_D": 0.5, "p_A": 0.3}),
        ("forecast,actual .3,.35", {"value": 0.3}),
        ("prediction,probability,outcome no,.1,0", {"p": 0.1}),
    ],
)  # fmt: skip
def test_a_bystanding_column_is_not_taken_for_the_forecast(read, rows, forecasts):
    record = read(rows)
    assert record.frame.select(record.type.columns).to_dicts() == [forecasts]


def test_numbered_columns_are_forecasters_where_outcomes_are_not_their_numbers(read):
    assert read("p1,p2,outcome .2,.3,1 .4,.5,0").forecasters == ["p1", "p2"]


def test_a_common_name_counts_only_where_the_cells_suit_it(read):
    record = read("data,model,market,outcome train,.1,.3,1 test,.8,.4,0", columns={"p": "market"})
    assert (record.forecasters, record.timed) == (["market"], False)
    record = read("asked,resolved,p,outcome 2024-01-01,2024-03-01,.5,1")
    assert values(record, "resolved_at") == [datetime(2024, 3, 1, tzinfo=UTC)]


def test_each_side_of_a_game_keeps_its_own_outcome(read):
    rows = "prob1,prob1_outcome,prob2,prob2_outcome .7,1,.3,0"
    assert values(read(rows, columns={"outcome": "prob2_outcome"}), "p", "outcome") == [(0.3, 0)]
    with pytest.raises(InputError, match="prob1, prob2 do not share one outcome"):
        read(rows, columns={"p": ["prob1", "prob2"]})


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("p,outcome .5,1 .5,0 .5,-1", "row 4, column 'outcome': '-1' is ambiguous"),
        ("answer,prob,outcome yes,.8,1 no,.9,0", "row 3.*--column confidence=prob.*p=prob"),
        ("id,model,p,answer,confidence,y 1,a,.4,,,1 1,b,,no,.9,1", "row 3.*another form"),
        ("id,model,value,q_0.1,q_0.9,y 1,a,5,,,7 1,b,,4,8,7", "row 2.*another form"),
    ],
)
def test_a_table_with_two_readings_is_refused(read, rows, message):
    with pytest.raises(InputError, match=message):
        read(rows)


def test_the_readings_of_an_answer_can_be_named(read):
    rows = "answer,prob,outcome no,.75,-1"
    assert values(read(rows, columns={"confidence": "prob"}), "p", "outcome") == [(0.25, 0)]
    assert values(read(rows, columns={"p": "prob"}), "p") == [0.75]


def test_a_german_spreadsheets_words(read):
    record = read("p;outcome 0,7;WAHR 0,2;FALSCH 0,5;ja 0,5;Nein 0,5;#NV")
    assert values(record, "outcome") == [1, 0, 1, 0, None]


def test_nested_probabilities_are_named_for_their_object(read):
    assert read('[{"p":{"H":0.5,"D":0.25,"A":0.25},"outcome":"D"}]').forecasters == ["p"]


def test_a_named_label_joins_those_that_have_their_names(read):
    record = read("p_low,x,p_high,outcome .2,.5,.3,mid", columns={"p_mid": "x"})
    assert (record.type.labels, values(record, "p_mid")) == (("low", "mid", "high"), [0.5])
    assert read("low,q_0.9,outcome 1,3,2", columns={"q_0.1": "low"}).type.levels == (0.1, 0.9)
    both = {"p_H": "a", "p_A": "b"}
    assert read("a,b,p_rain,outcome .5,.5,.4,H", columns=both).type.labels == ("H", "A")


def test_a_named_forecast_takes_the_form_of_its_outcomes(read):
    assert read("x,outcome .7,1", columns={"forecast": "x"}).type.name == "binary"
    assert read("x,outcome .7,12", columns={"forecast": "x"}).type.name == "point"


def test_values_just_above_one_are_invalid_and_not_percent(read):
    assert values(read("p,outcome 1.7,1 2,0 .7,1"), "p") == [None, None, 0.7]


def test_a_forecasts_own_number_is_not_taken_for_its_question(read, saved):
    rows, key = "id,question,p,result 2,1,.7,ok 1,2,.2,ok", saved("id,outcome\n1,1\n2,0\n", "k.csv")
    with pytest.raises(InputError, match="--column question=question or --column question=id"):
        read(rows, outcomes=key)
    record = read(rows, outcomes=key, columns={"question": "question"})
    assert values(record, "p", "outcome") == [(0.7, 1), (0.2, 0)]


def test_percent_applies_to_the_columns_and_forecasters_that_are_in_percent(read, saved):
    wide = read("a,b,outcome .2,35,0 .9,1,1", columns={"p": ["a", "b"]}, percent=True)
    assert values(wide, "p") == [0.2, 0.9, 0.35, 0.01]
    rows = "question,model,p,outcome 1,a,.2,0 2,a,.9,1 1,b,35,0 2,b,.5,1 1,c,1,0"
    assert values(read(rows, percent=True), "p") == [0.2, 0.9, 0.35, 0.005, 0.01]
    files = [saved(f"id,p,outcome\n1,{p},1", f"{name}.csv") for name, p in (("a", 0.2), ("b", 35))]
    assert values(read_record(files, percent=True), "p") == [0.2, 0.35]
    assert values(read("p,outcome .2,0 .5,0", percent=True), "p") == [0.002, 0.005]


def test_two_columns_that_could_be_the_forecast_are_both_named(read):
    rows = "p,probability,outcome .5,.2,0 .4,.9,1"
    with pytest.raises(InputError, match="--column p=p or --column p=probability"):
        read(rows)
    assert values(read(rows, columns={"p": "probability"}), "p") == [0.2, 0.9]
    assert values(read("p,probability,outcome .2,.2,0"), "p") == [0.2]


@pytest.mark.parametrize(
    ("rows", "hint"),
    [
        ("mine,brier,outcome .8,.04,1 .3,.09,0", "--column p=mine$"),
        (
            "mine,x,outcome .8,.08,1 .3,.18,0 .6,.72,0 .9,.02,1 .1,.02,0",
            "--column p=(mine|HEADER)$",
        ),
        ("mine,x,outcome .8,.02,1 .3,-.01,0 .6,.03,1", "--column p=mine$"),
        ("mine,return,outcome .8,.02,1 .3,.01,0", "--column p=mine$"),
        ("p,side,z .8,yes,yes .3,no,no", "--column outcome=HEADER$"),
        ("p,side,it_happened .8,yes,yes .3,no,no", "--column outcome=it_happened$"),
        ("a,b,y .4,.8,0 .4,.3,3", "--column value=HEADER$"),
    ],
)
def test_a_hint_never_offers_a_score_a_return_or_a_pick(read, rows, hint):
    with pytest.raises(InputError, match=f"record.csv {hint}"):
        read(rows)


def test_an_outcome_about_cancelling_voids_nothing(read):
    record = read("p,is_canceled .2,1 .4,0", columns={"outcome": "is_canceled"})
    assert values(record, "status") == ["scored", "scored"]


def test_a_prediction_may_be_the_question(read):
    rows = "Prediction,Confidence,Outcome Rain?,.8,yes Snow?,.3,no"
    with pytest.raises(InputError, match="--column question=Prediction --column p=Confidence"):
        read(rows)
    with pytest.raises(InputError, match="--column question=Prediction --column p=Confidence"):
        read(rows, columns={"question": "Prediction"})
    record = read(rows, columns={"question": "Prediction", "p": "Confidence"})
    assert values(record, "question", "p") == [("Rain?", 0.8), ("Snow?", 0.3)]


def test_a_stated_question_may_be_a_time_but_no_outcome(read):
    rows = "label,date,p,y a,2024-01-01,.8,1 b,2024-01-02,.3,0"
    record = read(rows, columns={"question": ["label", "date"]})
    assert record.timed
    assert values(record, "outcome") == [1, 0]
