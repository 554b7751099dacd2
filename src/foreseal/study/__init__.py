"""The study file: what is forecast, by whom, over which period and against what."""

import glob
import os
import tomllib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from foreseal.errors import InputError
from foreseal.read.files import as_utf8
from foreseal.study.model import Plan
from foreseal.study.settings import checked

# Templates start each value that the user must supply with these words.
UNSET = "FILL IN"
MAX_BYTES = 10_000_000


class Study(NamedTuple):
    path: Path
    plan: Plan

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker may have been started in another folder."""
        return Study, (self.path.absolute(), self.plan)

    @property
    def folder(self) -> Path:
        return self.path.parent

    @property
    def ledger(self) -> Path:
        return ledger_path(self.path)

    def files(self, patterns: Sequence[str] | None = None) -> list[Path]:
        """Return the files that `data`, or other patterns, name from the study's folder."""
        wanted = self.plan.data if patterns is None else patterns
        return list(dict.fromkeys(file for pattern in wanted for file in self._matching(pattern)))

    def _matching(self, pattern: str) -> list[Path]:
        relative = os.path.expanduser(pattern.replace("\\", "/"))  # noqa: PTH111
        if (exact := self.folder / relative).is_file():
            return [exact]
        names = glob.glob(relative, root_dir=self.folder, recursive=True)  # noqa: PTH207
        # "*.csv" does not mean the empty template that `init` left beside the study.
        paths = {self.folder / name for name in names} - {template_path(self.path)}
        if files := sorted(filter(Path.is_file, paths), key=str):
            return files
        fix = "Paths start at the study's folder."
        if exact.is_dir():
            fix = f"Name the files in that folder, such as `{Path(relative, '*.csv').as_posix()}`."
        raise InputError(f"{self.path}: no file matches `{pattern}`. {fix}")


def ledger_path(path: str | Path) -> Path:
    """Return the ledger of a study file, or a ledger itself."""
    return Path(path).with_suffix(".ledger")


def template_path(study: Path) -> Path:
    return study.with_name(f"{study.stem}-record.csv")


def load_study(path: str | Path) -> Study:
    """Read and check a study file. This runs none of its code."""
    path = Path(path)
    table = _read_toml(path)
    if unset := list(_unset_keys(table)):
        raise InputError(f"{path}: these are still to be filled in: {', '.join(unset)}.")
    return Study(path, checked(Plan, table, str(path)))


def _read_toml(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise InputError(f"{path}: no such study file. `foreseal init KIND` writes one.")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path}: a study file is at most {MAX_BYTES:,} bytes. Is this one?")
    text = as_utf8(path.read_bytes(), str(path), "UTF-8 TOML").decode()
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: not valid TOML: {error}.") from None


def _unset_keys(table: dict[str, Any], prefix: str = "") -> Iterator[str]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _unset_keys(value, f"{prefix}{key}.")
        elif any(str(v).startswith(UNSET) for v in (value if isinstance(value, list) else [value])):
            yield prefix + key
