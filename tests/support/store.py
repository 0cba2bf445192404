"""A real Valkey server, with a client."""

import valkey

from bench.common.store import PASSWORD, Valkey
from tests.support.programs import program

__all__ = ["PASSWORD", "Store"]


class Store(Valkey):
    def __init__(self, stack, folder):
        program("valkey-server")
        super().__init__(folder)
        stack.callback(self.kill)
        self.client = stack.enter_context(valkey.Valkey.from_url(self.url))
