"""Signatures that print briefly, so that help() opens with words."""

import inspect
from collections.abc import Iterable

WIDTH = 160  # two lines of a terminal
_WRAPPERS = (classmethod, staticmethod)
_OWN_MODULES = ("mflq.", "namedtuple_")  # a class may also hold functions of the standard library


class BriefSignature(inspect.Signature):
    """Holds every parameter and type, but prints no types, and only the keywords that fit."""

    __slots__ = ()

    def __str__(self) -> str:
        bare = [each.replace(annotation=each.empty) for each in self.parameters.values()]
        text = str(inspect.Signature(bare))
        while len(text) > WIDTH and bare[-1].kind >= inspect.Parameter.KEYWORD_ONLY:
            bare.pop()
            text = f"{str(inspect.Signature(bare))[:-1]}, ...)"
        return text

    def format(self, **_: object) -> str:
        """What help() calls from Python 3.13 on."""
        return str(self)


def abridge(public: Iterable[object]) -> None:
    """Give brief signatures to these functions, and to the methods of these classes."""
    for each in public:
        for member in vars(each).values() if isinstance(each, type) else [each]:
            function = member.__func__ if isinstance(member, _WRAPPERS) else member
            if inspect.isfunction(function) and function.__module__.startswith(_OWN_MODULES):
                vars(function)["__signature__"] = BriefSignature.from_callable(function)
