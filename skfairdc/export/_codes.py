"""From categories to their codes, in ONNX operators that match as ``Categories.code`` does."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np
from onnx import TensorProto

from skfairdc.export._graph import Graph
from skfairdc.export._patterns import blank, meaning_the_same, spelt_like
from skfairdc.inputs import meaning
from skfairdc.inputs._categories import UNSEEN, Categories

_EXACT_INTEGERS = 2**53  # up to which a double holds them all
_MOST_PATTERN = 30_000  # characters of one expression, for which RE2 has memory enough
_NUMBER = r"\s*[-+]?(?:\d{1,15}(?:\.\d{0,99})?|\.\d{1,99})(?:[eE][-+]?\d{1,2})?\.?\s*"
_DIGITS = 7  # of a fraction, that ``meaning`` keeps


@dataclass(frozen=True)
class CodedColumn:
    """An input of shape (n, 1), its categories, and the code of an empty cell."""

    values: str
    categories: Categories
    empty: int

    def exact_codes(self, graph: Graph) -> str:
        """Those of the values that are spelt as in training, and ``UNSEEN`` for the others."""
        names = self.categories.names
        if are_numbers(self.categories):
            table = {name: code for code, name in enumerate(names) if name is not None}
            return graph.look_up(self.values, table | {np.nan: self.empty}, UNSEEN)
        texts = [str(name) for name in names if name is not None]
        table = {text: self.categories.code(text) for text in texts} | {"": self.empty}
        return graph.look_up(self.values, table, UNSEEN)

    def all_codes(self, graph: Graph, exact: str) -> str:
        """The ``exact`` codes, with a closer look at the values that they leave unseen."""

        def amend(branch: Graph) -> str:
            places = branch("Transpose", branch("NonZero", branch("Equal", exact, UNSEEN)))
            values = branch("GatherND", self.values, places)
            match = self._number_codes if are_numbers(self.categories) else self._text_codes
            return branch("ScatterND", exact, places, match(branch, values))

        return graph.amended(exact, _any_unseen(graph, exact), amend)

    def _text_codes(self, graph: Graph, texts: str) -> str:
        # A text fits at most one pattern. So one expression for each binary digit of the
        # pattern's number finds it, however many there are.
        codes = graph("Expand", UNSEEN, graph("Shape", texts))
        for patterns in _in_batches(self._patterns()):
            digits = []
            for digit in range(len(patterns).bit_length()):
                union = "|".join(p for number, p in enumerate(patterns, 1) if number >> digit & 1)
                fits = graph("RegexFullMatch", texts, pattern=union)
                digits.append(graph("Mul", graph("Cast", fits, to=TensorProto.INT64), 1 << digit))
            number = reduce(partial(graph, "Add"), digits)
            codes = graph("Max", codes, graph("Gather", [UNSEEN, *patterns.values()], number))
        if not self._numeric_meanings():
            return codes
        is_number = graph("RegexFullMatch", texts, pattern=_NUMBER)
        written = graph("Where", is_number, texts, np.array("NaN", object))
        numbers = graph("Cast", written, to=TensorProto.DOUBLE)
        return graph("Max", codes, self._number_codes(graph, numbers))

    def _number_codes(self, graph: Graph, numbers: str) -> str:
        """By their meaning, in which a fraction is rounded."""
        size = graph("Floor", graph("Div", graph("Log", graph("Abs", numbers)), np.log(10)))
        scale = graph("Pow", 10.0, graph("Sub", _DIGITS - 1.0, size))
        rounded = graph("Div", graph("Round", graph("Mul", numbers, scale)), scale)
        is_whole = graph("Equal", numbers, graph("Round", numbers))
        table = self._numeric_meanings() or {np.nan: UNSEEN}
        return graph.look_up(graph("Where", is_whole, numbers, rounded), table, UNSEEN)

    def _numeric_meanings(self) -> dict[float, int]:
        keys = {code: meaning(self.categories.names[code]) for code in self._told_by_meaning()}
        return {key: code for code, key in keys.items() if _is_double(key)}

    def _told_by_meaning(self) -> set[int]:
        keys = [meaning(name) for name in self.categories.names] * self.categories.by_meaning
        counts = Counter(keys)
        return {code for code, key in enumerate(keys) if counts[key] == 1}

    def _patterns(self) -> Iterator[tuple[str, int]]:
        yield blank(), self.empty
        by_meaning = self._told_by_meaning()
        for code, name in enumerate(self.categories.names):
            if code in by_meaning:
                yield meaning_the_same(name), code
            elif name is not None and str(name).strip():
                yield spelt_like(name), code


def are_numbers(categories: Categories) -> bool:
    """Whether they are passed as doubles, and not as text."""
    named = [name for name in categories.names if name is not None]
    return bool(named) and all(map(_is_double, named))


def category_codes(graph: Graph, columns: Sequence[CodedColumn]) -> str:
    """Of shape (columns, n). A negative code is none of the named categories."""
    exact = [column.exact_codes(graph) for column in columns]

    def amend(branch: Graph) -> str:
        pairs = zip(columns, exact, strict=True)
        return branch.stacked([each.all_codes(branch, codes) for each, codes in pairs])

    codes = graph.stacked(exact)
    return graph.amended(codes, _any_unseen(graph, codes), amend)


def _any_unseen(graph: Graph, codes: str) -> str:
    return graph("LessOrEqual", graph("ReduceMin", codes, keepdims=0), UNSEEN)


def _is_double(value: object) -> bool:
    return isinstance(value, float) or (isinstance(value, int) and abs(value) <= _EXACT_INTEGERS)


def _in_batches(patterns: Iterator[tuple[str, int]]) -> Iterator[dict[str, int]]:
    batch: dict[str, int] = {}
    for pattern, code in patterns:
        if batch and sum(map(len, batch)) + len(pattern) > _MOST_PATTERN:
            yield batch
            batch = {}
        batch[pattern] = code
    yield batch
