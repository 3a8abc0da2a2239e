"""Finds the amounts of money in a customer's words, for the stand-in."""

import re
from decimal import Decimal
from typing import NamedTuple

_SMALL = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
_SMALL += "seventeen eighteen nineteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_VALUES = {
    **{word: value for value, word in enumerate(_SMALL.split())},
    **{word: value * 10 for value, word in enumerate(_TENS.split(), 2)},
    **{word: value for value, word in enumerate("零一二三四五六七八九")},
    "两": 2,
}
_SCALES = {"hundred": 100, "thousand": 1000, "十": 10, "百": 100, "千": 1000}
_WORD = "|".join(rf"\b{word}\b" if word.isascii() else word for word in _VALUES | _SCALES)
_IN_WORDS = re.compile(rf"(?:{_WORD})(?:(?:[ -]| and )?(?:{_WORD}))*")

_NUMBER = re.compile(
    r"(?<![\d.,:/-])(?<!\de)-?(?:\d{1,3}(?:,\d{3})+(?!\d)(?:\.\d+)?|\d+(?:[.,]\d+)?|\.\d+)(?![.:/-]?\d)"
)
_SHARE = re.compile(r"\s*(?:%|percent)")
_GLUED = re.compile("[a-z万]")
_CENTS = re.compile(r"\s*cents?\b")
_CURRENCY_BEFORE = re.compile(r"(?:[$¥€£]|usd|rmb|cny|eur)\s*$")
_CURRENCY_AFTER = re.compile(r"\s*(?:[$¥€£元块]|cent|dollar|buck|euro?|pound|yuan|usd|rmb|cny)")
_CUE_BEFORE = re.compile(
    r"(?:refund|reimburse|return|back|amount|退款?|退回|退还|退我|金额)(?: me| of| is|是|为)?[\s:]*$"
)
_CUE_AFTER = re.compile(r"\s*(?:[.,!?;。]|$|(?:on|for|from|of|off|to|and|back|please|would|refund|coupon|voucher)\b)")
_FOR_ORDER = re.compile(r"\s*(?:on|for|from) (?:order )?\s*#")
_NOT_ASKED = re.compile(r"(?:paid|cost|bought|ordered|not|付了|花了|买了)[\s$¥€£]*$")
_COUNTS = re.compile(
    r"\s*[个件天次下台只号月年周]|\s*(?:(?:item|hour|day|week|month|year|piece|order|time)s?|st|nd|rd|th)\b"
)


class Amount(NamedTuple):
    """So much money or, if `share`, that part of the whole."""

    value: Decimal
    share: bool = False


def amounts(text: str) -> list[Amount] | None:
    """`text` is in lower case, with # for each order id. None if it has numbers that may or may not be money."""
    text = _IN_WORDS.sub(_in_digits, re.sub(r"\bhalf\b(?: of| the)*|一半", " 50% ", text))
    text = re.sub(r"^(?:all|everything)\b|\bin full\b|\bfull\b(?= refund| amount|$)|全额|^全部", " 100% on # ", text)
    text = re.sub(r"(\d)点(\d)", r"\1.\2", re.sub(r"(\d)[块元](\d)(?:[毛角](\d)?)?", r"\1.\2\3元", text))
    marked, likely, unclear = [], [], False
    for number in _NUMBER.finditer(text):
        before, end = text[max(number.start() - 20, 0) : number.start()], number.end()
        value = Decimal(re.sub(r",(?=\d{3})", "", number[0]).replace(",", "."))
        if _COUNTS.match(text, end) or _NOT_ASKED.search(before):
            continue
        amount = Amount(value / 100 if _CENTS.match(text, end) else value)
        if share := _SHARE.match(text, end):
            amount, end = Amount(value / 100, share=True), share.end()
        has_currency = _CURRENCY_BEFORE.search(before) or _CURRENCY_AFTER.match(text, end)
        if _GLUED.match(text, end) and not _CURRENCY_AFTER.match(text, end):
            unclear = True
        elif has_currency or _CUE_BEFORE.search(before) or _FOR_ORDER.match(text, end):
            marked.append(amount)
        elif value % 1 or _CUE_AFTER.match(text, end):
            likely.append(amount)
        else:
            unclear = True
    return marked or likely or (None if unclear else [])


def _in_digits(match: re.Match[str]) -> str:
    # Alone, these are mostly not numbers: "the blue one", 一直, 十分.
    if match[0] in ("one", "一", "十") and not _CURRENCY_AFTER.match(match.string, match.end()):
        return match[0]
    total = group = scale = 0
    for word in re.findall(_WORD, match[0]):
        if word in _VALUES:
            group += _VALUES[word]
        elif word == "hundred":
            group = (group or 1) * 100
        else:
            scale = _SCALES[word]
            total, group = total + (group or 1) * scale, 0
    # 一百五 is 150: a last digit straight after a scale counts in the scale below.
    return str(total + group * (scale // 10 if re.search("[百千][^零十]$", match[0]) else 1))
