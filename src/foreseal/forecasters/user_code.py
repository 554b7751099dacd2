"""Finds, hashes and imports a user's own module."""

import ast
import hashlib
import sys
from collections.abc import Iterator
from importlib import import_module, invalidate_caches
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import resolve_name
from pathlib import Path
from types import ModuleType

from foreseal.errors import InputError
from foreseal.garbage import collect_as_usual


class UserCode:
    """A module, with what it imports from its own package and from the study's folder."""

    def __init__(self, module: str, folder: Path) -> None:
        self.module = module
        self.folder = str(folder.resolve())
        invalidate_caches()
        if self._spec(module) is None:
            raise InputError(f"there is no module `{module}` beside the study file or installed.")
        # Each module's hash, by name. Comments and layout do not count.
        self.hashes: dict[str, str] = {}
        self._follow(module)

    def load(self) -> ModuleType:
        """Import it afresh, so that the code which runs is the code that was hashed."""
        collect_as_usual()
        for name in self.hashes:
            sys.modules.pop(name, None)
        if self.folder in sys.path:
            sys.path.remove(self.folder)
        # It stays, for imports inside the user's functions.
        sys.path.insert(0, self.folder)
        # Cached bytecode would hide an edit of the same size within the same second.
        kept, sys.dont_write_bytecode = sys.dont_write_bytecode, True
        try:
            return import_module(self.module)
        finally:
            sys.dont_write_bytecode = kept

    def _follow(self, name: str) -> None:
        if not name or name in self.hashes or not self._is_own(name):
            return
        if (spec := self._spec(name)) is None:
            return
        tree = _parsed(spec)
        self.hashes[name] = hashlib.sha256(ast.unparse(tree).encode()).hexdigest()
        for imported in (name.rpartition(".")[0], *_imports(tree, spec.parent or "")):
            self._follow(imported)

    def _is_own(self, name: str) -> bool:
        top = name.partition(".")[0]
        beside = PathFinder.find_spec(top, [self.folder])
        # A mere folder that shares a name with an installed package is not that package.
        shadowed = beside and not beside.origin and top in sys.modules and _is_file(top)
        return top == self.module.partition(".")[0] or bool(beside and not shadowed)

    def _spec(self, name: str) -> ModuleSpec | None:
        """Find a module without running its packages."""
        parent, _, last = name.rpartition(".")
        places = [self.folder, *sys.path]
        if parent:
            above = self._spec(parent)
            places = list(above.submodule_search_locations or []) if above else []
        if spec := PathFinder.find_spec(last, places):
            spec.name = name
        return spec


def _is_file(module: str) -> bool:
    return getattr(sys.modules[module], "__file__", None) is not None


def _parsed(spec: ModuleSpec) -> ast.Module:
    if not spec.origin or not spec.origin.endswith(".py"):
        return ast.parse("")
    try:
        return ast.parse(Path(spec.origin).read_bytes())
    except SyntaxError as error:
        raise InputError(f"{spec.origin}, line {error.lineno}: {error.msg}.") from None


def _imports(tree: ast.Module, package: str) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            base = resolve_name("." * node.level + (node.module or ""), package)
            yield base
            yield from (f"{base}.{alias.name}" for alias in node.names)
