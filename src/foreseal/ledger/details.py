"""The columns that a record gains from what models were told and said, and from their probes."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import date
from typing import Any

import orjson
import polars as pl

from foreseal.core.protocol import Profile
from foreseal.ledger.content import Contents
from foreseal.ledger.entries import USAGE, Version
from foreseal.ledger.store import Ledger

_TEXTS = ("prompt", "reply", "reasoning", "searches")
DETAIL = pl.Struct(dict.fromkeys((*_TEXTS, "abstained", "usage"), pl.String))
_RECALLED = {"series": pl.String, "question": pl.String}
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


class Probes:
    """What probes found of each series. A council is given what they found of its members."""

    def __init__(self, ledger: Ledger, current: Version) -> None:
        self._found: dict[str, list[dict[str, Any]]] = {}
        for _, probe in ledger.entries("probe", before=current.before):
            self._found.setdefault(probe["series"], []).append(probe)
        ids = {series["name"]: series["id"] for series in current.series}
        for series in current.series:
            if series["identity"]["model"] == "council":
                members = (ids.get(name, "") for name in series["identity"]["settings"]["members"])
                self._found[series["id"]] = [p for m in members for p in self._found.get(m, ())]

    def profile(self, series: str, stored: Profile) -> Profile:
        """The latest day counts, whichever probe found it."""
        found = self._found.get(series, [])
        dated = [probe for probe in found if probe["recalls_until"]]
        latest: Mapping[str, Any] = max(dated[::-1], key=lambda p: p["recalls_until"], default={})
        return replace(
            stored,
            recalls_until=date.fromisoformat(latest["recalls_until"]) if latest else None,
            # One member's recall may end where another's goes on.
            recall_ended=bool(latest.get("recall_ended")) and latest["series"] == series,
            probed_by_name=bool(found and found[-1].get("by_name")),
        )

    def with_recall(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Add `propensity` and `recall_gain`. Among a council's members, the surest counts."""
        recalled = [
            (series, question, *figures)
            for series, probes in self._found.items()
            for probe in probes
            for question, figures in probe.get("recalled", {}).items()
        ]
        if not recalled:
            return rows
        frame = pl.DataFrame(recalled, _RECALLED | _RECALL, orient="row")
        surest = frame.sort("propensity", maintain_order=True).unique(list(_RECALLED), keep="last")
        return rows.join(surest, list(_RECALLED), "left", maintain_order="left")
