"""The name of every key. Only the streams, `ratings`, `board` and `ruleset` are public."""

import re

from rating_worker.errors import SettingError

DEFAULT_REALM = "default"


class StateKeys:
    """One generation of state: the live one, or the one that a replay or restore is building."""

    def __init__(self, prefix: str) -> None:
        self.prefix = prefix
        # Hash: the commit token, the position, the origin, the totals and what is offloaded.
        self.realm = f"{prefix}realm"
        # Hash: player id -> name, flags, pools, and the latest record of their history.
        self.accounts = f"{prefix}accounts"
        # Hash: game id -> the number of its latest record.
        self.games = f"{prefix}games"
        # Set: the event ids that have counted.
        self.event_ids = f"{prefix}event-ids"
        # Hash: page number -> compressed records.
        self.journal = f"{prefix}journal"
        # Sorted set: the ids of the newest rejected entries, scored by their milliseconds.
        self.rejected = f"{prefix}rejected"
        # Sorted set, in text order: the search terms of each listed player.
        self.names = f"{prefix}names"
        # Sorted set, in text order: a sample of the records of each account's history.
        self.landmarks = f"{prefix}landmarks"
        # Sorted set, in text order: each account's games of the classes that its history omits.
        self.other_games = f"{prefix}other-games"
        # Hash: bucket -> a fingerprint of each game id and event id that is in the database.
        self.fingerprints = f"{prefix}fingerprints"
        # Hash: which of the boards and `names` have members. Redis keeps no empty key, so only this
        # tells a lost one from an empty one.
        self.filled = f"{prefix}filled"

    def ratings(self, pool: str) -> str:
        return f"{self.prefix}ratings:{pool}"

    def board(self, pool: str) -> str:
        return f"{self.prefix}board:{pool}"

    def filled_field(self, key: str) -> str:
        """Without the prefix, so that it still holds after a staged generation is renamed."""
        return key.removeprefix(self.prefix)

    def tables(self, pools: list[str]) -> list[str]:
        """Every key that the fold fills."""
        private = self.accounts, self.games, self.event_ids, self.journal, self.rejected, self.names
        indexes = self.landmarks, self.other_games, self.fingerprints, self.filled
        return [*private, *indexes, *map(self.ratings, pools), *map(self.board, pools)]


class Keys(StateKeys):
    def __init__(self, realm: str) -> None:
        if not re.fullmatch("[A-Za-z0-9_.-]{1,64}", realm):
            raise SettingError(
                f"The realm {realm!r} is not a usable name. Use 1 to 64 of a-z A-Z 0-9 _ . and -."
            )
        super().__init__(f"rating:{{{realm}}}:")
        self.default_log = f"{self.prefix}events"
        self.default_changes = f"{self.prefix}changes"
        self.dead = f"{self.prefix}dead"
        self.answers = f"{self.prefix}answers"
        # Stream: what the worker made of each entry that a command sent.
        self.receipts = f"{self.prefix}receipts"
        # Hash: an event id given to a command -> a digest of the event that was applied under it.
        self.digests = f"{self.prefix}digests"
        self.ruleset = f"{self.prefix}ruleset"
        # While it exists, no live commit lands. It expires by itself.
        self.pause = f"{self.prefix}pause"
        # Exists from the start of a restore to its end, also if it is killed.
        self.restoring = f"{self.prefix}restoring"
        # Hash: which maintenance command holds the claim.
        self.claim = f"{self.prefix}claim"
        # Hash: the workers' heartbeats, their recent healings of Redis, and known losses.
        self.watch = f"{self.prefix}watch"
        self.staged = StateKeys(f"{self.prefix}staged:")
        # The keys of the copies that are built when these streams have to be rewritten.
        self.staged_streams = {
            name: self.staged.prefix + name for name in ("events", "dead", "receipts", "answers")
        }
        self.group = f"rating-worker:{realm}"

    def ranks(self, pool: str) -> str:
        """Hash: player id -> the rank that was last announced."""
        return f"{self.prefix}ranks:{pool}"

    def lease(self, group: str) -> str:
        """Holds the name of the `deliver` process that serves this group. It expires by itself."""
        return f"{self.prefix}deliver:{group}"

    def is_reserved(self, key: str) -> bool:
        own = {self.realm, self.dead, self.ruleset, self.pause, self.restoring, *self.tables([])}
        own |= {self.claim, self.watch, self.answers, self.receipts, self.digests}
        prefixes = (
            self.ratings(""),
            self.board(""),
            self.ranks(""),
            self.lease(""),
            self.staged.prefix,
        )
        return key in own or key.startswith(prefixes)
