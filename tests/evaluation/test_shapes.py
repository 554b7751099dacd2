"""Generated records whose shape once decided the verdict, in place of the forecaster's skill."""

from collections import Counter
from functools import partial

import numpy as np
import polars as pl
import pytest
from scipy.signal import lfilter
from scipy.special import expit, logit, ndtr, ndtri

import foreseal
from benchmarks.vendors import audited, weekdays

RUNS = 20


def days(offsets):
    return np.datetime64("2025-01-01", "us") + np.asarray(offsets).astype("timedelta64[D]")


def daily(n, horizon=1, **columns):
    times = {"asked_at": days(np.arange(n)), "resolved_at": days(np.arange(n) + horizon)}
    return pl.DataFrame({"question": np.arange(n), "forecaster": "m", **times, **columns})


def verdicts(world, runs=RUNS, **options):
    found = (foreseal.evaluate(world(np.random.default_rng(n)), **options) for n in range(runs))
    return Counter(each.findings.forecasters["m"].verdict for each in found)


def constant_under_weights(rng, n=2000):
    is_whole = rng.random(n) < 0.3
    outcome = rng.random(n) < np.where(is_whole, 0.5, 0.1)
    return daily(n, p=0.37, outcome=outcome, weight=np.where(is_whole, 1, 0.2))


def rates_by_source_and_horizon(rng, n=600):
    source, horizon = rng.integers(0, 4, n), rng.integers(0, 3, n)
    p = expit(source - 2.5 + horizon)
    columns = {"p": p, "outcome": rng.random(n) < p, "source": source.astype(str)}
    return daily(n, 10 * horizon + 1, **columns).with_columns(horizon=pl.Series(horizon))


def spread_by_location(rng, n=600):
    place, last = np.arange(n) % 6, rng.normal(100, 5, n)
    spread = 2.0 ** (place - 2)
    quantiles = {f"q_{level}": last + spread * ndtri(level) for level in (0.1, 0.5, 0.9)}
    return daily(n, last=last, outcome=rng.normal(last, spread), location=place, **quantiles)


def first_option_is_likeliest(rng, n=200):
    p, options = [0.55, 0.25, 0.2], [[f"{c}{i}" for c in "abc"] for i in range(n)]
    outcome = [rng.choice(each, p=p) for each in options]
    columns = {"options": list(map("|".join, options)), "values": str(p), "outcome": outcome}
    return daily(n, type="multiple_choice", **columns)


def earlier_options_of_any_number_are_likelier(rng, n=120, lead=1):
    weights = [0.4 ** np.arange(size) for size in rng.integers(3, 9, n)]
    places = [rng.choice(len(each), p=each / each.sum()) for each in weights]
    for each, place in zip(weights, places, strict=True):
        each[place] *= lead
    columns = {
        "options": ["|".join(f"o{i}x{j}" for j in range(len(w))) for i, w in enumerate(weights)],
        "values": [str((each / each.sum()).tolist()) for each in weights],
        "outcome": [f"o{i}x{place}" for i, place in enumerate(places)],
    }
    return daily(n, type="multiple_choice", **columns)


def one_bell_on_every_grid(rng, n=60, lead=0):
    low, places, points = rng.permutation(n) * 10.0, rng.normal(5, 1.5, n), np.arange(11)
    curves = ndtr((points - 5 - lead * (places[:, None] - 5)) / 1.5)
    columns = {
        "options": ["|".join(map(str, start + points)) for start in low],
        "values": [str(each) for each in curves.tolist()],
    }
    return daily(n, type="distribution", outcome=low + places, **columns)


def rates_by_horizon_that_only_dates_show(rng, n=600):
    horizon = rng.choice([14, 45, 180], n)
    p = 1 - np.exp(-horizon / 120)
    return daily(n, horizon + (rng.random(n) < 0.05), p=p, outcome=rng.random(n) < p)


def level_of_each_product(rng, n=600):
    level = rng.lognormal(3, 1, 20)[np.arange(n) % 20]
    last, outcome = level * rng.lognormal(0, 0.3, (2, n))
    return daily(n, value=level, last=last, outcome=outcome, sku=np.arange(n) % 20)


@pytest.mark.parametrize(
    ("world", "lead"),
    [(earlier_options_of_any_number_are_likelier, 3), (one_bell_on_every_grid, 1)],
)
def test_skill_on_own_options_is_found(world, lead):
    assert verdicts(partial(world, lead=lead), 3)["better"] == 3


