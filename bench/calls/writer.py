"""Seeded prose and source code. No passage comes twice, so only what a real prompt would repeat is recognised."""

from functools import cache
from random import Random

_VOCABULARY_WORDS = 5000
_WORDS_A_SENTENCE = (6, 22)
_SENTENCES_A_PARAGRAPH = (2, 6)
# Quotes, backslashes, tabs and newlines are escaped in JSON, which makes code dearer to parse than prose.
_CODE_LINES = (
    "def {}_{}(self, {}: str) -> None:",
    '    {} = self.{}.get("{}", [])',
    "    if not {}.{} or {} is None:",
    '        raise ValueError(f"no {} in {{{}!r}}: {}\\n")',
    "    return [{}({}) for _ in {}]",
    "    # {} {} {}",
    "    {}.{}({}=True)",
)


class Writer:
    def __init__(self, seed: str) -> None:
        self.random = Random(seed)

    def words(self, count: int) -> list[str]:
        return self.random.choices(_vocabulary(), k=count)

    def identifier(self, prefix: str) -> str:
        return f"{prefix}_{self.random.getrandbits(96):024x}"

    def path(self) -> str:
        return f"src/{'/'.join(self.words(3))}.py"

    def prose(self, characters: int) -> str:
        text = ""
        while len(text) < characters:
            sentences = [self._sentence() for _ in range(self.random.randint(*_SENTENCES_A_PARAGRAPH))]
            text += " ".join(sentences) + "\n\n"
        return text[:characters]

    def code(self, characters: int) -> str:
        """With line numbers, as an agent's tool shows a file."""
        text, line = "", self.random.randrange(500)
        while len(text) < characters:
            line += 1
            text += f"{line:>6}\t{self.random.choice(_CODE_LINES).format(*self.words(3))}\n"
        return text[:characters]

    def _sentence(self) -> str:
        return " ".join(self.words(self.random.randint(*_WORDS_A_SENTENCE))).capitalize() + "."


@cache
def _vocabulary() -> list[str]:
    """Real prompts are seldom pure ASCII, and one other character changes how Python holds the whole text."""
    random = Random(0)
    words = ["".join(random.choices("etaoinshrlumwyp", k=random.randint(2, 9))) for _ in range(_VOCABULARY_WORDS)]
    return [*words, "café", "naïve", "—", "→"]
