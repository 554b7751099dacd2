"""Long, mixed and published layouts, on small generated files with known scores."""
# ruff: noqa: E501

import json
import subprocess
import sys
import zipfile

import numpy as np
import polars as pl
import pytest

import foreseal
from benchmarks.evaluate import PEERS
from benchmarks.many_files import hub_season
from foreseal.errors import InputError
from foreseal.read.records import read_record


@pytest.fixture
def file(tmp_path):
    def write(text, name="f.csv"):
        (path := tmp_path / name).parent.mkdir(exist_ok=True, parents=True)
        path.write_text("\n".join(line.strip() for line in text.strip().splitlines()) + "\n")
        return path

    return write


def judged(source, *args, **options):
    return foreseal.evaluate(source, *args, **options).to_dict()


def only(found):
    (own,) = (each for each in found["forecasters"].values() if each["role"] == "forecaster")
    return own


OPTIONS = {
    "wide": """question,p_cat,p_dog,p_eel,p_x,p_y,outcome
        a,0.1,0.6,0.3,,,dog
        b,,,,0.4,0.6,x""",
    "long": """question,option,p,outcome
        a,cat,0.1,dog
        b,y,0.6,X
        a,dog,0.6,dog
        a,eel,0.3,dog
        b,x,0.4,X""",
    "long, in percent, with a mark for the winner": """question,option,probability,outcome
        a,cat,10,0
        a,dog,60,1
        a,eel,30,0
        b,x,40,1
        b,y,60,0""",
    "listed": """question,type,options,values,outcome
        a,multiple_choice,cat|dog|eel,"[0.1, 0.6, 0.3]",dog
        b,multiple_choice,x|y,"[0.4, 0.6]",x""",
}


@pytest.mark.parametrize("layout", OPTIONS)
def test_options_may_vary_by_question(file, layout):
    own = only(judged(file(OPTIONS[layout])))
    assert (own["n"], own["missing"]) == (2, 0)
    assert own["scores"]["brier"] == pytest.approx((0.26 + 0.72) / 2)


def test_an_option_that_a_forecast_leaves_out_has_no_chance(file):
    text = """question,forecaster,option,p,outcome
        a,one,cat,0.5,dog
        a,one,dog,0.3,dog
        a,one,eel,0.2,dog
        a,two,eel,0.1,dog
        a,two,dog,0.9,dog"""
    assert judged(file(text), "one")["forecasters"]["two"]["scores"]["brier"] == pytest.approx(0.02)


def test_an_option_given_twice_is_refused(file):
    with pytest.raises(InputError, match=r"row 2: this forecast has 'cat' twice"):
        judged(file(OPTIONS["long"] + "\na,cat,0.2,dog"))


def test_long_quantiles_score_as_wide_ones_in_any_order():
    rng = np.random.default_rng(0)
    middle, day = rng.normal(50, 9, 24), np.tile(np.arange(6), 4)
    wide = pl.DataFrame(
        {
            "model": ["a"] * 12 + ["b"] * 12,
            "location": np.tile(np.repeat(["N", "S"], 6), 2),
            "target_end_date": [f"2024-05-{each + 10}" for each in day],
            "observed": np.tile(rng.normal(50, 9, 12), 2),
        }
    ).with_columns(**{f"q_{level}": middle + 9 * (level - 0.5) for level in (0.1, 0.5, 0.7)})
    long = wide.unpivot(
        index=wide.columns[:4], variable_name="quantile_level", value_name="predicted"
    )
    # Half of the levels differ in their last digit.
    levels = pl.col("quantile_level").str.slice(2).cast(float) + 1e-16 * (pl.col("model") == "a")
    long = long.with_columns(levels).sample(fraction=1, shuffle=True, seed=0)
    one, other = (judged(each, "b") for each in (wide, long))
    assert one["questions"]["total"] == other["questions"]["total"] == 12
    assert only(other)["scores"] == pytest.approx(only(one)["scores"], nan_ok=True)
    assert (only(other)["n"], only(other)["versus"]["n"]) == (12, 12)


def test_each_type_of_a_mixed_file_has_its_own_result(file):
    text = """question,type,p,p_red,p_blue,p_tan,value,outcome
        a,binary,0.7,,,,,yes
        b,multiple_choice,,0.5,0.3,0.2,,red
        c,numeric,,,,,12,10
        d,numeric,,,,,1,5
        e,date,,,,,,2024-01-01"""
    found = judged(file(text))
    scores = {kind: each["scores"] for kind, each in only(found)["types"].items()}
    assert (found["questions"]["scored"], found["left_out"]) == (4, {"date questions": 1})
    assert scores["binary"]["brier"] == pytest.approx(0.09)
    assert scores["categorical"]["brier"] == pytest.approx(0.38)
    assert scores["point"]["mae"] == 3


