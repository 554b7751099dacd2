"""A language model behind any OpenAI-compatible endpoint, which may search and answer again."""

import logging
import os
import re
import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Annotated, Any, Self
from urllib.parse import parse_qsl, urlsplit

import orjson
from pydantic import AfterValidator, Field, JsonValue, model_validator

from foreseal.core.protocol import Profile
from foreseal.core.types.base import ForecastType, UnusableError
from foreseal.errors import InputError
from foreseal.forecasters.council import Combine, combined
from foreseal.forecasters.interface import Context, Forecast, NoAnswerError, View, abstention
from foreseal.forecasters.language.endpoint import KEEP_KEYS_OUT, OPTIONAL_FIELDS, Endpoint, Limits
from foreseal.forecasters.language.prompts import LanguageModel, PromptSettings, Task
from foreseal.plurals import counted
from foreseal.text.replies import abstains, answer_keys, read_answer

_ALIAS = re.compile(r"(?<![a-z])(?:latest|auto|default|current)(?![a-z])|^~|@main$", re.I)
_SNAPSHOT = re.compile(r"20\d\d-?[01]\d-?[0-3]\d|[-_][01]\d[0-3]\d\b|[@:][0-9a-f]{12}")
_SEARCHING = re.compile(
    r"(?<![a-z])(?:online|search|sonar|deep-?research|browsing|groq/compound)(?![a-z])", re.I
)
_SEARCH_FIELDS = re.compile(r"search|plugins|tools|grounding")
_FAILED_ENDINGS = {
    "length": "the reply was cut off",
    "max_tokens": "the reply was cut off",
    "content_filter": "the model refused",
    "refusal": "the model refused",
    "botched": "the server could not read the model's reply",
}
_SEARCH_TOOL = {
    "type": "function",
    "function": {
        "name": "search",
        "description": "Search the documents that have been published so far, by keywords.",
        "parameters": {
            "type": "object",
            "properties": {"query": {"type": "string"}},
            "required": ["query"],
        },
    },
}
_LAST_STEP = "There will be no more searches. Give your answer now."
_MOST_SEARCHES_A_STEP = 8
_TOKENS = ("prompt_tokens", "completion_tokens", "cost")
# For estimates: the tokens of a bare answer, of one with reasons, and of one search's results.
_BRIEF, _REASONED, _FOUND = 15, 400, 400


def _completions_url(url: str) -> str:
    try:
        parts = urlsplit(url.strip())
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid or re.search(r"[^!-~]", url.strip()):
        raise ValueError("write the server's address, such as http://localhost:8080/v1")
    queried = {name for name, _ in parse_qsl(parts.query, keep_blank_values=True)}
    if "@" in parts.netloc or parts.fragment or queried - {"api-version"}:
        raise ValueError(f"{KEEP_KEYS_OUT}. Take out the login or query, and use `key_env`")
    path = parts.path.rstrip("/") or "/v1"
    whole = path.removesuffix("/chat/completions") + "/chat/completions"
    return parts._replace(path=whole).geturl()


