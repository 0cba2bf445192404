"""Which calls need a price, and which have one. The report and the metrics both take their share priced from here."""

from proxy.model import Outcome

# Amounts are held in whole billionths of a dollar. A float adds those exactly up to nine million dollars, so a sum
# is the same in whichever order the calls come, and however they were summarised.
NANODOLLARS = 10**9
# No call costs as much, so a larger figure is a mistake or in another unit.
MAX_DOLLARS = 10**6
# No model worked on these, and nobody is billed for them.
TURNED_AWAY = frozenset({Outcome.HTTP_ERROR, Outcome.REFUSED, Outcome.UNREACHABLE})


def nanodollars_of(dollars: object) -> int | None:
    """None for what is no price."""
    if (type(dollars) is float or type(dollars) is int) and 0 <= dollars <= MAX_DOLLARS:
        return round(dollars * NANODOLLARS)
    return None


def is_billable(spent: int | None, outcome: str, model: object, generation: bool, input_tokens: float | None) -> bool:
    """A call that was cut off is, since the provider may have billed it.

    Embeddings, images and speech name a model. A list of models or of files names none.
    """
    if spent:
        return True
    return outcome not in TURNED_AWAY and (bool(model) or generation or input_tokens is not None)