def test_rows_that_repeat_an_event_are_one_question_and_the_id_is_named():
    days = [f"2024-03-{day:02}" for day in range(1, 21)]
    rows = {"date": days * 2, "club": ["Ash"] * 20 + ["Elm"] * 20, "rating": np.arange(40) + 0.5}
    record = read_record(pl.DataFrame(rows | {"p": 0.6, "outcome": [1] * 20 + [0] * 20}))
    assert (record.frame["event"].n_unique(), record.headers["question"]) == (2, "club")


def test_rows_that_differ_in_outcome_stay_questions_of_their_own():
    rows = {"date": [f"2024-03-{day:02}" for day in range(1, 21)], "city": ["Ash", "Elm"] * 10}
    record = read_record(pl.DataFrame(rows | {"p": 0.6, "outcome": [1, 1, 0, 0] * 5}))
    assert record.frame["event"].n_unique() == 20


def test_an_id_tells_apart_questions_with_one_title(file):
    text = "id,question,p,outcome\n1,Will it rain?,0.8,1\n2,Will it rain?,0.3,0"
    assert judged(file(text))["questions"]["scored"] == 2
    numbered = "id,question,user,p,outcome\n1,Will it rain?,a,0.8,1\n2,Will it rain?,b,0.3,1"
    assert judged(file(numbered))["questions"]["scored"] == 1


def test_several_files_of_outcomes_join_and_must_agree(file):
    forecasts = file("question,p\na,0.8\nb,0.3\nc,0.5")
    keys = [file("question,outcome\na,1\nb,", "1.csv"), file("question,outcome\nb,0", "2.csv")]
    assert only(judged(forecasts, outcomes=keys))["scores"]["brier"] == pytest.approx(0.065)
    with pytest.raises(InputError, match=r"3.csv, row 2.*conflicts"):
        judged(forecasts, outcomes=[*keys, file("question,outcome\na,0", "3.csv")])


def test_files_with_no_id_join_on_the_columns_that_they_share(file):
    forecasts = file("model,site,week,predicted\nm,N,1,4\nm,S,1,7\nm,N,2,9")
    truth = file("site,week,observed\nS,1,5\nN,2,6\nN,1,5", "truth.csv")
    assert judged(forecasts, outcomes=truth)["forecasters"]["m"]["scores"]["mae"] == 2


def test_rows_that_hold_only_the_truth_are_set_aside(file):
    found = judged(file("question,model,predicted,observed\na,NA,NA,7\nb,m,4,9"))
    assert found["left_out"] == {"rows with an outcome and no forecast": 1}
    assert only(found)["scores"]["mae"] == 5


def test_levels_may_be_0_and_1_and_a_crossing_affects_its_row_alone(file):
    assert only(judged(file("q_0,q_0.5,q_1,outcome\n1,5,9,6")))["scores"]["wis"] == pytest.approx(
        1 / 3
    )
    rows = "q_0.25,q_0.75,outcome\n" + "2,4,3\n" * 30
    assert only(judged(file(rows + "3.00001,3,3")))["missing"] == 0
    assert only(judged(file(rows + "5,1,3")))["missing"] == 1
    with pytest.raises(InputError, match="crossed"):
        judged(file(rows + "5,1,3\n" * 9))


def test_metaculus_s_download_as_a_zip_or_unpacked(file, tmp_path):
    questions = file(
        """Question ID,Question URL,Question Type,MC Options,Lower Bound,Upper Bound,Continuous Range,Resolution,Resolution Known Time
        1,u,binary,,,,,yes,2025-02-01 00:00:00+00:00
        2,u,multiple_choice,"['Ash', ""Elm's"", 'Oak']",,,,Elm's,2025-02-01 00:00:00+00:00
        3,u,numeric,,1,100,"[1.0, 10.0, 100.0]",30,2025-02-01 00:00:00+00:00
        4,u,date,,2025-01-01,2025-01-21,,above_upper_bound,2025-02-01 00:00:00+00:00""",
        "question_data.csv",
    )
    forecasts = file(
        """Question ID,Forecaster Username,Start Time,End Time,Forecaster Count,Probability Yes,Probability Yes Per Category,Continuous CDF
        1,me,2025-01-02 10:00:00.5+00:00,,,0.8,,
        2,me,2025-01-02 11:00:00+00:00,,,,"[0.2, 0.5, 0.3]",
        3,me,2025-01-02 12:00:00+00:00,,,,,"[0.1, 0.3, 0.9]"
        4,me,2025-01-02 13:00:00+00:00,,,,,"[0.0, 0.3, 0.6]" """,
        "forecast_data.csv",
    )
    with zipfile.ZipFile(archive := tmp_path / "all.zip", "w") as packed:
        for each in (questions, forecasts, file("Post ID,Comment Text\n1,Hi", "comment_data.csv")):
            packed.write(each, each.name)
    for source in (archive, forecasts, [questions, forecasts]):
        given = np.exp(-foreseal.evaluate(source).rows["log_loss"])
        assert given.to_list() == pytest.approx([0.8, 0.5, 0.6, 0.4])


