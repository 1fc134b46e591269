"""What a parameter may be. Each estimator lists a rule for those that matter."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np

Seed: TypeAlias = int | np.random.RandomState | None


@dataclass(frozen=True)
class Rule:
    text: str
    allows: Callable[[Any], bool]

    def __or__(self, other: "Rule") -> "Rule":
        return Rule(f"{self.text}, or {other.text}", lambda value: self.allows(value) or other.allows(value))


def one_of(*choices: object) -> Rule:
    def allows(value: object) -> bool:
        return (value is None or isinstance(value, str | Real | np.bool_)) and value in choices

    return Rule(" or ".join(map(repr, choices)), allows)


def number(text: str, holds: Callable[[Any], bool]) -> Rule:
    return Rule(text, lambda value: isinstance(value, Real) and holds(value))


NONE = one_of(None)
FALSE = one_of(False)
FLAG = one_of(False, True)
COUNT = Rule("a whole number from 1", lambda value: isinstance(value, Integral) and 1 <= int(value) < 2**63)
POSITIVE = number("a finite number above 0", lambda value: 0 < value < math.inf)
NOT_NEGATIVE = number("a finite number from 0", lambda value: 0 <= value < math.inf)
SHARE = number("a number from 0 to 1", lambda value: 0 <= value <= 1)
INFINITE = one_of(math.inf)
ARRAY = Rule("an array", lambda value: isinstance(value, list | tuple) or hasattr(value, "shape"))
