"""Checks on a policy's settings, which may come as text from the command line."""

from skipbench.errors import InputError


def check_flags(**settings: object) -> None:
    for name, value in settings.items():
        if value not in (True, False):
            raise InputError(f"{name} must be true or false, not {value!r}")


def check_range(name: str, value: object, most: float) -> None:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value <= most:
        raise InputError(f"{name} must be a number from 0 to {most:g}, not {value!r}")