def test_a_hub_of_many_files_reads_as_its_files_do_alone(file, tmp_path):
    header = (
        "reference_date,target,horizon,location,target_end_date,output_type,output_type_id,value"
    )
    for team in range(5):
        for day in (6, 13):
            rows = (
                f"2024-01-{day:02},hosp,1,01,2024-01-{day + 7},quantile,{q},{team + 10 * q}"
                for q in (0.2, 0.8)
            )
            file("\n".join([header, *rows]), f"out/t{team}/2024-01-{day:02}-team-{team}.csv")
    truth = file(
        "date,location,location_name,value\n2024-01-13,1,A,5\n2024-01-20,1,A,9", "truth.csv"
    )
    together = judged(tmp_path / "out", outcomes=truth)["forecasters"]
    alone = judged(sorted((tmp_path / "out" / "t3").iterdir()), outcomes=truth)["forecasters"]
    assert together["team-3"]["scores"] == alone["team-3"]["scores"]
    assert together["team-3"]["scores"]["wis"] == pytest.approx(1.2)


def test_an_error_in_one_of_many_files_names_it(file, tmp_path):
    for number in range(12):
        file(
            f"question,p,outcome\na,0.5,1\nb,0.5,{'maybe' if number == 7 else 0}",
            f"in/m{number}.csv",
        )
    with pytest.raises(InputError, match=r"m7.csv, row 3, column 'outcome'"):
        judged(tmp_path / "in")


def test_the_good_judgment_project(file):
    forecasts = file(
        """ifp_id,user_id,answer_option,value,fcast_date,q_status,timestamp
        1-0,7,a,0.3,2011-09-01,closed,2011-09-01 10:00:00
        1-0,7,b,0.7,2011-09-01,closed,2011-09-01 10:00:00
        2-0,7,a,0.2,2011-09-02,closed,2011-09-02 10:00:00
        2-0,7,b,0.2,2011-09-02,closed,2011-09-02 10:00:00
        2-0,7,c,0.6,2011-09-02,closed,2011-09-02 10:00:00
        3-0,7,a,1,2011-09-02,voided,2011-09-02 10:00:00
        3-0,7,b,0,2011-09-02,voided,2011-09-02 10:00:00"""
    )
    questions = file(
        """ifp_id,q_text,q_status,date_to_close,date_closed,outcome
        1-0,One?,closed,2011-12-31,2012-01-02,b
        2-0,Two?,closed,2011-12-31,2011-10-22,c
        3-0,Three?,voided,2011-12-31,NA,NA""",
        "ifps.csv",
    )
    found = judged(forecasts, outcomes=questions)
    assert (found["questions"]["scored"], found["questions"]["void"]) == (2, 1)
    assert only(found)["scores"]["brier"] == pytest.approx((0.18 + 0.24) / 2)


def test_nixtla_s_table_gives_points_and_its_intervals_quantiles(file):
    points = "unique_id,ds,cutoff,y,A,B\ns,2024-01-02,2024-01-01,1,0.5,0.9\ns,2024-01-03,2024-01-01,0,0.5,0.3"
    assert judged(file(points), "A")["forecasters"]["B"]["scores"]["mae"] == pytest.approx(0.2)
    bounds = "unique_id,ds,cutoff,y,A,A-lo-80,A-hi-80\ns,2024-01-02,2024-01-01,10,9,8,14"
    scores = judged(file(bounds))["forecasters"]["A"]["scores"]
    assert (scores["mae"], scores["pinball"]) == pytest.approx((1, 0.3))


def test_fatebook_s_export(file):
    text = """Question title,Multiple choice option,Forecast created by,Forecast (scale = 0-1),Forecast created at,Question created at,Resolution,Resolved at,Your Brier score for this question
        Rain?,,me,0.9,2024-03-01 10:00:00,2024-03-01 10:00:00,YES,2024-03-02 09:00:00,0.02
        Rain?,,me,0.4,2024-03-08 10:00:00,2024-03-08 10:00:00,NO,2024-03-09 09:00:00,0.32
        Snow?,,me,0.5,2024-03-08 10:00:00,2024-03-08 10:00:00,AMBIGUOUS,2024-03-09 09:00:00,"""
    found = judged(file(text))
    assert (found["questions"]["void"], only(found)["scores"]["brier"]) == (1, pytest.approx(0.085))


