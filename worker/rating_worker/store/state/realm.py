"""A realm and its head: the hash with its streams, origin, position and totals."""

import json
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import msgspec
from redis.crc import key_slot

from rating_worker.errors import (
    NotFound,
    Overtaken,
    RatingError,
    SettingError,
    Unavailable,
)
from rating_worker.ledger.state import Origin, Totals
from rating_worker.rules.game_tables import preset_names
from rating_worker.rules.loading import default_preset, load_ruleset
from rating_worker.rules.ruleset import Ruleset
from rating_worker.store import formats
from rating_worker.store.connection.server import Server, Steps, as_dict
from rating_worker.store.database.choice import DatabaseChoice, DatabaseNote
from rating_worker.store.database.extent import FIELD, Offloaded
from rating_worker.store.database.sql import Database
from rating_worker.store.database.url import default_file
from rating_worker.store.formats import FORMAT_VERSION
from rating_worker.store.state.commit import Commit, fresh_token
from rating_worker.store.state.keys import DEFAULT_REALM, Keys
from rating_worker.store.state.log import Log
from rating_worker.wire.ids import START, id_order

# The prefix of the head's fields that mark a commit as begun but not finished. See commit.lua.
TORN = "torn"


@dataclass(frozen=True)
class Head:
    """The realm's head at one instant. Until a ruleset is chosen, there is no origin."""

    token: str = ""
    format: int = FORMAT_VERSION
    # Changes when a replay or restore switches the state.
    generation: str = ""
    origin: Origin | None = None
    # Rises with each erase, and each replay that changes results. The database stores it too.
    revision: int = 0
    database: DatabaseNote | None = None
    ruleset_json: str = ""
    totals: Totals = field(default_factory=Totals)
    position: str = START
    # How many entries of the present log lie up to the position, including lost ones.
    consumed: int = 0
    lost: int = 0
    torn: tuple[str, ...] = ()
    trimmed_by_archive: bool = False
    keep_changes_days: float | None = None
    # The `listing_mark` that the boards were last brought in line with.
    relisted: str = ""
    offloaded: Offloaded = field(default_factory=Offloaded)

    @property
    def is_relisting(self) -> bool:
        """Whether some board rows or divisions may still reflect an earlier time or rule."""
        return self.relisted != listing_mark(self.generation, self.totals) != ""

    @property
    def ruleset(self) -> Ruleset:
        if self.origin is None:
            raise _not_started()
        return Ruleset.from_json(self.ruleset_json)

    def rulesets_had(self) -> set[str]:
        if self.origin is None:
            return set()
        adopted = (adoption.fingerprint for adoption in self.totals.adoptions)
        return {self.origin.ruleset.fingerprint(), *self.origin.earlier_rulesets, *adopted}

    def check_ruleset(self, wanted: Ruleset | None) -> str | None:
        """Raises if the realm never had this ruleset. Returns a warning if it is a former one."""
        if wanted is None or self.origin is None or wanted == self.ruleset:
            return None
        in_force = self.ruleset.name
        if wanted.fingerprint() in self.rulesets_had():
            return (
                f"This realm had these rules earlier, but now follows {in_force}, and goes on so."
            )
        other = "another version of " if wanted.name == in_force else ""
        raise RatingError(
            f"This realm follows {other}{in_force}, and never had the ruleset given. Leave "
            "--ruleset out, change the rules from now on with `rating-worker ruleset adopt X`, "
            "or for all history with `rating-worker replay --ruleset X`. To start afresh, see "
            "`rating-worker realm delete`."
        )