@pytest.mark.parametrize(
    "world",
    [
        earlier_options_of_any_number_are_likelier,
        one_bell_on_every_grid,
        rates_by_horizon_that_only_dates_show,
        level_of_each_product,
        constant_under_weights,
        rates_by_source_and_horizon,
        spread_by_location,
        first_option_is_likeliest,
    ],
)
def test_what_takes_no_skill_is_not_better(world):
    assert verdicts(world)["better"] <= 1


def test_a_shock_to_each_round_of_asking_is_no_lead():
    def world(rng, rounds=30, each=150):
        asked, common = np.arange(rounds).repeat(each), rng.normal(size=rounds * each)
        shocks = rng.normal(0, 0.55, (2, rounds))[:, asked]
        rows = daily(len(asked), outcome=rng.normal(common + shocks.sum(axis=0), 0.6) > 0)
        ends = days(14 * asked + rng.integers(5, 365, len(asked)))
        rows = rows.with_columns(asked_at=days(14 * asked), resolved_at=ends)
        forecasts = zip("mb", ndtr((common + shocks) / 0.8), strict=True)
        return pl.concat(rows.with_columns(forecaster=pl.lit(who), p=p) for who, p in forecasts)

    assert verdicts(world, 60, baseline="b")["undecided"] >= 55


def test_late_marks_are_no_alpha():
    for seed in range(RUNS):
        market = np.random.default_rng(seed).normal(0.002, 0.01, 502)
        marked = np.convolve(market, [0.5, 0.3, 0.2], "valid")
        columns = {"strategy_return": marked, "market_return": market[2:]}
        assert audited(pl.DataFrame({"date": weekdays(500), **columns})).verdict == "undecided"


@pytest.mark.parametrize("is_stated", [False, True])
def test_harder_far_horizons_are_no_memory(is_stated):
    def world(rng, n=400):
        step = rng.integers(0, 4, n)
        p = expit(rng.normal(0, 4 - step))
        rows = daily(n, p=p, outcome=rng.random(n) < p)
        rows = rows.with_columns(asked_at=days(0 * step), resolved_at=days(7 * 3**step))
        return rows.with_columns(made_at="asked_at") if is_stated else rows

    assert verdicts(world, cutoffs={"m": "2023-10-31"})["better"] == RUNS


def test_no_fall_outlasts_a_release_whenever_the_answers_were_made():
    rng = np.random.default_rng(0)
    outcome = rng.random(400) < 0.5
    p = np.where(np.arange(400) < 300, 0.05 + 0.9 * outcome, 0.5)
    rows = daily(400, p=p, outcome=outcome).with_columns(made_at="asked_at")
    dates = {"cutoffs": {"m": "2023-10-31"}, "released": {"m": "2024-05-13"}}
    found = foreseal.evaluate(rows, **dates).findings.forecasters["m"]
    assert (found.audit.status, str(found.audit.safe_after)) == ("identified", "2024-05-13")


def rising_price(edge):
    def world(rng, n=1000):
        last, (seen, unseen, other) = np.geomspace(100, 2000, n), rng.normal(0, 0.02, (3, n))
        rows = daily(n, outcome=last * (1 + seen + unseen + other * (not edge)))
        guesses = {"m": last * (1 + seen), "b": last * (1 + other * (not edge))}
        return pl.concat(
            rows.with_columns(forecaster=pl.lit(k), value=v) for k, v in guesses.items()
        )

    return world


def test_an_edge_that_grows_with_the_price_is_found_and_none_is_made_up():
    assert verdicts(rising_price(edge=True), baseline="b")["better"] == RUNS
    assert verdicts(rising_price(edge=False), 60, baseline="b")["undecided"] >= 57


def test_form_that_comes_and_goes_is_no_lead_though_one_wave_holds_the_errors():
    def world(rng, n=600):
        wave = 1 + 30 * np.exp(-(((np.arange(n) - 300) / 50) ** 2))
        form = lfilter([0.12], [1, -0.97], rng.normal(size=(2, 2 * n)))[:, n:]
        seen = wave * np.exp(form) * rng.normal(size=(2, n))
        rows = daily(n, outcome=seen.sum(axis=0) + wave * rng.normal(0, 0.5, n))
        guesses = zip("mb", seen, strict=True)
        return pl.concat(rows.with_columns(forecaster=pl.lit(k), value=v) for k, v in guesses)

    assert verdicts(world, 60, baseline="b")["undecided"] >= 57


