"""What the maker of a policy should hear, though it is no error."""

import warnings
from collections.abc import Iterable, Sequence


class PolicyWarning(UserWarning):
    """The base of mflq's warnings."""


class UnstableWarning(PolicyWarning):
    """The policy leaves its plant unstable, as a discounted optimum can."""


class FreeModeWarning(PolicyWarning):
    """No cost sees a mode on the unit circle, so the optimal gain leaves it there."""


class SetpointWarning(PolicyWarning):
    """The plant does not rest at x_ref without a u_ref."""


def warn(found: Iterable[Sequence[str]], *, depth: int = 1) -> None:
    """Raise Go's pairs of a class and a message, at the line that called `depth` frames up."""
    for kind, message in found:
        warnings.warn(message, globals()[kind], stacklevel=depth + 2)
