"""`tokenpulse check` takes the flags of `serve`."""

from proxy.cli.flags.serve import add_arguments

__all__ = ["add_arguments"]
