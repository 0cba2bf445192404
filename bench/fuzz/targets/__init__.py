"""What is fuzzed. A target is a module with `seeds(data_folder)` and `check(data)`, which raises for a find."""

from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from types import ModuleType

CHECKOUT = Path(__file__).resolve().parents[3]


@dataclass(frozen=True, slots=True)
class Target:
    module: str
    # The packages under test. Their coverage is reported, and their strings are the words that mutations use.
    packages: tuple[str, ...]

    def load(self) -> ModuleType:
        """Not done sooner, since the fuzzer can follow only code that is imported under its eyes."""
        return import_module(f"{__name__}.{self.module}")

    def source_files(self) -> list[Path]:
        places = [CHECKOUT / package.replace(".", "/") for package in self.packages]
        return [file for place in places for file in sorted(place.rglob("*.py")) or [place.with_suffix(".py")]]


TARGETS = {
    "framing": Target("framing", ("proxy.framing", "proxy.dialects.parsing")),
    "dialects": Target(
        "dialects",
        ("proxy.dialects", "proxy.relay.usage.request", "proxy.relay.usage.stream", "proxy.relay.usage.chunks"),
    ),
    "saved-requests": Target(
        "saved_requests",
        ("proxy.cli.explain", "proxy.cache.explaining", "proxy.cache.explanation", "proxy.dialects.layouts"),
    ),
    "traces": Target("traces", ("proxy.replay.trace", "proxy.report.sources", "proxy.report.json_values")),
}
