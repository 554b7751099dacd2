"""The columns that a record gains from what models were told and said, and from their probes."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import date, timedelta
from typing import Any

import orjson
import polars as pl

from foreseal.core.protocol import MARGIN_DAYS, Profile
from foreseal.hashing import content_hash
from foreseal.ledger.content import Contents
from foreseal.ledger.entries import USAGE, Version, versions
from foreseal.ledger.store import Ledger

_TEXTS = ("prompt", "reply", "reasoning", "searches")
DETAIL = pl.Struct(dict.fromkeys((*_TEXTS, "abstained", "usage"), pl.String))
_RECALLED = {"series": pl.String, "question": pl.String}
_ASKED = [*_RECALLED, "asked_at"]
_SPAN = {"since": pl.Date, "until": pl.Date}
_RECALL = dict.fromkeys(("propensity", "recall_gain"), pl.Float64)
# No verdict rests on these.
DETAILS = (*_TEXTS, "abstained", *(f"usage_{name}" for name in USAGE))


def with_details(forecasts: pl.DataFrame, lines: bytes, contents: Contents) -> pl.DataFrame:
    """Put `DETAILS` in the place of `detail`, unless none of these entries has any."""
    details, forecasts = forecasts["detail"].struct.unnest(), forecasts.drop("detail")
    if not any(map(pl.Series.count, details)):
        return forecasts
    usage = pl.col("usage")
    used = {
        f"usage_{name}": usage.str.json_path_match(f"$.{key}").cast(pl.Float64, strict=False)
        for name, key in USAGE.items()
    }
    used["usage_calls"] = used["usage_calls"].fill_null(pl.when(usage.is_not_null()).then(1))
    if b'"prompt":{' in lines:
        details = details.with_columns(prompt=_whole_prompts(lines, contents))
    details = details.select(*_TEXTS, pl.col("abstained") == "true", **used)
    details = details.cast(dict.fromkeys(used.keys() - {"usage_cost"}, pl.Int64), strict=False)
    return forecasts.hstack(details) if any(map(pl.Series.count, details)) else forecasts


def _whole_prompts(lines: bytes, contents: Contents) -> pl.Series:
    """A round's members mostly have one prompt, and their rows then share its memory."""
    places: dict[str | None, int] = {}
    prompts = (contents.prompt_of(orjson.loads(line)) for line in lines.split(b"\n"))
    codes = [places.setdefault(p if isinstance(p, str) else None, len(places)) for p in prompts]
    return pl.Series(list(places), dtype=pl.String).gather(codes)


def weights_id(settings: Mapping[str, Any]) -> str:
    """A language model is its server and id, or its weights, however it is asked."""
    files = sorted(v for k, v in settings.get("files", {}).items() if k.endswith(".safetensors"))
    place = settings["url"].partition("?")[0] if "url" in settings else settings["revision"]
    return content_hash(files or [place, settings["id"]])


def _models_in(
    model: str, settings: Mapping[str, Any], since: date = date.min, until: date = date.max
) -> Iterator[tuple[str, date, date]]:
    """Yield each language model behind an identity, and the days between which it is asked."""
    if (model := model.lower()) in ("chat", "local"):
        yield weights_id(settings), since, until
    elif model == "council":
        for member in settings["members"].values():
            yield from _models_in(member[0], member[1], since, until)
    elif model == "family":
        cutoffs = sorted(settings["members"])
        starts = [date.fromisoformat(cutoff) + timedelta(MARGIN_DAYS + 1) for cutoff in cutoffs]
        for cutoff, start, stop in zip(cutoffs, starts, [*starts[1:], until], strict=True):
            name, own = settings["members"][cutoff]
            yield from _models_in(name, own, max(since, start), min(until, stop))


class Probes:
    """What probes found of each model, for every series that rests on it, retired or not.

    Unless `shared`, a finding stays with the series that was probed, as early exports have it.
    """

    def __init__(self, ledger: Ledger, current: Version, *, shared: bool = True) -> None:
        probes = [entry.body for entry in ledger.entries("probe", before=current.before)]
        history = versions(ledger)[: current.number] if probes else []
        known = {series["id"]: series["identity"] for old in history for series in old.series}
        models = {
            key: [*_models_in(each["model"], each["settings"])] for key, each in known.items()
        }
        for probe in probes:
            probe.setdefault("weights", [each for each, *_ in models.get(probe["series"], ())])
        self._found: dict[str, list[dict[str, Any]]] = {}
        self._single: set[str] = set()
        self._masked = {key for key, each in known.items() if each["kind"].get("mask")}
        if not shared:
            for probe in probes:
                self._found.setdefault(probe["series"], []).append(probe)
            ids = {series["name"]: series["id"] for series in current.series}
            for series in (s for s in current.series if s["identity"]["model"] == "council"):
                members = (ids.get(name, "") for name in series["identity"]["settings"]["members"])
                self._found[series["id"]] = [p for m in members for p in self._found.get(m, ())]
            return
        # The last has the say, and a quick probe must not undo a full one.
        probes.sort(key=lambda probe: len(probe.get("recalled", ())))
        for key, own in models.items():
            self._found[key] = [
                {**probe, "since": since, "until": until}
                for probe in probes
                for weights, since, until in own
                if weights in probe["weights"]
            ]
        self._single = {key for key, each in known.items() if each["model"] in ("chat", "local")}

    def profile(self, series: str, stored: Profile) -> Profile:
        """The latest day counts, whichever probe found it."""
        found, is_single = self._found.get(series, []), series in self._single
        # A checkpoint may well remember what its family asked of an earlier one.
        dated = [p for p in found if p["recalls_until"] and p.get("since", date.min) == date.min]
        # Recall with no end was dated for a series with a cutoff, and cannot stand in for one.
        can_date = any(p["series"] == series or p.get("recall_ended") for p in dated)
        dated = dated if can_date or stored.cutoff or not is_single else []
        latest: Mapping[str, Any] = max(dated[::-1], key=lambda p: p["recalls_until"], default={})
        # One member's recall may end where another's goes on.
        is_whole = is_single or latest.get("series") == series
        # What only a named series was probed for can cost a masked one its `better`, and no more.
        own = [p for p in found if not stored.masked or p["series"] in self._masked]
        return replace(
            stored,
            recalls_until=date.fromisoformat(latest["recalls_until"]) if latest else None,
            recall_ended=bool(latest.get("recall_ended")) and is_whole,
            probed_by_name=bool(own and own[-1].get("by_name")),
        )

    def with_recall(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Add `propensity` and `recall_gain`. Among several recollections, the surest counts."""
        recalled = [
            (series, question, probe.get("since", date.min), probe.get("until", date.max), *figures)
            for series, probes in self._found.items()
            for probe in probes
            for question, figures in probe.get("recalled", {}).items()
        ]
        if not recalled:
            return rows
        frame = pl.DataFrame(recalled, _RECALLED | _SPAN | _RECALL, orient="row")
        frame = frame.join(rows.select(_ASKED), list(_RECALLED), maintain_order="left")
        frame = frame.filter(
            pl.col("asked_at").dt.date().is_between("since", "until", closed="left")
        )
        surest = frame.sort("propensity", maintain_order=True).unique(_ASKED, keep="last")
        return rows.join(surest.drop(*_SPAN), _ASKED, "left", maintain_order="left")
