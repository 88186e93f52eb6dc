"""A standing as the fold holds it: the JSON of `rating_schemas.Standing`, far cheaper to build."""

from functools import cache
from typing import Any, ClassVar

import msgspec
from msgspec.structs import asdict

# A standing's `tag`, then the values of the fields that its subclass adds. None without a subclass.
OwnPart = tuple[Any, ...] | None


class Standing(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """A model that needs more fields subclasses this. The public `Standing` must have them too."""

    rating: int
    games: int
    wins: int
    draws: int
    losses: int
    peak: int
    provisional: bool
    log_id: str

    # The name of a field that only this subclass has. It identifies a stored standing's class.
    tag: ClassVar[str] = ""
    # The fields that `rating.changed` has too.
    announced: ClassVar[tuple[str, ...]] = ()

    def exported(self) -> dict[str, Any]:
        """The fields that the model's `set` needs to recreate this standing."""
        return asdict(self)


COMMON_FIELDS = len(Standing.__struct_fields__)


@cache
def kinds() -> dict[str, type[Standing]]:
    """The subclasses of `Standing`, by tag."""
    return {kind.tag: kind for kind in Standing.__subclasses__()}


def common_part(it: Standing) -> tuple[int, int, int, int, int, int, bool, str]:
    return it.rating, it.games, it.wins, it.draws, it.losses, it.peak, it.provisional, it.log_id
