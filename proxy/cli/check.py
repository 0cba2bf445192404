"""Validate the settings, and print each route's base_url."""

import logging
import os
from argparse import Namespace

from proxy.cli.configuration import route_table, settings_from
from proxy.errors import CannotRun, printable
from proxy.history.database import Unavailable, store_at
from proxy.pipeline.sharing.client import Client
from proxy.relay.routes import Routes
from proxy.runtime.listening import origin


def run(options: Namespace) -> int:
    settings = settings_from(options)
    if (log := settings.log) and (log.is_dir() or not os.access(log if log.exists() else log.parent, os.W_OK)):
        raise CannotRun(f"log: cannot append to {log}; name a writable file in a folder that exists")
    if url := settings.cache.store_url:
        Client(url.get_secret_value())
    if settings.history is not None:
        _check_history(settings.history.get_secret_value())
    table = route_table(Routes(settings), origin(settings.host, settings.port, settings.tls_cert_file is not None))
    print(f"The settings are valid.\n{table}")
    return 0


def _check_history(source: str) -> None:
    """A store that is only absent is no fault of the settings, and `serve` would start without it."""
    store = store_at(source)
    try:
        store.inspect()
    except Unavailable as error:
        logging.getLogger("tokenpulse").warning(printable(f"history: {store.name} could not be checked ({error})"))
