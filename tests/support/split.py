"""Workers' recorders and their supervisor's inboxes in one process, joined by real channels."""

import asyncio
import os
import socket
from contextlib import asynccontextmanager

import msgspec
import pytest

from proxy.model import run_steps
from proxy.pipeline.recorder import Recorder
from proxy.runtime.workers.channel import Channel
from proxy.runtime.workers.inbox import Inbox
from proxy.runtime.workers.ledger import Ledger, new_ledger_file
from proxy.runtime.workers.remote import RemoteRecorder

END_OF_BATCH = ("nothing more",)


class Supervising:
    def __init__(self, diagnoser, pricer=None):
        self.diagnoser, self.records, self.lost = diagnoser, [], 0
        outputs = {"list": lambda call, _: self.records.append(call)}
        self.recorder = Recorder(diagnoser, outputs, self, pricer=pricer)

    def count_lost_records(self, count):
        self.lost += count

    def count_output_error(self, output):
        raise AssertionError(output)

    @asynccontextmanager
    async def worker(self):
        ends = [await Channel.over(end) for end in socket.socketpair()]
        descriptor = new_ledger_file()
        try:
            yield Worker(self, *ends, Ledger(descriptor))
        finally:
            os.close(descriptor)
            await asyncio.gather(*(end.close() for end in ends))


class Worker:
    def __init__(self, supervising, ours, theirs, ledger):
        self.recorder = RemoteRecorder(ours, ledger, supervising.diagnoser.key)
        self.inbox = Inbox(supervising.diagnoser, supervising.recorder, supervising, theirs, ledger)
        self.heard, self.questions = [], 0
        self._ours, self._theirs = ours, theirs

    async def be_heard(self, garbling=False):
        """The supervisor reads all that was sent. A worker that is paused gets no further than this."""
        self._ours.send(*END_OF_BATCH)
        while (message := await self._theirs.receive()) != END_OF_BATCH:
            self.heard.append(message)
            if garbling:
                with pytest.raises(msgspec.DecodeError):
                    await self.inbox.take((*message[:-1], b"\xc1"))
            else:
                await self.inbox.take(message)

    async def settle(self):
        while True:
            await self.be_heard()
            asked = self.questions
            self._theirs.send(*END_OF_BATCH)
            while (message := await self._ours.receive()) != END_OF_BATCH:
                self.questions += 1
                run_steps(self.recorder.prompts.reply(*message[1:]))
            if self.questions == asked:
                return
