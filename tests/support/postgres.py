"""A real PostgreSQL server, or a skip where none is installed."""

import pytest

from bench.common.postgres import PASSWORD, programs_folder, run_sql, running_postgres

__all__ = ["PASSWORD", "need_postgres", "run_sql", "running_server"]


def need_postgres():
    if not programs_folder():
        pytest.skip("PostgreSQL is not installed")


def running_server():
    need_postgres()
    return running_postgres()