@pytest.mark.parametrize("column", ["p", "outcome"])
def test_sorting_a_file_with_no_times_keeps_its_verdict(column):
    def world(rng, n=500):
        p = expit(rng.normal(-0.5, 2, n))
        rows = daily(n, p=p, outcome=rng.random(n) < p)
        return rows.drop("asked_at", "resolved_at").sort(column, maintain_order=True)

    assert verdicts(world)["better"] == RUNS


def against(own, theirs):
    return pl.concat([own, theirs.with_columns(forecaster=pl.lit("rival"))])


def by_a_deadline(rng, push=0.0, noise=0.0, n=400, life=100):
    """YES resolves when it happens. Both revise the true chance: one pushed, the rival blurred."""
    rate, start = -np.log(1 - rng.uniform(0.1, 0.8, n)) / life, rng.integers(0, 700, n)
    end, hours = np.minimum(rng.exponential(1 / rate), life), np.timedelta64(1, "h")
    question, planned = (each.ravel() for each in np.meshgrid(range(n), range(0, life, 10)))

    def revised(shift):
        day = planned + (planned > 0) * rng.uniform(-3, 3, len(planned))
        q, day = question[day < end[question]], day[day < end[question]]
        p = expit(logit(1 - np.exp(-rate[q] * (life - day))) + shift[q])
        times = {
            "asked_at": days(start[q]) + np.floor(24 * day).astype(int) * hours,
            "resolved_at": days(start[q]) + np.ceil(24 * end[q]).astype(int) * hours,
            "resolves_by": days(start[q] + life),
        }
        return pl.DataFrame(
            {"question": q, "forecaster": "m", **times, "p": p, "outcome": end[q] < life}
        )

    return against(revised(np.full(n, push)), revised(rng.normal(0, noise, n)))


@pytest.mark.parametrize("deadline", ["resolves_by", "closes_by", "closed_at", "unknown"])
def test_leaning_towards_the_outcome_that_ends_a_question_is_no_skill(deadline):
    def found(**keys):
        def world(rng):
            return by_a_deadline(rng, **keys).rename({"resolves_by": deadline})

        return verdicts(world, 8, baseline="rival")

    assert not found(push=0.3)["better"]
    assert found(noise=1.0)["better"] >= 7


def test_an_early_yes_is_no_race_of_one():
    def world(rng, n=400):
        p = expit(rng.normal(-0.5, 1.5, n))
        rows = daily(n, p=p, outcome=rng.random(n) < p)
        due = pl.col("asked_at").dt.offset_by("60d").dt.month_end()
        happened = pl.col("asked_at") + pl.duration(seconds=pl.Series(rng.integers(1e5, 5e6, n)))
        at = pl.when("outcome").then(happened).otherwise(due)
        return rows.with_columns(resolves_by=due, resolved_at=at)

    assert verdicts(world, 8)["better"] == 8


def trends_of_many_series(rng, windows, horizons, error=0.3, series=50):
    """Each model adds its own lasting error in the trend to a random walk's last value."""
    walks = rng.normal(size=(series, windows + horizons)).cumsum(axis=1)
    grid = np.meshgrid(range(series), range(windows), range(1, horizons + 1))
    place, at, ahead = (each.ravel() for each in grid)
    rows = pl.DataFrame(
        {"question": place * 100 + at + ahead, "forecaster": "m", "location": place}
    )
    rows = rows.with_columns(
        asked_at=days(7 * at), resolved_at=days(7 * (at + ahead)), outcome=walks[place, at + ahead]
    )
    own, theirs = (
        walks[place, at] + ahead * rng.normal(0, sd, series)[place] for sd in (error, 0.3)
    )
    return against(rows.with_columns(value=own), rows.with_columns(value=theirs))


@pytest.mark.parametrize(("windows", "horizons"), [(1, 12), (4, 4), (12, 6)])
def test_the_windows_and_horizons_of_one_series_are_not_fresh_evidence(windows, horizons):
    world = partial(trends_of_many_series, windows=windows, horizons=horizons)
    assert verdicts(world, 60, baseline="rival")["undecided"] >= 56
    assert verdicts(partial(world, error=0, series=200), 10, baseline="rival")["better"] >= 7


