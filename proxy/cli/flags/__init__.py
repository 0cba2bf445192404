"""Each command's flags, apart from the command, so that `--help` and a mistyped flag are answered at once.

A module here imports no library, and nothing that does a command's work. A flag whose value needs more than that
imports it when it is given.
"""
