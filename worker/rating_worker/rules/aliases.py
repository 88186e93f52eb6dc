"""The ids that `erase` gives to erased players.

An alias is known by its form alone, so every fold of the log keeps it off the boards.
"""

import re
from zlib import crc32

ALIAS_START = "erased-"
RANDOM_DIGITS = 16
# The display name shown in place of an alias.
FORMER_PLAYER = "Former player"
ALIAS = re.compile(f"{ALIAS_START}[0-9a-f]{{{RANDOM_DIGITS + 6}}}")


def alias_from(random_digits: str) -> str:
    """Makes an alias. Its checksum keeps a site's own `erased-...` ids from passing as aliases."""
    return f"{ALIAS_START}{random_digits}{crc32(random_digits.encode()) & 0xFFFFFF:06x}"


def is_alias(player_id: str | None) -> bool:
    if not player_id or not player_id.startswith(ALIAS_START):
        return False
    return player_id == alias_from(player_id[len(ALIAS_START) :][:RANDOM_DIGITS])


def shown_name(player_id: str, name: str | None = None) -> str:
    return FORMER_PLAYER if is_alias(player_id) else name or player_id