class Realm:
    """Connects on first use, so that a worker can be made before Redis is up."""

    def __init__(
        self,
        url: str,
        name: str = DEFAULT_REALM,
        in_stream: str | None = None,
        out_stream: str | None = None,
        database: str | None = None,
        embedded_in: Path | None = None,
    ) -> None:
        self.name = name
        self.keys = Keys(name)
        self.server = Server(url, self.keys.realm)
        self.given_streams = {"in_stream": in_stream, "out_stream": out_stream}
        self._remembered_streams: dict[str, str] = {}
        self._check_given_streams()
        file = embedded_in and embedded_in.absolute() / f"{name}.sqlite"
        file = file or default_file(self.server.address.identity, name)
        self.databases = DatabaseChoice(database, file, is_embedded=embedded_in is not None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.server.close()
        self.databases.close()

    @property
    def database(self) -> Database:
        """The database from the settings, or else the one named in the head last read."""
        return self.databases.open(self.databases.location)

    @property
    def streams(self) -> dict[str, str]:
        return self.server.run(self.find_streams())

    def find_streams(self) -> Steps[dict[str, str]]:
        if not self._remembered_streams:
            (record,) = yield [("HGETALL", self.keys.realm)]
            self.decode(record)
        return self._remembered_streams or {
            "in_stream": self.given_streams["in_stream"] or self.keys.default_log,
            "out_stream": self.given_streams["out_stream"] or self.keys.default_changes,
        }

    @property
    def log(self) -> Log:
        return Log(self.server, self.streams["in_stream"], self.keys.group)

    @property
    def changes(self) -> str:
        return self.streams["out_stream"]

    def head(self) -> Head:
        return self.decode(self.server.call("HGETALL", self.keys.realm))

    def started(self) -> tuple[Head, Origin]:
        head = self.head()
        if head.origin is None:
            if head.database:
                raise Unavailable(
                    "Redis has lost this realm, and it is not back from its database yet. "
                    "Wait for the worker, or start one with `rating-worker run`."
                )
            raise self.state_lost() if self.announced_through() != START else _not_started()
        return head, head.origin

    def decode(self, reply: list[bytes]) -> Head:
        try:
            stored = {name: value.decode() for name, value in as_dict(reply).items()}
            if int(stored.get("format", 0)) > FORMAT_VERSION:
                raise RatingError(
                    f"This realm is in format {stored['format']}, and this version reads up to "
                    f"{FORMAT_VERSION}. Upgrade rating-worker."
                )
            self._take_streams(stored)
            head = _head(stored)
            self.databases.remembered = head.database or self.databases.remembered
            return head
        except (KeyError, ValueError, msgspec.DecodeError):
            raise RatingError(
                f"The key {self.keys.realm} is unreadable. Delete it, and a worker brings it back "
                "from the realm's database."
            ) from None

    def remember_streams(self) -> None:
        fields = self.streams.items()
        self.server.transaction([("HSETNX", self.keys.realm, *field) for field in fields])
        self.head()

    def start(self, ruleset: Ruleset | None) -> Head:
        """The realm's head, made first if the realm is new."""
        head = self.head()
        if not head.totals.entries and self.server.call("EXISTS", self.keys.restoring):
            raise Unavailable(
                "A restore of this realm has not finished. Wait for it, or if it was killed, "
                "run `rating-worker restore DIR` again."
            )
        if head.origin is not None:
            return head
        with suppress(Overtaken):
            self._create(head.token, ruleset)
        return self.start(ruleset)

    def in_newest_format(self, head: Head) -> Head:
        """Upgrades the head. That commit overtakes any older worker, which then exits."""
        while head.format < FORMAT_VERSION:
            commit = Commit(self.keys.realm, head.token)
            totals = head.totals
            totals.players = {pool: self._players_in(pool) for pool in totals.pools}
            fields = "format", FORMAT_VERSION, "totals", formats.encode_totals(totals)
            commit.write("HSET", self.keys.realm, *fields)
            with suppress(Overtaken):
                commit.run(self.server)
            head = self.head()
        return head

    def _players_in(self, pool: str) -> int:
        # The ACL of a worker that is being upgraded may not allow HLEN yet.
        key = self.keys.ratings(pool)
        return self.server.ask("HLEN", key) or len(self.server.ask("HGETALL", key) or ()) // 2

    def _create(self, token: str, ruleset: Ruleset | None) -> None:
        if self.announced_through() != START:
            # The state is lost, unless another process has created the realm just now.
            raise Overtaken if self.head().origin else self.state_lost(ruleset)
        ruleset = ruleset or load_ruleset(default_preset())
        commit = Commit(self.keys.realm, token)
        commit.unless_exists(self.keys.restoring)
        for key in self.keys.tables(ruleset.named_pools):
            commit.unless_exists(key)
        self.write_generation(commit, Origin(ruleset.to_json()), ruleset, revision=0)
        self.write_progress(commit, Totals(), START, consumed=0, lost=0)
        if commit.run(self.server) or self.server.call("EXISTS", self.keys.restoring):
            return
        raise RatingError(
            f"This realm has no record and no log, but ratings are left under {self.keys.prefix}*. "
            "Bring it back with `rating-worker restore DIR`, or delete those keys to start anew."
        )

    def announced_through(self) -> str:
        """The id of the last announced log entry, judging by the streams and not by the head."""
        return self.log.view(START).mirrored or self.announced(newest=True) or START

    def announced(self, newest: bool) -> str | None:
        """The log id of the newest or oldest change. None if other realms may share the stream."""
        if not self.changes.startswith(self.keys.prefix):
            return None
        command, *span = ("XREVRANGE", "+", "-") if newest else ("XRANGE", "-", "+")
        for _, fields in self.server.call(command, self.changes, *span, "COUNT", 1):
            # Any of these errors means that another program wrote the entry.
            with suppress(KeyError, TypeError, ValueError, AttributeError):
                log_id: str = json.loads(as_dict(fields)["data"])["log_id"]
                id_order(log_id)
                return log_id
        return None

    def state_lost(self, ruleset: Ruleset | None = None) -> RatingError:
        name = ruleset.name if ruleset and ruleset.name in preset_names() else "X"
        return RatingError(
            "This realm's state is gone, and so is its database. Its log has been announced "
            "already, and rating it again would announce it twice. Give --database, or recover "
            f"with `rating-worker replay --ruleset {name}`, giving the realm's first ruleset, and "
            "--keep-adoptions if it adopted others."
        )

    def write_generation(
        self, commit: Commit, origin: Origin, ruleset: Ruleset, revision: int
    ) -> None:
        fields = {
            "format": str(FORMAT_VERSION),
            "generation": fresh_token(),
            "revision": str(revision),
            "origin": formats.encode_origin(origin).decode(),
            **self.streams,
        }
        commit.write("HSET", self.keys.realm, *(part for pair in fields.items() for part in pair))
        self.write_ruleset(commit, ruleset)

    def write_ruleset(self, commit: Commit, ruleset: Ruleset) -> None:
        commit.write("HSET", self.keys.realm, "ruleset", ruleset.to_json())
        commit.write("SET", self.keys.ruleset, ruleset.to_json())

    def write_progress(
        self, commit: Commit, totals: Totals, position: str, consumed: int, lost: int
    ) -> None:
        fields = ("position", position, "consumed", consumed, "lost", lost)
        commit.write("HSET", self.keys.realm, "totals", formats.encode_totals(totals), *fields)
        commit.mirror(self.log.key, self.keys.group, position, consumed)

    def mark_as_damaged(self, head: Head) -> None:
        commit = Commit(self.keys.realm, head.token)
        commit.write("HSET", self.keys.realm, TORN, 1)
        commit.run(self.server)

    def write_relisted(self, commit: Commit, mark: str) -> None:
        commit.write("HSET", self.keys.realm, "relisted", mark)

    def take_streams(self, in_stream: str, out_stream: str) -> None:
        """Adopts the stream names from the database or an archive, when Redis has lost them."""
        self._take_streams({"in_stream": in_stream, "out_stream": out_stream})

    def _take_streams(self, stored: dict[str, str]) -> None:
        if "in_stream" not in stored:
            return
        for setting, given in self.given_streams.items():
            if given and given != stored[setting]:
                raise SettingError(
                    f"This realm uses the stream {stored[setting]!r}, not {given!r}. "
                    f"Leave --{setting.replace('_', '-')} out, or use another --realm."
                )
        self._remembered_streams = {setting: stored[setting] for setting in self.given_streams}

    def _check_given_streams(self) -> None:
        log = self.given_streams["in_stream"] or self.keys.default_log
        changes = self.given_streams["out_stream"] or self.keys.default_changes
        for stream in (log, changes):
            if log == changes or self.keys.is_reserved(stream):
                raise SettingError(f"The key {stream!r} has another use. Name another stream.")
            in_cluster = self.server.address.topology == "cluster"
            if in_cluster and key_slot(stream.encode()) != self.server.slot:
                raise SettingError(
                    f"On a Cluster the stream {stream!r} must share the realm's slot. "
                    f"Put {{{self.name}}} in its name."
                )


def listing_mark(generation: str, totals: Totals, always: bool = False) -> str:
    """The time and rules that the boards depend on, as a text to compare.

    Empty if there are none, unless `always`.
    """
    # The clock affects the boards only once a rule has needed players' recent games.
    clock = totals.clock if totals.keeps_recent else None
    if not (clock or totals.listing_rules_since or always):
        return ""
    return f"{generation} {totals.listing_rules_since} {clock and clock.timestamp()}"


def _not_started() -> NotFound:
    return NotFound(
        "This realm has no ratings yet. Check --realm and --redis, or start it with "
        "`rating-worker run`. That also heals an emptied Redis, if given the same --database as "
        "before."
    )


def _head(stored: dict[str, Any]) -> Head:
    note = stored.get("database")
    even_if_empty = Head(
        token=stored.get("token", ""),
        database=msgspec.json.decode(note, type=DatabaseNote) if note else None,
        torn=tuple(name for name in stored if name.startswith(TORN)),
    )
    if "origin" not in stored:
        return even_if_empty
    return replace(
        even_if_empty,
        revision=int(stored.get("revision", 0)),
        format=int(stored["format"]),
        generation=stored["generation"],
        origin=formats.decode_origin(stored["origin"]),
        ruleset_json=stored["ruleset"],
        totals=formats.decode_totals(stored["totals"], int(stored["format"])),
        position=stored["position"],
        consumed=int(stored["consumed"]),
        lost=int(stored["lost"]),
        relisted=stored.get("relisted", ""),
        offloaded=Offloaded.decode(stored.get(FIELD)),
        trimmed_by_archive="trimmed_by_archive" in stored,
        keep_changes_days=float(days) if (days := stored.get("keep_changes_days")) else None,
    )