def test_a_shift_towards_a_harder_category_is_not_called_memory():
    def world(rng, n=600):
        is_hard = rng.random(n) < np.where(np.arange(n) > 0.8 * n, 0.9, 0.1)
        p = expit(np.where(is_hard, 0.5, 2) * rng.normal(size=n))
        return daily(n, p=p, outcome=rng.random(n) < p, category=is_hard)

    assert verdicts(world, cutoffs="2023-06-30")["contaminated"] <= 2


def test_a_baseline_s_early_blanks_are_no_fall_in_skill():
    def world(rng, n=1000):
        p = expit(rng.normal(0, 1.2, n))
        rows = daily(n, p=p, outcome=rng.random(n) < p)
        priced = rows.with_columns(p=pl.when(pl.col("question") > 0.4 * n).then("p"))
        return against(rows.with_columns(p=expit(logit(p) + rng.normal(0, 0.3, n))), priced)

    options = {"baseline": "rival", "cutoffs": {"m": "2023-06-30"}}
    found = (foreseal.evaluate(world(np.random.default_rng(n)), **options) for n in range(RUNS))
    assert sum(each.findings.forecasters["m"].audit.status == "identified" for each in found) <= 1


@pytest.mark.parametrize(("windows", "horizons"), [(12, 6), (26, 4)])
def test_a_tilt_that_a_common_shock_rewards_through_its_windows_is_no_skill(windows, horizons):
    def world(rng, series=100):
        load, weeks = rng.normal(size=(series, 1)), windows + horizons
        walks = (rng.normal(size=(series, weeks)) + load * rng.normal(0, 0.5, weeks)).cumsum(axis=1)
        grid = np.meshgrid(range(series), range(windows), range(1, horizons + 1))
        own, at, ahead = (each.ravel() for each in grid)
        rows = pl.DataFrame({"question": own * 100 + at + ahead, "forecaster": "m", "ticker": own})
        times = {"asked_at": days(7 * at), "resolved_at": days(7 * (at + ahead))}
        rows = rows.with_columns(**times, outcome=walks[own, at + ahead])
        tilt = 0.05 * ahead * load[own, 0]
        return against(*(rows.with_columns(value=walks[own, at] + way * tilt) for way in (1, -1)))

    assert verdicts(world, 40, baseline="rival")["undecided"] >= 34


def own_times(rng, power, n=1000, blur=0.0):
    """News grows as a power of time. The rival answers at mid-life, and is blurred so much."""
    at = rng.uniform(0.02, 0.98, n)
    known = np.array([np.minimum(at, 0.5), np.maximum(at, 0.5), np.ones(n)]) ** power
    news = (rng.normal(size=(3, n)) * np.sqrt(np.diff(known, axis=0, prepend=0))).cumsum(axis=0)
    first, second = news[:2] / np.sqrt(1 - known[:2])
    own, theirs = np.where(at < 0.5, [first, second], [second, first])
    rows = daily(n, 30, outcome=news[2] > 0)

    def answers(z, at):
        made_at = days(np.arange(n)) + (at * 720).astype("timedelta64[h]")
        return rows.with_columns(p=ndtr(z), made_at=made_at)

    return against(answers(own, at), answers(theirs + rng.normal(0, blur, n), np.full(n, 0.5)))


def test_early_answers_do_not_pay_for_late_ones_where_the_news_comes_late():
    assert verdicts(partial(own_times, power=4), baseline="rival")["better"] <= 1


@pytest.mark.parametrize("power", [1, 4])
def test_a_real_lead_at_scattered_times_is_found(power):
    assert verdicts(partial(own_times, power=power, blur=0.8), baseline="rival")["better"] >= 18


def test_withdrawing_once_ahead_does_not_beat_the_truth():
    def world(rng, n=1000, steps=10):
        walk = np.c_[np.zeros(n), rng.normal(size=(n, steps)).cumsum(axis=1)]
        truth, side = ndtr(walk[:, :-1] / np.sqrt(steps - np.arange(steps))), rng.choice([-1, 1], n)
        question, step = np.divmod(np.arange(n * steps), steps)
        times = {"asked_at": days(question + 3 * step), "resolved_at": days(question + 3 * steps)}
        rows = pl.DataFrame({"question": question, "forecaster": "m", "p": truth.ravel(), **times})
        rows = rows.with_columns(outcome=walk[question, -1] > 0, withdrawn_at=days(question + 3))
        quits = pl.Series((side * walk[:, 1] > 0)[question])
        own = rows.with_columns(
            pl.when(quits).then("withdrawn_at"),
            p=truth.ravel() + 0.06 * side[question] * (step == 0),
        )
        rival = rows.with_columns(pl.when(False).then("withdrawn_at"))
        return against(own.filter(~quits | pl.Series(step == 0)), rival)

    assert verdicts(world, baseline="rival", align="standing")["better"] <= 1


