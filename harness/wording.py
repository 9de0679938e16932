"""The text in and around a user's functions, found by following their references without running them."""

import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from skipbench.digest import digest

Defined = FunctionType | type | ModuleType

_LIBRARIES = ("langchain", "langgraph", "skipbench", "pydantic", "openai", "anthropic", "httpx")


class Wording:
    """All that `roots` lead to in the user's code. A subclass may look inside a framework's objects too."""

    def __init__(self, *roots: Any) -> None:
        self._packages: set[str] | None = None
        # The first walk enters no code, so it finds just the callables that the roots hold.
        held = [item for item in self._walk(roots) if callable(item)]
        self._packages = {_package(item if isinstance(item, FunctionType | type) else type(item)) for item in held}
        self.reached = list(self._walk(roots))

    def digest(self) -> str:
        return digest(sorted({word for item in self.reached for word in self.words(item)}))

    def is_users(self, item: Defined) -> bool:
        """In a package that defines a root, or in none that is installed. Upgrading a library then changes nothing."""
        package = _package(item)
        if self._packages is None or package in sys.stdlib_module_names or package.startswith(_LIBRARIES):
            return False
        folders = Path(getattr(sys.modules.get(package), "__file__", None) or "").parts
        return package in self._packages or not {"site-packages", "dist-packages"} & set(folders)

    def words(self, item: Any) -> Iterator[str]:
        # One word in ASCII is a key, an address or a path, which differ between machines.
        if isinstance(item, str) and (len(item.split(maxsplit=1)) > 1 or not item.isascii()):
            yield str(item)
        elif isinstance(item, FunctionType) and self.is_users(item):
            constants = (value for code in _codes(item.__code__) for value in code.co_consts)
            yield from (str(value) for value in constants if isinstance(value, str | float) and value != item.__doc__)

    def parts(self, item: Any) -> list[Any]:
        if isinstance(item, FunctionType):
            return self._reached_by(item)
        if isinstance(item, MethodType):
            return [item.__func__, item.__self__]
        if isinstance(item, staticmethod | classmethod | property):
            return [item.fget if isinstance(item, property) else item.__func__]
        if isinstance(item, partial):
            return [item.func, item.args, item.keywords]
        if isinstance(item, dict | list | tuple | set | frozenset):
            return list(item.values() if isinstance(item, dict) else item)
        kind = item if isinstance(item, type) else type(item)
        if not self.is_users(kind):
            return []
        # A pydantic class is a schema that the model is shown.
        described = [field.description for field in getattr(kind, "model_fields", {}).values()]
        defined = [pair for base in kind.__mro__ if self.is_users(base) for pair in vars(base).items()]
        members = [value for name, value in defined if name == "__call__" or not name.startswith("__")]
        return [*described, *members, *([] if item is kind else getattr(item, "__dict__", {}).values())]

    def _walk(self, roots: tuple[Any, ...]) -> Iterator[Any]:
        # Holding each object keeps its id from being used again.
        seen: dict[int, Any] = {}
        waiting = list(roots)
        while waiting:
            if id(item := waiting.pop()) not in seen:
                seen[id(item)] = item
                yield item
                waiting += self.parts(item)

    def _reached_by(self, function: FunctionType) -> list[Any]:
        parts: list[Any] = [function.__defaults__, function.__kwdefaults__, getattr(function, "__wrapped__", None)]
        for cell in function.__closure__ or ():
            try:
                parts.append(cell.cell_contents)
            except ValueError:
                continue
        if self.is_users(function):
            codes = list(_codes(function.__code__))
            names = {name for code in codes for name in code.co_names}
            parts += [function.__globals__.get(name) for name in names]
            modules = [part for part in parts if isinstance(part, ModuleType) and self.is_users(part)]
            parts += [vars(module).get(name) for module in modules for name in names]
            parts += [value for code in codes for value in code.co_consts if isinstance(value, tuple)]
        return parts


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for value in code.co_consts:
        if isinstance(value, CodeType):
            yield from _codes(value)


def _package(item: Defined) -> str:
    return (item.__name__ if isinstance(item, ModuleType) else item.__module__ or "").partition(".")[0]
