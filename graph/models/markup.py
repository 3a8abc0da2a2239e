"""Calls that a model wrote into its text, which are neither run nor shown."""

import regex

from ...storage.values import storable
from .reply import Json, Listener
from .thinking import Thinking

# Every repeat is bounded, so little text is ever held back and a search is linear.
FLAGS = regex.VERBOSE | regex.IGNORECASE | regex.MULTILINE | regex.ASCII
OPENING = r"(?=[<\[{`✿]) (?:```\w{0,12}\s{0,8})?"
FIRST_KEY = r"""(?:\[\s{0,16})? \{\s{0,16} (?:["'](?:type|id)["']:\s?["'][\w-]{1,64}["'],\s{0,16}){0,2} ["']"""
NAME_KEY = r"""(?:name|tool|tool_name|function|action)["']\s?:\s?["']"""
MARKUP = regex.compile(
    OPENING
    + r"""(?:
        </?(?:\w{1,16}:)?(?:tool[_-]?(?:calls?|use|code)|function[_-]?calls?)[\s>]  # Qwen, GLM, Hermes, Claude
      | <(?:function|invoke|tool)(?:=|\s{1,8}name\s?=)                              # Llama, Qwen Coder
      | <[|｜]\s?(?:tool[_▁]?call|python_tag|DSML|action_start)                      # Kimi, DeepSeek, Llama
      | <\|channel\|>\w{1,12}\sto=                                                  # gpt-oss
      | \[TOOL_(?:CALLS?|REQUEST)\]                                                 # Mistral, LM Studio
      | ```(?:tool_code|tool_call|function_call)                                    # Gemma, Gemini
      | ✿FUNCTION✿                                                                  # older Qwen
      | FIRST_KEY (?:
            (?:tool_calls?|function_call|tool_uses|function)["']\s?:\s{0,16}[\[{]
          | NAME_KEY [\w.-]{1,80}["']\s{0,16},\s{0,16}["'](?:arguments|parameters|args|action_input|tool_input)["']
          | arguments["']\s?:\s{0,16}\{
        )
    )""".replace("FIRST_KEY", FIRST_KEY).replace("NAME_KEY", NAME_KEY),
    FLAGS,
)
# These could be ordinary text, so they count only if they name a tool.
TOOL = r"(?P<tool>[\w-]{1,64})"
NAMING = (
    regex.compile(rf"""{OPENING} (?: {FIRST_KEY}{NAME_KEY}{TOOL}["'] | <{TOOL}[\s>/] | \[{TOOL}\( )""", FLAGS),
    regex.compile(rf"""^(?: Action:\s{TOOL}\s | (?:functions\.)?{TOOL} (?:\(\w{{0,64}}\s?[)={{"']|\s?\{{) )""", FLAGS),
)
# Each of those patterns starts with a line, or with one of these characters.
ORDINARY = regex.compile(r"[^\n<\[{`✿]+")


def clean(text: str) -> str:
    """Text that any database and any provider will take: no NUL, no half of a surrogate pair."""
    return storable(text.replace("\0", ""))


def find_markup(text: str, tools: list[Json], start: int = 0) -> int | None:
    """Where the first written call begins."""
    found = [match.start()] if (match := MARKUP.search(text, start)) else []
    for pattern in NAMING:
        for match in pattern.finditer(text, start):
            if any(tool["function"]["name"] == match["tool"] for tool in tools):
                found.append(match.start())
                break
    return min(found, default=None)


def find_unsure(text: str, start: int) -> int:
    """Where the text's end begins to look like the first part of a written call."""
    matches = (match for pattern in (MARKUP, *NAMING) for match in pattern.finditer(text, start, partial=True))
    return min((match.start() for match in matches if match.partial), default=len(text))


class Screen:
    """Passes streamed text to a listener, less reasoning and whatever may yet turn out to be a written call."""

    def __init__(self, listener: Listener, tools: list[Json]) -> None:
        self._listener = listener
        self._tools = tools
        self._thinking = Thinking()
        self._shown: list[str] = []
        self._tail = "\n"  # the last character shown, then the text held back
        self._half_pair = ""
        self._closed = False

    def feed(self, piece: str) -> None:
        piece, self._half_pair = self._half_pair + piece, ""
        if "\ud800" <= piece[-1:] <= "\udbff":
            piece, self._half_pair = piece[:-1], piece[-1]
        piece, void = self._thinking.feed(clean(piece))
        if void:
            self.retract()
        if self._closed or not piece:
            return
        text = self._tail + piece
        if len(self._tail) == 1 and ORDINARY.fullmatch(text):
            end = len(text)
        else:
            end = find_unsure(text, 1)
            if (start := find_markup(text, self._tools, 1)) is not None and start <= end:
                end, self._closed = start, True
        self._show(text[1:end])
        self._tail = text[end - 1 :]

    def finish(self, text: str) -> None:
        """Show the rest of the accepted text."""
        shown = "".join(self._shown)
        if not text.startswith(shown):
            self.retract()
            shown = ""
        self._show(text[len(shown) :])

    def retract(self) -> None:
        if self._shown:
            self._listener.retract()
        self._shown, self._tail, self._closed = [], "\n", False

    def _show(self, piece: str) -> None:
        if piece:
            self._shown.append(piece)
            self._listener.text(piece)