class ChatSettings(PromptSettings, Limits):
    url: Annotated[str, AfterValidator(_completions_url)]
    # OpenRouter's name for the one provider that may answer.
    provider: str | None = None
    quantizations: tuple[str, ...] = ()
    structured: bool = True
    # Unset, it is 0 where the server allows that.
    temperature: float | None = Field(default=None, ge=0)
    max_tokens: int | None = Field(default=None, gt=0)
    seed: int | None = None
    # How many times each question is asked, and how the answers become one.
    samples: int = Field(default=1, ge=1, le=1000)
    combine: Combine = "mean"
    # How many turns it may spend on searching the study's context.
    search_steps: int = Field(default=0, ge=0, le=100)
    # Further fields of the request, such as `reasoning_effort`.
    extra: dict[str, JsonValue] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _asks_one_model_and_holds_no_key(self) -> Self:
        if taken := sorted(self.extra.keys() & {"model", "models", "messages", "stream", "n"}):
            raise ValueError(f"`extra` may not set `{taken[0]}`. Remove it")
        if self.search_steps and "tools" in self.extra:
            raise ValueError("`search_steps` sets the request's tools. Remove them from `extra`")
        key = os.environ.get(self.key_env or "", "").strip()
        named = any(re.search(r"api.?key|authorization", name, re.I) for name in self.extra)
        if named or (len(key) >= 12 and key in f"{self.url} {self.extra}"):
            raise ValueError(f"{KEEP_KEYS_OUT}. Take it out of `url` or `extra`, and use `key_env`")
        if self.max_calls and self.max_calls < self.most_calls:
            raise ValueError(f"one answer may take {self.most_calls} calls. Raise `max_calls`")
        return self

    @property
    def most_calls(self) -> int:
        """For one answer."""
        return self.samples * (self.search_steps + 1)

    @property
    def fields(self) -> dict[str, Any]:
        """What every request says, beside its model and its messages."""
        stated = {} if self.temperature is None else {"temperature": self.temperature}
        only = {"only": [self.provider], "allow_fallbacks": False, "require_parameters": True}
        sizes = {"quantizations": self.quantizations} if self.quantizations else {}
        return stated | ({"provider": only | sizes} if self.provider else {}) | self.extra