def test_manifold_s_markets_and_bets(file):
    kinds = zip(["BINARY"] * 3 + ["POLL"], ["YES", "CANCEL", "MKT", None], strict=True)
    shared = {"question": "Will it?", "mechanism": "cpmm-1", "p": 0.5, "probability": 0.8}
    markets = [
        {
            "id": f"m{at}",
            "outcomeType": kind,
            "resolution": said,
            "resolutionTime": 1_700_100_000_000,
            **shared,
        }
        for at, (kind, said) in enumerate(kinds)
    ]
    found = judged(path := file(json.dumps(markets), "markets.json"))
    assert (found["questions"]["scored"], only(found)["scores"]["brier"]) == (
        1,
        pytest.approx(0.04),
    )
    bet = {
        "contractId": "m0",
        "userId": "u",
        "outcome": "NO",
        "probAfter": 0.7,
        "createdTime": 1_700_000_000_000,
    }
    assert only(judged(file(json.dumps([bet]), "bets.json"), outcomes=path))["scores"][
        "brier"
    ] == pytest.approx(0.09)


def test_a_hub_s_teams_may_order_their_columns_as_they_like(tmp_path):
    outputs, targets = hub_season(tmp_path, models=3, weeks=2)
    peer = subprocess.check_output([sys.executable, PEERS / "hub.py", outputs, targets])
    found = foreseal.evaluate(outputs, outcomes=targets).to_dict()["forecasters"]
    ours = {name: each["scores"]["wis"] for name, each in found.items()}
    assert ours == pytest.approx(json.loads(peer))


LONG = """model,place,day,quantile_level,predicted,observed
a,X,2024-03-06,0.1,80,103
a,X,2024-03-06,0.5,100,103
a,X,2024-03-06,0.9,120,103
a,Y,2024-03-06,0.1,90,113
a,Y,2024-03-06,0.5,110,113
a,Y,2024-03-06,0.9,130,113
"""


def test_padding_or_a_row_with_no_level_changes_no_long_forecast(tmp_path):
    def read(text):
        (path := tmp_path / "long.csv").write_text(text)
        return foreseal.evaluate(path).to_dict()

    clean, padded = read(LONG), read(LONG.replace("a,X", "a , X", 1))
    with_point = read(LONG + "a,Y,2024-03-06,NA,111,113\n")
    assert clean["forecasters"] == padded["forecasters"] == with_point["forecasters"]
    assert with_point["left_out"] == {"rows with no quantile level": 1}


def test_quantiles_with_and_without_a_median_share_a_record(tmp_path):
    (path := tmp_path / "long.csv").write_text(LONG.replace("0.5,110", "0.4,110"))
    assert foreseal.evaluate(path).to_dict()["forecasters"]["a"]["n"] == 2


def test_a_hub_file_with_nothing_to_judge_says_why(tmp_path):
    outputs, targets = hub_season(tmp_path, models=1, weeks=1)
    (path,) = outputs.glob("*/*.csv")
    path.write_text(path.read_text().replace("quantile", "mode"))
    with pytest.raises(InputError, match="only rows of other output types"):
        foreseal.evaluate(outputs, outcomes=targets)


def mean_scores(source, score, **options):
    found = foreseal.evaluate(source, **options).to_dict()["forecasters"]
    return {
        name: each["scores"][score]
        for name, each in found.items()
        if name != "base-rate" and each["n"]
    }


@pytest.mark.parametrize(
    ("header", "usual", "void"),
    [
        ("resolution_status", "resolved", "annulled"),
        ("state", "active", "cancelled"),
        ("is_void", "0", "1"),
        ("Cancelled?", "N", "Y"),
        ("void", "", "void"),
        ("Void?", "", "x"),
        ("bet_status", "settled", "void"),
    ],
)
def test_another_column_may_void_a_question(file, header, usual, void):
    rows = f"question,p,outcome,{header}\na,.8,1,{usual}\nb,.4,0,{usual}\nc,.9,0,{void}"
    assert mean_scores(file(rows), "brier") == {"p": pytest.approx(0.1)}


@pytest.mark.parametrize(
    "word", ["No contest", "no action", "Resolved N/A", "postponed", "Refund", "Cancelled (rain)"]
)
def test_more_words_for_a_question_that_is_not_scored(file, word):
    rows = f"question,p,outcome\na,.8,Resolved YES\nb,.4,no\nc,.9,{word}"
    assert mean_scores(file(rows), "brier") == {"p": pytest.approx(0.1)}


def test_outcomes_on_rows_of_their_own_reach_the_forecasts(file):
    rows = "question,model,p,outcome\na,m,.8,\nb,m,.4,\na,,,1\nb,,,0"
    assert mean_scores(file(rows), "brier") == {"m": pytest.approx(0.1)}


