"""A figure beside the goal that it is held to."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Literal

from bench.common.table import markdown_table, number


@dataclass(frozen=True)
class Verdict:
    title: str
    bound: Literal["at most", "at least"]
    goal: float
    # None where it could not be measured, which is no pass.
    figure: float | None

    @property
    def met(self) -> bool:
        if self.figure is None:
            return False
        return self.figure <= self.goal if self.bound == "at most" else self.figure >= self.goal

    def as_json(self) -> dict[str, object]:
        return asdict(self) | {"met": self.met}


def verdict_table(verdicts: Sequence[Verdict]) -> str:
    rows = [[each.title, f"{each.bound} {each.goal:,g}", number(each.figure), _word(each)] for each in verdicts]
    return markdown_table(["goal", "bound", "figure", "verdict"], rows)


def _word(verdict: Verdict) -> str:
    if verdict.figure is None:
        return "NOT MEASURED"
    return "met" if verdict.met else "MISSED"