@pytest.mark.parametrize(("n", "usual"), [(40, 0), (100, 0), (40, 4.5)])
def test_a_lucky_run_of_unchanged_amounts_is_no_lead_in_squared_error(n, usual):
    def world(rng):
        rows = daily(n, outcome=usual + (rng.random(n) < 0.03) * rng.lognormal(0, 1, n))
        means = usual + 0.05 * rng.uniform(0.8, 1.2, (2, n)) * [[0.1], [1]]
        return against(*(rows.with_columns(value=each) for each in means))

    assert verdicts(world, 40, baseline="rival", score="mse")["better"] <= 1


def test_the_terminal_shows_the_baselines_squared_error():
    rows = daily(9, outcome=np.arange(1, 10) * 1.5)
    both = against(*(rows.with_columns(value=pl.col("outcome") + gap) for gap in (0.5, 3.5)))
    assert "12.25" in str(foreseal.evaluate(both, baseline="rival", score="mse"))


@pytest.mark.parametrize(
    ("spread", "cutoff", "accused"),
    [(2, "2021-01-01", 0), (2, "2024-06-01", 0), (40, "2024-06-01", RUNS)],
)
def test_a_cup_whose_last_rounds_are_close_is_no_memory_but_recall_is(spread, cutoff, accused):
    def world(rng, n=300):
        at = np.arange(n) // 5
        p = expit(rng.normal(size=n) * np.where(at < 42, spread, 0.3))
        rows = daily(n, p=p, outcome=rng.random(n) < p)
        return rows.with_columns(asked_at=days(at), resolved_at=days(at + 1))

    assert verdicts(world, cutoffs=cutoff)["contaminated"] == pytest.approx(accused, abs=1)


def test_twenty_right_answers_are_decided_however_the_baseline_jitters():
    def world(rng, n=20):
        rows = daily(n, outcome=rng.permutation(n) % 2)
        sharp = rows.with_columns(p=0.1 + 0.8 * pl.col("outcome"))
        return against(sharp, rows.with_columns(p=rng.uniform(0.4, 0.6, n)))

    assert verdicts(world, 40, baseline="rival")["better"] >= 39


def test_a_lean_that_is_not_tested_widens_both_ends_of_the_interval():
    rng, at = np.random.default_rng(0), np.arange(800) % 4 * 30
    rows = daily(800, outcome=rng.normal(100, 10, 800))
    rows = rows.with_columns(asked_at=days(at), resolved_at=days(at + 1))
    own, high = (rows["outcome"] + rng.normal(bias, 3, 800) for bias in (0, 20))
    both = against(rows.with_columns(value=own), rows.with_columns(value=high))
    found = foreseal.evaluate(both, baseline="rival").verdicts.row(0, named=True)
    assert found["low"] < 1.5 * found["difference"] < 0


def test_skill_is_found_where_yes_tends_to_come_at_an_earlier_check():
    def world(rng, n=600):
        p = expit(rng.normal(0, 1.2, n))
        yes = rng.random(n) < p
        lengths = np.where(rng.random(n) < np.where(yes, 0.9, 0.1), rng.choice([7, 14], n), 28)
        return daily(n, lengths, p=p, outcome=yes)

    assert verdicts(world, 5)["better"] == 5


@pytest.mark.parametrize("names", [("unique_id", "colour"), ("item", "store")])
def test_one_path_of_each_series_is_no_rate_to_fit_with_hindsight(names):
    def world(rng, series=60, horizons=14):
        own, ahead = np.divmod(np.arange(series * horizons), horizons)
        mean = 100 + rng.normal(0, 6, series)[own]
        outcome = mean + rng.normal(size=(series, horizons)).cumsum(axis=1).ravel()
        rows = daily(len(own), value=mean, last=100.0, outcome=outcome)
        columns = {names[0]: own, names[1]: pl.lit("one")}
        return rows.with_columns(asked_at=days(ahead * 0), resolved_at=days(ahead + 1), **columns)

    assert verdicts(world, 5)["better"] == 5