class Chat(LanguageModel[ChatSettings]):
    settings_type = ChatSettings
    operational = frozenset(Limits.model_fields)
    optional = frozenset({"samples", "combine", "search_steps"})

    def __init__(self, settings: ChatSettings, context: Context) -> None:
        super().__init__(settings, context)
        self.concurrency = settings.concurrency
        searches = _SEARCHING.search(settings.id) or any(map(_SEARCH_FIELDS.search, settings.extra))
        pinned = False if _drift(settings) else True if _SNAPSHOT.search(settings.id) else None
        self.profile = Profile(language_model=True, searches=bool(searches), pinned=pinned)
        self._endpoint: Endpoint | None = None
        self._opening = threading.Lock()
        self._is_refused: dict[str, bool] = {}
        # The prompts whose answers rest on fewer samples than were asked for.
        self._short: list[str] = []

    def answer_format(self, target: ForecastType, may_abstain: bool = False) -> str:
        pairs = (f"{orjson.dumps(key).decode()}: <number>" for key in answer_keys(target))
        wanted = f"Give your answer as JSON, {{{', '.join(pairs)}}}, with {target.meaning}."
        return wanted + " If you do not know, give null in place of any number." * may_abstain

    def answers(self, tasks: Sequence[Task]) -> list[Forecast]:
        return list(map(self._answer, tasks))

    def resume(self, earlier: Forecast) -> None:
        detail = earlier.detail or {}
        if earlier.values is not None:
            refused = detail.get("unsupported", ())
            # A model that searches is sent the schema only at its last step, if it gets there.
            unsent = {"response_format"} - set(refused) if self.settings.search_steps else ()
            self._is_refused |= {n: n in refused for n in OPTIONAL_FIELDS if n not in unsent}

    def expected_usage(self, prompt: str) -> dict[str, float | None]:
        """It is taken to use all its steps, and a token to be four characters."""
        settings, steps = self.settings, self.settings.search_steps
        calls = settings.most_calls
        given = calls * (len(f"{settings.system or ''}{prompt}") / 4 + steps * _FOUND / 2)
        usual = _BRIEF if settings.structured else _REASONED
        written = calls * min(usual, settings.max_tokens or usual)
        cost = settings.price.of(given, written) if settings.price else None
        return {"calls": calls, "input_tokens": given, "output_tokens": written, "cost": cost}

    def prepare(self) -> Any:
        with self._opening:
            if not self._endpoint:
                s = self.settings
                self._endpoint = Endpoint(s.url, s, self._is_refused)
                if reason := _drift(s):
                    logging.getLogger("foreseal").warning(f"`{s.id}` is not pinned: {reason}")
            return self._endpoint

    def close(self) -> None:
        if self._endpoint:
            self._endpoint.client.close()
        if short := len(self._short):
            self._short.clear()
            logging.getLogger("foreseal").warning(
                f"`{self.settings.id}` gave {counted(short, 'answer')} from fewer than its "
                f"{self.settings.samples} samples, since the others failed or could not be used."
            )

    def _answer(self, task: Task) -> Forecast:
        settings, view = self.settings, task.view
        if view and settings.search_steps:
            if not view.can_search:
                raise InputError("`search_steps` needs documents. Give the study some `context`.")
            view = view.for_one_answer()
        # A probe's task has no view: it is asked once, and may not search.
        searched = view if settings.search_steps else None
        count = settings.samples if view else 1
        with self.prepare().admitting(settings.most_calls if view else 1):
            samples, turns = self._sampled(task, searched, count)
        usable = [sample for sample in samples if sample.values]
        # Another model's samples are another forecaster's.
        usual = [served for served, _ in Counter(each.served for each in usable).most_common(1)]
        usable = [sample for sample in usable if sample.served in usual]
        answer = (usable or samples)[-1]
        if 0 < len(usable) < count:
            self._short.append(task.prompt)
        detail = {"prompt": task.prompt, "requested": settings.id, **(answer.detail or {})}
        if count > 1:
            details = [sample.detail or {} for sample in samples]
            detail["abstained"] = all("abstained" in each for each in details)
            detail["replies"] = [each.get("reply", "") for each in details]
            detail["samples"] = [sample.values for sample in samples]
        if usable and task.target:
            values = combined([s.values or () for s in usable], task.target, settings.combine)
            answer = answer._replace(values=values)
        reasoning = "\n\n".join(filter(None, (turn.get("reasoning") for turn in turns)))
        whole = answer._replace(detail=detail | {"usage": _total(turns)})
        return whole.noting(reasoning=reasoning, searches=searched and searched.searches)

    def _sampled(
        self, task: Task, view: View | None, count: int
    ) -> tuple[list[Forecast], list[dict[str, Any]]]:
        """Return the samples, and every call that was paid for. A fault loses no good sample."""
        samples, turns = list[Forecast](), list[dict[str, Any]]()
        for sample in range(count):
            try:
                # It keeps the calls that came before a fault.
                turns.extend(self._talk(task, view, sample))
                samples.append(_read(turns[-1], task))
            except NoAnswerError as fault:
                if not any(each.values for each in samples):
                    fault.detail = {"usage": _total(turns)} if turns else None
                    raise
                samples.append(Forecast(None, problem=str(fault)))
        return samples, turns

    def _talk(self, task: Task, view: View | None, sample: int) -> Iterator[dict[str, Any]]:
        """Yield what is kept of each call for one answer.

        Few servers take tools and a schema together, so the schema waits for the last step.
        """
        messages, tools = self.messages(task.prompt), {"tools": [_SEARCH_TOOL]} if view else {}
        for step in range(self.settings.search_steps if view else 0):
            reply = self._call(messages, tools, sample)
            yield (kept := _kept(reply))
            message = reply["choices"][0]["message"]
            calls = message.get("tool_calls") if isinstance(message.get("tool_calls"), list) else []
            if not calls and (reply.get("is_refusal") or _read(kept, task).values):
                return
            # Some servers demand their own reasoning and signatures back.
            own = {name: value for name, value in message.items() if value not in (None, [])}
            messages += [{"content": None if calls else "", **own, "role": "assistant"}]
            messages += _results(calls, view)
            if not calls or step == self.settings.search_steps - 1:
                messages.append({"role": "user", "content": _LAST_STEP})
                break
        no_more = {**tools, "tool_choice": "none"} if view else {}
        yield _kept(self._call(messages, no_more, sample, task))

    def _call(
        self, messages: list[Any], more: dict[str, Any], sample: int, task: Task | None = None
    ) -> Any:
        """With a `task`, the reply is held to its schema."""
        settings = self.settings
        seed = {} if settings.seed is None else {"seed": settings.seed + sample}
        request = {"model": settings.id, "messages": messages, **seed, **settings.fields, **more}
        if settings.search_steps and not more:
            request.pop("tool_choice", None)
        wishes = {
            # Samples at 0 would all be the same.
            "temperature": 0 if settings.samples == 1 else None,
            "max_tokens": settings.max_tokens,
            "response_format": _schema(task) if task and settings.structured else None,
        }
        wishes = {name: v for name, v in wishes.items() if v is not None and name not in request}
        return self.prepare().complete(request, wishes)