@pytest.mark.parametrize(
    ("headers", "levels"),
    [("q_0.1,median,q_0.9", 0.1), ("Q1,Median,Q3", 0.25), ("p5,p50,p95", 0.05)],
)
def test_quantiles_under_their_everyday_names(file, headers, levels):
    rows = "\na,2,6,10,7\nb,1,3,9,12"
    plain = file(f"id,q_{levels},q_0.5,q_{1 - levels},outcome{rows}", "plain.csv")
    found, expected = (
        mean_scores(each, "wis") for each in (file(f"id,{headers},outcome{rows}"), plain)
    )
    assert [*found.values()] == [*expected.values()]


def test_levels_saved_as_float32_are_the_same_levels():
    levels = np.array([0.025, 0.1, 0.5, 0.9, 0.99])
    frame = pl.DataFrame(
        {
            "model": np.repeat(["a", "b"], 5),
            "quantile_level": np.append(levels, levels.astype(np.float32)),
            "value": [1, 2, 6, 9, 11] * 2,
        }
    ).with_columns(question=pl.lit("q"), outcome=5)
    found = mean_scores(frame, "wis")
    assert found["a"] == found["b"] > 0


def test_a_date_alone_may_name_the_question(file):
    rows = "date,model,forecast,actual\n2024-01-01,a,4,5\n2024-01-01,b,7,5\n2024-01-02,a,5,6\n2024-01-02,b,9,6"
    found = foreseal.evaluate(file(rows), baseline="b").to_dict()
    assert found["questions"]["total"] == 2
    assert found["forecasters"]["a"]["versus"]["difference"] == pytest.approx(-1.5)


@pytest.mark.parametrize("resolved", ["2024-01-11T00:00", "2024-01-10"])
def test_revisions_that_only_made_at_dates_stand_for_their_time(file, resolved):
    rows = f"""question,forecaster,made_at,resolved_at,p,outcome
        q,a,2024-01-01T00:00,{resolved},0.2,1
        q,a,2024-01-09T00:00,{resolved},0.9,1
        q,b,2024-01-01T00:00,{resolved},0.6,1"""
    found = mean_scores(file(rows), "brier", baseline="b")
    assert found == pytest.approx({"a": 0.8 * 0.64 + 0.2 * 0.01, "b": 0.16})


def test_skipping_numbers_with_no_last_value_does_not_pay(file):
    rows = "question,model,value,actual\n" + "".join(
        f"{n},keen,{103 + n},{100 + n}\n{n},lazy,{'' if n else 110},{100 + n}\n" for n in range(6)
    )
    assert mean_scores(file(rows), "mae") == pytest.approx({"keen": 3, "lazy": (10 + 5 * 3) / 6})


@pytest.mark.parametrize("first", [1, 1991])
def test_nixtla_with_steps_or_years_and_medians(file, first):
    rows = "unique_id,ds,cutoff,y,h,ETS-median,ETS-lo-80.0,ETS-hi-80.0\n" + "".join(
        f"a,{first + n + 1},{first + n},10,1,{11 + n},8,15\n" for n in range(3)
    )
    assert mean_scores(file(rows), "mae") == {"ETS": 2}


def test_the_layout_of_the_covid_hubs(file):
    truth = file("date,location,location_name,value\n2021-01-09,01,Alabama,10", "truth.csv")
    rows = "model,forecast_date,target,target_end_date,location,type,quantile,value\n" + "".join(
        f"m,2021-01-04,1 wk ahead inc death,2021-01-09,01,{cells}\n"
        for cells in ("point,NA,99", "quantile,0.25,8", "quantile,0.5,12", "quantile,0.75,14")
    )
    assert mean_scores(file(rows), "wis", outcomes=truth) == {"m": pytest.approx(2 * 2.5 / 3)}


TRUTHS = "question,forecaster,p,outcome,status\na,ann,0.8,,{}\nb,ann,0.3,,{}\n"


@pytest.mark.parametrize(
    ("then", "truths", "brier"),
    [
        ("", "a,,,yes,resolved\nb,,,no,annulled", 0.04),
        ("open", "a,,,yes,resolved\nb,,,no,resolved", 0.065),
        ("", "a,,,yes,\na,,,1,\nb,,,no,\nc,,,no,", 0.065),
    ],
)
@pytest.mark.parametrize("is_apart", [False, True])
def test_a_row_of_truth_settles_its_question_in_any_file(file, then, truths, brier, is_apart):
    forecasts = TRUTHS.format(then, then)
    texts = [forecasts, f"{TRUTHS.split()[0]}\n{truths}"] if is_apart else [forecasts + truths]
    found = judged([file(text, f"{n}.csv") for n, text in enumerate(texts)])
    assert only(found)["scores"]["brier"] == pytest.approx(brier)


@pytest.mark.parametrize("second", ["no", "void"])
def test_rows_of_truth_must_agree(file, second):
    with pytest.raises(InputError, match=r"row 5, column 'outcome': .* conflicts"):
        judged(file(TRUTHS.format("", "") + f"a,,,yes,\na,,,{second},"))


