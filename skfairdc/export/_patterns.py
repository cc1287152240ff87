"""The spellings of a category as a regular expression, since ONNX cannot rewrite a text."""

import unicodedata
from collections.abc import Callable
from functools import cache
from typing import Any

from skfairdc.inputs import meaning
from skfairdc.inputs._spelling import ISO_DATE, MISSING_MARKS, SPACES, TRUTHS

_LAST_SPACE = 0xFEFF  # of Unicode's code points


def blank() -> str:
    """What ``str.strip`` leaves nothing of."""
    return _one_of(str.isspace) + "*"


def spelt_like(name: Any) -> str:
    """The name itself, but for spaces around it."""
    return blank() + "".join(map(_escaped, str(name).strip())) + blank()


def meaning_the_same(name: Any) -> str:
    """The name in any case and spacing, with accents composed or not. It is never blank."""
    key, space = meaning(name), _one_of(SPACES.fullmatch) + "*"
    if isinstance(key, str) and ISO_DATE.match(key):
        day, _, time = (part and spelt_like(part) for part in key.partition("T"))
        if time or len(key) == len("2000-01-01"):
            zeros = r"(?:\.0+)?(?:Z|\+00:?00)?"
            clock = f"[T ]{time}{zeros}" if time else f"(?:[T ]00:00(?::00)?{zeros})?"
            return day + clock + blank()
    words = {*MISSING_MARKS} if key is None else {str(key)}
    words |= {word for word, truth in TRUTHS.items() if truth == key}
    if key is not None and not (isinstance(key, str) and str(name).isascii()):
        # As it was written, with the signs that its meaning has replaced, such as ² or a leading 0.
        words.add(SPACES.sub("", str(name)).removesuffix("."))
    spellings = []
    for word in sorted(words - {""}):
        letters = space.join(map(_in_any_form, word)).replace(f"s{space}s", f"(?:s{space}s|ß)")
        # Only one full stop at the end is dropped from a meaning.
        spellings.append(rf"{letters}{space}\." + "?" * (not word.endswith(".")))
    spellings += [r"\.", _one_of(_is_invisible)] * (key is None)
    return f"{space}(?i:{'|'.join(spellings)}){space}"


def _is_invisible(letter: str) -> bool:
    return bool(SPACES.fullmatch(letter)) and not letter.isspace()


def _in_any_form(letter: str) -> str:
    parts = unicodedata.normalize("NFD", letter)
    if parts == letter:
        return _escaped(letter)
    return f"(?:{_escaped(letter)}|{''.join(map(_escaped, parts))})"


def _escaped(letter: str) -> str:
    return rf"\x{ord(letter):02x}" if letter.isascii() and not letter.isalnum() else letter


@cache
def _one_of(belongs: Callable[[str], Any]) -> str:
    """Any of the spaces that belong. RE2's own class of spaces has only ASCII's."""
    points = {point for point in range(_LAST_SPACE + 1) if belongs(chr(point))}
    firsts = sorted(point for point in points if point - 1 not in points)
    lasts = sorted(point for point in points if point + 1 not in points)
    spans = (sorted({first, last}) for first, last in zip(firsts, lasts, strict=True))
    return f"[{''.join('-'.join(_escaped(chr(end)) for end in span) for span in spans)}]"
