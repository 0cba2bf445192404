"""The relay benchmark's results as text."""

from collections.abc import Sequence

from bench.common.streams.summary import ADDED_DELAYS, COMPARED, DELAYS, Result
from bench.common.table import markdown_table, number

_DELAY_HEADINGS = ("token p50", "token p99", "first p50", "first p99")


def render(results: Sequence[Result]) -> str:
    sections = [
        "Delays are in ms. The direct row gives its own; the others give what they add to it.",
        markdown_table(
            ["target", "tokens/s", "CPU µs/token", *_DELAY_HEADINGS, "first samples", "peak MB", "failed"],
            [_row(result) for result in results],
        ),
    ]
    ratio_rows = [
        [f"{result.target} / {other}", *(number(ratios[name]) for name in COMPARED)]
        for result in results
        for other, ratios in result.ratios.items()
    ]
    if ratio_rows:
        sections.append(markdown_table(["ratio", "CPU/token", *_DELAY_HEADINGS, "memory"], ratio_rows))
    if problems := [f"{result.target}: {problem}" for result in results for problem in result.problems]:
        sections.append("\n".join(problems))
    return "\n\n".join(sections)


def _row(result: Result) -> list[str]:
    if not result.rounds:
        return [result.target, f"skipped: {result.skipped}" if result.skipped else "could not run"]
    median = result.median
    return [
        result.target,
        f"{median['tokens_per_second']:,.0f}" + (" saturated" if result.saturated else ""),
        number(median["cpu_per_token_us"]),
        *(number(median[name]) for name in (DELAYS if result.target == "direct" else ADDED_DELAYS)),
        f"{median['first_token_samples']:,.0f}",
        number(median["peak_resident_mb"]),
        str(result.failed_calls),
    ]