def test_rows_of_truth_go_by_the_id_where_titles_repeat(file):
    text = """question_id,question,forecaster,p,outcome
        1,Will it rain?,ann,0.8,
        2,Will it rain?,ann,0.3,
        1,Will it rain?,,,yes
        2,Will it rain?,,,no"""
    assert only(judged(file(text)))["scores"]["brier"] == pytest.approx(0.065)


@pytest.mark.parametrize("step", [1, -1])
def test_history_before_a_series_first_forecast_is_no_skip(file, step):
    cells = ["", "", "", 5, "", 7]
    days = ["29/01", "30/01", "31/01", "01/02", "02/02", "03/02"]
    rows = [f"{day}/2024,{cell},6" for day, cell in zip(days, cells, strict=True)]
    found = judged(file("\n".join(["date,forecast,actual", *rows[::step]])))
    assert (only(found)["n"], only(found)["missing"]) == (3, 1)
    assert found["left_out"] == {"rows with an outcome and no forecast": 3}


@pytest.mark.parametrize("header", ["question_id", "event_id", "Market ID"])
@pytest.mark.parametrize("titles", [("Brexit?", "Will it rain?"), ("会下雪吗", "会下雨吗")])
def test_any_named_id_tells_apart_any_reused_title(file, header, titles):
    rows = (f"{n},{titles[n > 0]},2024-01-0{n + 1},0.8,1" for n in range(4))
    found = judged(file("\n".join([f"{header},question,date,p,outcome", *rows])))
    assert found["questions"]["total"] == 4


@pytest.mark.parametrize(("header", "questions"), [("question_id", 1), ("event_id", 2)])
def test_a_question_s_id_outlasts_an_edit_of_its_title(file, header, questions):
    text = f"""{header},question,date,p,outcome
        1,Will X win?,2024-01-01,0.6,1
        1,Will X win the race?,2024-01-08,0.7,1"""
    assert judged(file(text))["questions"]["total"] == questions


INNER = {0.25: 8, 0.5: 9, 0.75: 11}


@pytest.mark.parametrize("ends", [{}, {0: "-Inf", 1: "Inf"}, {1: 30}])
@pytest.mark.parametrize("is_long", [True, False])
def test_levels_0_and_1_count_only_where_all_have_them(file, ends, is_long):
    forecasts = {"ann": INNER | {0: 0, 1: 20}, "bob": INNER | ends}
    if is_long:
        rows = [f"q,{who},10,{k},{v}" for who, own in forecasts.items() for k, v in own.items()]
        rows = ["question,model,outcome,quantile,value", *rows, "stray,ann,10,1,500"]
    else:
        levels = sorted(forecasts["ann"])
        rows = [
            [f"q,{who},10", *(own.get(k, "") for k in levels)] for who, own in forecasts.items()
        ]
        rows = [["question,model,outcome", *(f"q_{k}" for k in levels)], *rows]
        rows = [",".join(map(str, row)) for row in rows]
    found = judged(file("\n".join(rows)))["forecasters"]
    for who in forecasts:
        assert (found[who]["missing"], found[who]["scores"]["wis"]) == (0, pytest.approx(2.5 / 3))


@pytest.mark.parametrize(
    "headers",
    [
        "A-q-10,A-q-50,A-q-90",
        "A_ql0.1,A_ql0.5,A_ql0.9",
        "A.lo.80,A.median,A.hi.80",
        "A LO 80,A MEDIAN,A HI 80",
    ],
)
@pytest.mark.parametrize("lead", ["Unnamed: 0", "unique_id"])
@pytest.mark.parametrize("step", [4000, 12_000])
def test_nixtla_s_other_names_for_quantiles(file, headers, lead, step):
    path = file(f"{lead},ds,cutoff,y,{headers}\n0,{step + 1},{step},10,7,9,12")
    found = judged(path)
    assert only(found)["scores"]["wis"] == pytest.approx(2 / 3)
    assert read_record(path).frame["asked_at"].dt.epoch("d").item() == step


def test_a_median_is_the_point_of_a_nixtla_model_that_has_no_other(file):
    text = "unique_id,ds,cutoff,y,A-median,A-lo-80,A-hi-80,B\ns,2024-01-02,2024-01-01,10,9,7,12,12"
    found = judged(file(text))["forecasters"]
    assert [found[name]["scores"]["mae"] for name in "AB"] == [1, 2]


def test_fatebook_s_older_export_with_unpadded_seconds(file):
    text = """Question title,Forecast created by,Forecast (scale = 0-1),Forecast created at,Question resolution,Question resolved at
        Will it?,ann,0.8,2024-03-01 10:00:5,YES,2024-04-01 00:00:0"""
    assert only(judged(file(text)))["scores"]["brier"] == pytest.approx(0.04)