def _schema(task: Task) -> dict[str, Any] | None:
    if not task.target:
        return None
    keys, kind = answer_keys(task.target), ["number", "null"] if task.may_abstain else "number"
    schema = {
        "type": "object",
        "properties": {key: {"type": kind} for key in keys},
        "required": keys,
        "additionalProperties": False,
    }
    named = {"name": "forecast", "strict": True, "schema": schema}
    return {"type": "json_schema", "json_schema": named}


def _results(calls: Sequence[Any], view: Any) -> Iterator[dict[str, Any]]:
    """Answer every call of a tool. A wrong one gets its correction, and costs only its step."""
    for place, call in enumerate(each for each in calls if isinstance(each, dict)):
        content = 'The only tool is search, and it takes {"query": "some words"}.'
        try:
            name, given = call["function"]["name"], call["function"]["arguments"]
            query = (orjson.loads(given) if isinstance(given, str) else given)["query"]
            if place >= _MOST_SEARCHES_A_STEP:
                content = f"One step may hold {_MOST_SEARCHES_A_STEP} searches."
            elif name == "search":
                content = "\n".join(view.search(query)) or "Nothing was found."
        except (KeyError, TypeError, orjson.JSONDecodeError):
            # A server refuses a conversation that holds a call which it cannot read.
            call["function"] = {"name": "search", "arguments": "{}"}
        yield {"role": "tool", "tool_call_id": call.get("id"), "content": content}


def _read(kept: dict[str, Any], task: Task) -> Forecast:
    served, problem = kept.get("model"), _FAILED_ENDINGS.get(kept.get("finish_reason", ""))
    if problem or not task.target:
        return Forecast(None, kept, problem, served)
    try:
        if task.may_abstain and abstains(kept["reply"]):
            return abstention(task.target)._replace(served=served).noting(**kept)
        return Forecast(read_answer(kept["reply"], task.target), kept, None, served)
    except UnusableError as error:
        return Forecast(None, kept, str(error), served)


def _total(turns: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """A refused call has no usage, and costs nothing."""
    used = [turn["usage"] for turn in turns if "usage" in turn]
    columns = {name: [usage[name] for usage in used] for name in _TOKENS}
    sums = {name: None if None in column else sum(column) for name, column in columns.items()}
    return {**(used[0] if len(used) == 1 else {}), **sums, "calls": len(turns)}


def _drift(settings: ChatSettings) -> str | None:
    """Say why other weights could answer under the same name."""
    if _ALIAS.search(settings.id):
        return "it is an alias, which can move to another model. Name a dated version."
    if urlsplit(settings.url).hostname == "openrouter.ai" and not settings.provider:
        return "OpenRouter may send each question to another provider. Set `provider`."
    return None


def _kept(reply: dict[str, Any]) -> dict[str, Any]:
    choice = reply["choices"][0]
    message = choice["message"]
    is_own_refusal = message.get("refusal") and not reply.get("is_refusal")
    words = {
        "model": reply.get("model"),
        "fingerprint": reply.get("system_fingerprint"),
        "provider": reply.get("provider"),
        "reasoning": message.get("reasoning_content") or message.get("reasoning"),
        "refusal": message.get("refusal"),
        "finish_reason": "refusal" if is_own_refusal else choice.get("finish_reason"),
    }
    return {
        "reply": _text(message.get("content")),
        **{name: text for name, text in words.items() if text and isinstance(text, str)},
        **{name: reply[name] for name in ("usage", "unsupported") if reply.get(name)},
    }


def _text(content: Any) -> str:
    """Return a message's content, which some servers send as a list of parts."""
    if isinstance(content, list):
        parts = (p for p in content if isinstance(p, dict) and p.get("type") == "text")
        return "".join(str(part.get("text", "")) for part in parts)
    return "" if content is None else str(content)
