"""For each op, a function that adds a valid node of it to a draft."""

from collections.abc import Callable

from scripts.fuzzing.draft import Draft

Draw = Callable[[Draft, str], object]
DRAWS: dict[str, Draw] = {}


def draws(ops: str) -> Callable[[Draw], Draw]:
    def register(draw: Draw) -> Draw:
        DRAWS.update(dict.fromkeys(ops.split(), draw))
        return draw

    return register