def test_manifold_s_idle_bets_are_no_forecasts(file):
    market = {"outcomeType": "BINARY", "mechanism": "cpmm-1", "probability": 0.5}
    markets = [{"id": name, **market, "resolution": "YES"} for name in "ab"]
    bet = {"userId": "ann", "contractId": "b", "createdTime": 1700000000000, "probBefore": 0.5}
    bets = [
        {**bet, "contractId": "a", "probAfter": 0.8, "limitProb": 0.8},
        {**bet, "probAfter": 0.5, "limitProb": 0.1},
        {**bet, "probAfter": 0.5, "isRedemption": True},
        *({**bet, "contractId": "c", "probAfter": 0.3, "answerId": each} for each in "xy"),
    ]
    found = judged(file(json.dumps(bets), "b.json"), outcomes=file(json.dumps(markets), "m.json"))
    assert only(found)["scores"]["brier"] == pytest.approx(0.04)
    assert sum(found["left_out"].values()) == 4


def test_a_mixed_record_says_what_its_baseline_does_on_the_questions_compared(file):
    rows = [f"n{n},numeric,,{n},{n + 1}\nb{n},binary,0.7,,{n % 2}" for n in range(30)]
    result = foreseal.evaluate(file("\n".join(["question,type,p,value,outcome", *rows])))
    assert "base-rate, which only says how often" in " ".join(str(result).split())
    assert "last known value" not in " ".join(str(result).split())


def validation(lead, headers, cells):
    """Two series of two days each, whose outcomes are 10 and 20."""
    rows = (
        f"{n},2024-01-0{day},2024-01-01,{10 * n},{cells(10 * n)}" for n in (1, 2) for day in (2, 3)
    )
    return "\n".join([f"{lead},ds,cutoff,y,{headers}", *rows])


def test_prophet_s_bounds_are_no_forecasters(file):
    text = "ds,yhat,yhat_lower,yhat_upper,y,cutoff\n2024-01-02,9,5,14,10,2024-01-01"
    for columns in ({}, {"value": "yhat"}):
        assert mean_scores(file(text), "mae", columns=columns) == {"yhat": 1}
    assert read_record(file(text)).timed


@pytest.mark.parametrize(
    "columns", [{}, {"question": ["store", "ds"]}, {"instrument": "store"}, {"value": ["A", "B"]}]
)
def test_nixtla_s_series_under_another_name(file, columns):
    path = file(validation("store", "A,B", lambda y: f"{y + 1},{y - 2}"))
    assert mean_scores(path, "mae", columns=columns) == {"A": 1, "B": 2}
    assert judged(path, columns=columns)["questions"]["total"] == 4


@pytest.mark.parametrize(
    ("headers", "columns"),
    [("model,y_hat", {}), ("variable,value", {"forecaster": "variable"})],
)
def test_a_melted_nixtla_table(file, headers, columns):
    a, b = (validation("unique_id", headers, f) for f in ("A,{}".format, "B,1{}".format))
    path = file(a + b[b.index("\n") :])
    assert mean_scores(path, "mae", columns=columns) == {"A": 0, "B": 100}
    assert judged(path, columns=columns)["questions"]["total"] == 4


@pytest.mark.parametrize(
    ("text", "columns", "score", "expected"),
    [
        (validation("unique_id", "A,price", "{},3".format), {"value": "A"}, "mae", 0),
        (
            "location,output_type,output_type_id,value,seen\n01,median,NA,7,10",
            {"value": "value", "outcome": "seen"},
            "mae",
            3,
        ),
        (
            "question_id,probability_yes,probability_yes_per_category,continuous_cdf,outcome\n1,0.8,,,1",
            {"p": "probability_yes"},
            "brier",
            0.04,
        ),
    ],
)
def test_a_layout_yields_to_stated_columns(file, text, columns, score, expected):
    (found,) = mean_scores(file(text), score, columns=columns).values()
    assert found == pytest.approx(expected)


HUB = "model_id,reference_date,target_end_date,location,output_type,output_type_id,value"
HUB_TRUTH = "date,location,location_name,value\n2024-01-13,01,Alabama,10"


def hub_rows(model="m", day="2024-01-13", location="01"):
    return [f"{model},{day},{day},{location},quantile,{k},{v}" for k, v in INNER.items()]


@pytest.mark.parametrize("index", ["", "Unnamed: 0", "__index_level_0__", "index"])
def test_a_saved_index_is_no_column_of_a_layout(file, index):
    def indexed(header, *rows):
        return file("\n".join([f"{index},{header}", *(f"{n},{x}" for n, x in enumerate(rows))]))

    found = judged(indexed(HUB, *hub_rows()), outcomes=file(HUB_TRUTH, "truth.csv"))
    assert (found["questions"]["total"], only(found)["n"]) == (1, 1)
    path = indexed(*validation("unique_id", "A", str).split())
    assert mean_scores(path, "mae") == {"A": 0}


