"""What the runs of one target leave on disk: the corpus, the finds and the totals."""

import json
import traceback
from dataclasses import asdict, dataclass
from hashlib import sha1
from pathlib import Path

from bench.fuzz.oracles import Broken


@dataclass(slots=True)
class Totals:
    executions: int = 0
    cpu_seconds: float = 0.0


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.corpus, self.finds = path / "corpus", path / "finds"
        self.engine_log, self._totals = path / "engine.log", path / "totals.json"
        for each in (self.corpus, self.finds):
            each.mkdir(parents=True, exist_ok=True)

    def add_seed(self, data: bytes) -> None:
        (self.corpus / sha1(data).hexdigest()).write_bytes(data)

    def totals(self) -> Totals:
        return Totals(**json.loads(self._totals.read_bytes())) if self._totals.exists() else Totals()

    def save(self, totals: Totals) -> None:
        (draft := self._totals.with_suffix(".new")).write_text(json.dumps(asdict(totals)))
        draft.replace(self._totals)

    def keep(self, data: bytes, error: BaseException) -> None:
        """Of each kind of find, the shortest input is kept, with its traceback beside it."""
        file = self.finds / sha1(kind_of(error).encode()).hexdigest()[:10]
        if not file.exists() or len(data) < file.stat().st_size:
            file.write_bytes(data)
            story = "".join(traceback.format_exception(error, limit=-12))
            file.with_suffix(".txt").write_text(story, errors="backslashreplace")

    def found(self) -> list[Path]:
        return [file for file in sorted(self.finds.iterdir()) if not file.suffix]


def kind_of(error: BaseException) -> str:
    """The rule that was broken, or else the exception's type and the product's function that met it."""
    if isinstance(error, Broken):
        return f"broken: {error}"
    names = [(frame.f_globals["__name__"], frame.f_code.co_name) for frame, _ in traceback.walk_tb(error.__traceback__)]
    module, function = ([name for name in names if name[0].startswith("proxy.")] or names)[-1]
    return f"{type(error).__name__} in {module}.{function}"
