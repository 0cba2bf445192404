"""What an object keeps alive."""

import gc
from array import array
from types import FunctionType

from msgspec import Struct, structs


def held_by(root, marker):
    """The types of the strings that hold `marker`, among everything that `root` keeps alive."""
    # Each item is kept, or a later one could be given its id.
    seen, waiting, found = {}, [root], []
    while waiting:
        item = waiting.pop()
        if id(item) in seen or type(item).__name__ in ("module", "type", "ABCMeta", "StructMeta", "Loop", "Logger"):
            continue
        seen[id(item)] = item
        if _holds(item, marker):
            found.append(type(item))
        waiting += _referents(item)
    return found


def _holds(item, marker):
    if isinstance(item, str):
        return marker in item
    return isinstance(item, bytes | bytearray | array) and marker.encode() in bytes(item)


def _referents(item):
    """The garbage collector leaves out what cannot be in a cycle: a table's string keys, and a Segment's fields."""
    if isinstance(item, FunctionType):
        # Its globals would lead to the whole program, and a test's own hook to the test's servers.
        return [item.__closure__, item.__defaults__] if str(item.__module__).startswith("proxy.") else []
    if isinstance(item, Struct):
        return list(structs.astuple(item))
    return [*gc.get_referents(item), *(dict.keys(item) if isinstance(item, dict) else ())]