@pytest.mark.parametrize(
    "other", [{"location": "1"}, {"day": "1/13/2024"}, {"day": "2024-01-13 00:00:00.000000"}]
)
@pytest.mark.parametrize("is_apart", [False, True])
def test_a_hub_s_teams_may_spell_a_question_as_they_like(file, other, is_apart):
    rows = [hub_rows("a"), hub_rows("b", **other)]
    texts = ["\n".join([HUB, *each]) for each in (rows if is_apart else [[*rows[0], *rows[1]]])]
    paths = [file(text, f"{n}.csv") for n, text in enumerate(texts)]
    record = read_record(paths, outcomes=file(HUB_TRUTH, "truth.csv"))
    assert record.frame["question"].to_list() == ["01|2024-01-13"] * 2


@pytest.mark.parametrize("columns", [{}, {"value": "value"}, {"question": ["sku", "ds"]}])
@pytest.mark.parametrize("written", ["%Y-%m-%d", "%d/%m/%Y", "%Y-%m-%dT%H:%M:%SZ"])
def test_a_date_in_an_id_is_the_same_in_any_file(tmp_path, written, columns):
    days = pl.Series(["2024-01-13", "2024-01-14"] * 2).str.to_datetime()
    stamped = pl.DataFrame({"sku": [*"aabb"], "ds": days, "actual": [1, 2, 3, 4]})
    text = stamped.with_columns(days.dt.to_string(written).alias("ds"), value=5)
    found = judged(text.drop("actual"), outcomes=stamped, columns=columns)
    assert only(found)["scores"]["mae"] == 2.5
    both = [text.with_columns(model=pl.lit("a")), stamped.with_columns(model=pl.lit("b"), value=6)]
    assert judged(both, columns=columns)["questions"]["total"] == 4


def test_ids_that_agree_keep_their_spelling(file):
    text = "question,model,p,outcome\n01|2024-01-13 00:00,{0},0.5,1\n1|2024-01-13 00:00,{0},0.5,0"
    record = read_record([file(text.format(name), f"{name}.csv") for name in "ab"])
    assert set(record.frame["question"]) == {"01|2024-01-13 00:00", "1|2024-01-13 00:00"}


@pytest.mark.parametrize("columns", [{}, {"instrument": "sku"}, {"question": ["sku", "date"]}])
@pytest.mark.parametrize(("blank", "history", "missing"), [(2, 4, 0), (4, 4, 2), (6, 2, 6)])
def test_each_series_has_its_history_but_skipping_is_none(file, columns, blank, history, missing):
    rows = [
        f"{sku},2024-01-{first + n},{'' if n < empty else 5},{6 + n}"
        for sku, first, empty in (("A", 10, 2), ("B", 13, blank))
        for n in range(6)
    ]
    found = judged(file("\n".join(["sku,date,forecast,actual", *rows])), columns=columns)
    assert found["left_out"] == {"rows with an outcome and no forecast": history}
    assert (only(found)["n"], only(found)["missing"]) == (12 - history, missing)


def test_r_s_na_is_an_empty_cell_in_a_layout(file):
    markets = file("id,outcomeType,mechanism,probability,resolution\na,BINARY,c,0.5,YES", "m.csv")
    bets = """userId,contractId,createdTime,probBefore,probAfter,answerId,limitProb
        ann,a,1700000000000,0.8,0.8,NA,NA"""
    assert mean_scores(file(bets), "brier", outcomes=markets) == {"ann": pytest.approx(0.04)}
    text = """question_id,author_id,Forecaster Count,type,options,probability_yes,probability_yes_per_category,continuous_cdf,resolution
        1,ann,NA,multiple_choice,"['a', 'b', 'c']",NA,"[0.5, 0.3, 0.2]",NA,a"""
    with_na, empty = (judged(file(each)) for each in (text, text.replace("NA", "")))
    assert with_na["forecasters"] == empty["forecasters"]


def test_a_nixtla_model_called_yhat_hides_no_other(file):
    path = file(validation("unique_id", "A,yhat", lambda y: f"{y + 1},{y - 2}"))
    assert mean_scores(path, "mae") == {"A": 1, "yhat": 2}


@pytest.mark.parametrize("role", ["outcome", "value"])
def test_a_hub_with_its_outcomes_stays_one_when_value_is_named(file, role):
    hub, truth = file("\n".join([HUB, *hub_rows()])), file(HUB_TRUTH, "truth.csv")
    stated = judged(hub, outcomes=truth, columns={role: "value"})
    assert only(stated)["scores"] == only(judged(hub, outcomes=truth))["scores"]
