"""JSON Schema's regular expressions, read as ECMAScript means them and matched in bounded time."""

import re
import time
from collections.abc import Callable
from functools import cached_property, lru_cache
from typing import Any

from pydantic_core import SchemaError, SchemaValidator, core_schema

MAX_SECONDS = 0.25
"""The processor time that patterns may take over one call's arguments, besides an allowance for each text."""

_SECONDS_PER_TEXT = 0.00002
# The linear engine holds the GIL, so it gets only texts that it finishes at once.
_SHORT_TEXT = 2_000
_MAX_STEPS = 30_000_000
_SECONDS_WITH_GIL = 0.002

_SETS = {
    r"\d": "0-9",
    r"\D": r"\x00-/:-\U0010FFFF",
    r"\w": "0-9A-Za-z_",
    r"\W": r"\x00-/:-@\[-\^`\{-\U0010FFFF",
}
_ANY = r"\x00-\U0010FFFF"
_OUTSIDE_A_SET = {
    "[^]": f"[{_ANY}]",
    "[]": f"[^{_ANY}]",
    ".": r"[^\n\r\u2028\u2029]",
    "(?<": "(?P<",
    "{": r"\{",
    r"\b": r"(?a:\b)",
    r"\B": r"(?a:\B)",
}
_ESCAPE = r"\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|\\[upP]\{[^}]*\}|\\c[A-Za-z]|\\k<\w+>|\\0(?!\d)|\\."  # longest first
_POSIX_CLASS = r"\[:\^?[a-z]+:\]"
_SET = rf"\[\^?\](?!\])|\[\^?+\]?(?:\\.|{_POSIX_CLASS}|[^\]\\])*+\]"
_TOKEN = re.compile(rf"{_ESCAPE}|{_SET}|\(\?<(?![=!])|\{{(?!\d*,?\d*\}})|[$.]", re.DOTALL)
_TOKEN_IN_SET = re.compile(rf"-?\\[dDwWsS]-?|{_ESCAPE}|{_POSIX_CLASS}|[\[\]&~|]", re.DOTALL)


class TooSlow(Exception):
    """The patterns used up their time. The argument is the pattern that was being matched."""


class Matching:
    """The matching of one call's texts, which share one allowance of time."""

    _seconds_left = MAX_SECONDS

    def matches(self, pattern: str | re.Pattern[str], text: str) -> bool:
        """Whether `pattern` is found in `text`. A compiled one keeps Python's meaning. Raises `TooSlow`."""
        engines = compile_pattern(pattern)
        self._seconds_left += _SECONDS_PER_TEXT
        if self._seconds_left <= 0:
            raise TooSlow(pattern)
        linear = engines.linear if len(text) <= engines.longest_for_linear else None
        # Compiled before the clock starts.
        backtracking = None if linear else engines.backtracking
        started = time.thread_time()
        try:
            return linear(text) if linear else _backtrack(backtracking, text, self._seconds_left)
        except TimeoutError:
            raise TooSlow(pattern) from None
        finally:
            self._seconds_left -= time.thread_time() - started


def _backtrack(compiled: Any, text: str, seconds: float) -> bool:
    try:
        # Letting go of the GIL costs milliseconds in a busy process, so a quick match keeps it.
        return compiled.search(text, timeout=_SECONDS_WITH_GIL, concurrent=False) is not None
    except TimeoutError:
        return compiled.search(text, timeout=seconds, concurrent=True) is not None


class _Engines:
    def __init__(self, pattern: str) -> None:
        self._pattern = pattern
        # At worst, each character takes a step for each part of the pattern, with its counted repeats written out.
        repeats = [int(count) for count in re.findall(r"(\d{1,9}),?\}", pattern)]
        self.longest_for_linear = max(_SHORT_TEXT, _MAX_STEPS // (1 + len(pattern) * max([1, *repeats])))
        self.linear: Callable[[str], bool] | None
        try:
            self.linear = SchemaValidator(core_schema.str_schema(pattern=_translate(pattern, r"\z"))).isinstance_python
        except SchemaError:
            # pydantic's engine has no lookaround or backreference.
            self.linear = None
            _ = self.backtracking

    @cached_property
    def backtracking(self) -> Any:
        import regex  # Few schemas need it.

        try:
            return regex.compile(_translate(self._pattern, r"\Z"))
        except regex.error as error:
            raise ValueError(f"the pattern {self._pattern!r} is no regular expression: {error}") from None


class _PythonEngine:
    linear, longest_for_linear = None, 0

    def __init__(self, pattern: re.Pattern[str]) -> None:
        import regex

        # The two modules number their flags differently.
        flags = sum(getattr(regex, str(flag.name)) for flag in re.RegexFlag(pattern.flags))
        self.backtracking = regex.compile(pattern.pattern, flags | regex.VERSION0)


@lru_cache(maxsize=4096)
def compile_pattern(pattern: str | re.Pattern[str]) -> _Engines | _PythonEngine:
    """Raises `ValueError` if `pattern` is no regular expression."""
    return _Engines(pattern) if isinstance(pattern, str) else _PythonEngine(pattern)


def _translate(pattern: str, end: str) -> str:
    r"""Rewrite `pattern` for an engine that spells the very end of a text `end`. `\d`, `\w` and `\b` are ASCII."""
    dot_takes_newlines = re.search(r"\(\?[a-z]*s[a-z]*[:)]", pattern)

    def outside(match: re.Match[str]) -> str:
        token = match[0]
        if token in ("$", r"\Z", r"\z"):
            return end
        if token == "." and dot_takes_newlines:
            return token
        if token in _OUTSIDE_A_SET:
            return _OUTSIDE_A_SET[token]
        if token in _SETS:
            return f"[{_SETS[token]}]"
        if token.startswith("["):
            return f"[{_TOKEN_IN_SET.sub(_inside_a_set, token[1:-1])}]"
        return _escape(token)

    return _TOKEN.sub(outside, pattern)


def _inside_a_set(match: re.Match[str]) -> str:
    token = match[0]
    shorthand = token.strip("-")
    if shorthand in (*_SETS, r"\s", r"\S"):
        # A hyphen beside a shorthand is itself, and makes no range.
        return token.replace("-", r"\-").replace(shorthand, _SETS.get(shorthand, shorthand))
    if token == r"\b":
        return r"\x08"
    return "\\" + token if len(token) == 1 else _escape(token)


def _escape(token: str) -> str:
    """An escape of ECMAScript's, as both engines spell it."""
    if token.startswith(r"\k<"):
        return f"(?P={token[3:-1]})"
    if token.startswith(r"\u{"):
        code = int(token[3:-1], 16)
    elif token.startswith(r"\u") and len(token) > 2:
        code = ord(bytes.fromhex(token.replace(r"\u", "")).decode("utf-16-be"))
    elif token.startswith(r"\c") and len(token) > 2:
        code = ord(token[2]) % 32
    elif token == r"\0":
        code = 0
    elif len(token) == 2 and not (token[1].isascii() and token[1].isalnum()):
        # To the linear engine, \< and \> are the edges of a word.
        code = ord(token[1])
    else:
        return token
    return rf"\U{code:08X}"
