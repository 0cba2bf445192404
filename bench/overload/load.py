"""The closed loop: each connection makes its next call as soon as the last one is answered."""

import asyncio
import itertools
from collections import Counter
from contextlib import closing
from time import monotonic

import httptools

from bench.common.answer import Answer
from bench.common.apis import OPENAI
from bench.common.chat import question, system_text
from bench.common.prompts import asked, request_body
from bench.common.sockets import READ_BYTES
from bench.overload.upstream import ANSWER_TOKENS, answer_to

# A call waits behind one from every other connection, which takes a few seconds at worst.
HUNG_SECONDS = 60
# Keeps a refused connection from spinning.
_RETRY_SECONDS = 0.1


class WrongAnswer(Exception):
    pass


class Load:
    def __init__(self, port: int, prompt_kb: float) -> None:
        self._port = port
        self._system = system_text(prompt_kb)
        self._serials = itertools.count()
        self.answered = 0
        self.failures: Counter[str] = Counter()

    async def apply(self, connections: int, seconds: float) -> None:
        """Starts no call after `seconds`, and returns when the last one has ended."""
        deadline = monotonic() + seconds
        await asyncio.gather(*(self._keep_calling(deadline) for _ in range(connections)))

    async def _keep_calling(self, deadline: float) -> None:
        while monotonic() < deadline:
            try:
                await self._use_a_connection(deadline)
            except (WrongAnswer, OSError, httptools.HttpParserError) as error:
                self.failures[str(error) if isinstance(error, WrongAnswer) else type(error).__name__] += 1
                await asyncio.sleep(_RETRY_SECONDS)

    async def _use_a_connection(self, deadline: float) -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", self._port)
        with closing(writer):
            while monotonic() < deadline:
                async with asyncio.timeout(HUNG_SECONDS):
                    await self._call(reader, writer)
                self.answered += 1

    async def _call(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        body = request_body(OPENAI, self._system, asked(question(next(self._serials))), ANSWER_TOKENS, stream=False)
        writer.write(OPENAI.request(self._port, body))
        answer = Answer()
        while not answer.complete:
            if not (data := await reader.read(READ_BYTES)):
                raise WrongAnswer("connection closed")
            answer.feed(data)
        if answer.status != 200:
            raise WrongAnswer(f"HTTP {answer.status}")
        if answer.body != answer_to(body):
            raise WrongAnswer("wrong body")