def test_nobody_is_worse_than_a_baseline_that_may_remember():
    def world(rng, n=300):
        at, yes = np.arange(n) // 5, rng.random(n) < 0.5
        rows = daily(n, p=0.5, outcome=yes).with_columns(
            asked_at=days(at), resolved_at=days(at + 1)
        )
        is_right = rng.random(n) < np.where(at < 42, 0.82, 0.5)
        return against(rows, rows.with_columns(p=np.where(is_right == yes, 0.7, 0.3)))

    assert verdicts(world, baseline="rival", cutoffs={"rival": "2024-06-01"})["worse"] <= 2


def adds(world):
    found = (
        foreseal.evaluate(world(np.random.default_rng(n)), baseline="rival") for n in range(RUNS)
    )
    return sum(each.findings.forecasters["m"].adds.verdict == "better" for each in found)


@pytest.mark.parametrize("last", [False, True])
@pytest.mark.parametrize(("slope", "news"), [(0, 0), (0.7, 0), (0.7, 0.5)])
def test_shrinking_a_line_that_overreacts_adds_nothing_to_it_but_news_does(slope, news, last):
    def world(rng, n=300):
        line, surprise = rng.normal(0, 8, (2, n))
        outcome = 45 + 0.7 * line + surprise
        rows = daily(n, outcome=outcome, **({"last": np.roll(outcome, 1)} if last else {}))
        own = 45 + slope * line + news * surprise + rng.normal(0, 2, n)
        return against(rows.with_columns(value=own), rows.with_columns(value=45 + line))

    assert adds(world) == pytest.approx(RUNS * bool(news), abs=1)


def test_rescaling_the_baselines_log_odds_adds_nothing():
    def world(rng, n=3000):
        z = rng.normal(0, 3, n)
        rows = daily(n, p=expit(0.4 * z), outcome=rng.random(n) < expit(0.4 * z))
        return against(rows, rows.with_columns(p=expit(z)))

    assert adds(world) <= 1


def test_a_lead_that_comes_of_answering_later_drives_nobody_out_of_the_confidence_set():
    rng, n = np.random.default_rng(0), 300
    news = rng.normal(size=(3, n)).cumsum(axis=0)
    rows = daily(n, 30, outcome=news[2] > 0)
    late, early = (
        rows.with_columns(p=ndtr(news[step] / np.sqrt(2 - step)), made_at=days(np.arange(n) + day))
        for step, day in [(1, 25), (0, 2)]
    )
    found = foreseal.evaluate(against(late, early), baseline="rival").to_dict()
    assert found["forecasters"]["m"]["reasons"] == ["answered_later"]
    assert set(found["confidence_set"]) == {"m", "rival"}


def test_holding_losers_longer_is_no_fall_in_skill():
    def falls(rng, n=300):
        wins, entry = rng.random(n) < 0.7, np.sort(rng.integers(0, 700, n))
        held = np.where(wins, rng.integers(1, 5, n), rng.integers(10, 60, n))
        times = {"entry": days(entry), "exit": days(entry + held), "ticker": np.arange(n) % 50}
        prices = {"entry_price": 100.0, "exit_price": np.where(wins, 105.0, 95.0)}
        trades = pl.DataFrame({**times, **prices, "side": "long", "notional": 1000.0})
        return "after_the_fall" in str(foreseal.trade(trades, 0, 0, 0).to_dict())

    assert sum(falls(np.random.default_rng(n)) for n in range(60)) <= 2


def test_numeric_questions_may_differ_in_form():
    quantiles = daily(4, outcome=1.0, **{"q_0.25": 0.5, "q_0.75": 2.0})
    curves = daily(8, outcome=1.0, cdf_0=0.1, cdf_2=0.8).tail(4)
    skipping = against(curves, curves.head(1).with_columns(pl.when(False).then(pl.col("^cdf.*$"))))
    both = pl.concat([quantiles, skipping], how="diagonal").with_columns(type=pl.lit("numeric"))
    assert foreseal.evaluate(both).record.frame["missing"].to_list() == [False] * 8 + [True]


def bets(yes, no, n=40):
    odds = {"odds_yes": np.resize(yes, n), "odds_no": np.resize(no, n)}
    return foreseal.odds(daily(n, p=0.6, outcome=np.arange(n) % 3 > 0, **odds), commission=0)


def test_american_odds_pay_what_their_decimal_form_does_and_percent_is_refused():
    assert str(bets(["-125", "+150"], ["+105", "-200"])) == str(bets([1.8, 2.5], [2.05, 1.5]))
    with pytest.raises(foreseal.InputError, match="neither decimal nor American"):
        bets([55, 40], [49, 64])
