"""Builds the one atomic, compare-and-set write that every change of state goes through."""

import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from rating_worker.errors import Overtaken, StateDamaged
from rating_worker.store.connection.scripts import script
from rating_worker.store.connection.server import Argument, Server, pack
from rating_worker.store.state.keys import StateKeys

# Lua's unpack fails at 8,000 values. The number is even, so that no pair is split.
_MOST_ARGUMENTS = 4000
_CHECKS = ("absent", "token", "entry", "type", "kept")


def fresh_token() -> str:
    # Random, since counters and positions repeat after a rollback or a replay.
    return secrets.token_hex(12)


class Commit:
    def __init__(self, realm_key: str, token: str) -> None:
        # A commit that only checks leaves the token as it is.
        self.new_token = token
        self.landed = False
        self._token = token
        self._keys = {realm_key: None}
        self._types: dict[str, str] = {}
        self._arguments: list[Argument] = []
        self._packed = b""
        # Lua files that only some steps need. A script's text is sent with every commit.
        self._helpers: set[str] = set()

    def unless_exists(self, key: str) -> None:
        self._step("absent", key)

    def require_token(self, realm_key: str, token: str) -> None:
        self._step("token", realm_key, token)

    def require_entry(self, stream: str, log_id: str) -> None:
        self._step("entry", stream, log_id)

    def require_type(self, key: str, redis_type: str, must_exist: bool = False) -> None:
        if must_exist or self._types.get(key) != redis_type:
            self._types[key] = redis_type
            self._step("type", key, redis_type, "required" if must_exist else "optional")

    def require_kept(self, keys: StateKeys, key: str) -> None:
        """Fails if the key is gone, though it had members when it was last tracked."""
        self.require_type(keys.filled, "hash")
        self._step("kept", key, keys.filled, keys.filled_field(key))

    def track(self, keys: StateKeys, key: str) -> None:
        """Like `require_kept`, and notes whether the key has members. Call after writing it."""
        self.require_type(keys.filled, "hash")
        self._step("track", key, keys.filled, keys.filled_field(key))

    def write(self, command: str, key: str, *arguments: Argument) -> None:
        self._step(command, key, *arguments)

    def write_many(self, command: str, key: str, arguments: Sequence[Argument]) -> None:
        for start in range(0, len(arguments), _MOST_ARGUMENTS):
            self._step(command, key, *arguments[start : start + _MOST_ARGUMENTS])

    def write_lines(self, command: str, key: str, lines: str) -> None:
        """Runs the command with each line as an argument. One string is far cheaper to send."""
        self._step("lines", key, command, lines)

    def write_pairs(
        self, command: str, key: str, lefts: bytes | str, rights: bytes | str, between: bytes
    ) -> None:
        """Runs the command with pairs of arguments, one from `lefts` and one from `rights`.

        Each column is sent as one string, which is far cheaper than sending each value. Line breaks
        separate the values in `lefts`, and `between` those in `rights`.
        """
        self._step("pairs", key, command, lefts, rights, between)

    def publish(self, stream: str, event_type: str, bodies: bytes) -> None:
        """Adds one event to the stream for each line of `bodies`."""
        self.require_type(stream, "stream")
        self._step("publish", stream, event_type, bodies)

    def remember_ranks(self, ranks: str, board: str, top: int) -> None:
        """Stores the top ranks, unless some are stored. Call this before writing the board."""
        self.require_type(ranks, "hash")
        self.require_type(board, "zset")
        self._helpers.add("ranks")
        self._step("remember_ranks", ranks, board, top)

    def announce_ranks(
        self,
        ranks: str,
        board: str,
        top: int,
        stream: str,
        pool: str,
        log_id: str,
        occasion: str,
    ) -> None:
        """Publishes `rank.changed` for each top rank that moved. Call after writing the board.

        `occasion` goes into the event ids, to tell apart commits that share a log id.
        """
        self.require_type(stream, "stream")
        self._helpers.add("ranks")
        self._step("announce_ranks", ranks, board, top, stream, pool, log_id, occasion)

    def mirror(self, log: str, group: str, position: str, consumed: int) -> None:
        """Sets the consumer group to the position, and creates the group and log if need be."""
        self.require_type(log, "stream")
        self._step("mirror", log, group, position, consumed)

    def move(self, source: str, target: str) -> None:
        """Renames `source` to `target`. If `source` is missing, `target` is deleted."""
        self._keys[target] = None
        self._step("move", source, target)

    def carry(self, source: str, target: str, after: str) -> None:
        """Copies the entries after `after`, with their ids. Over 1,000 make `run` return False."""
        self._keys[target] = None
        self._step("carry", source, target, after)

    def inherit(self, stream: str, copy: str) -> None:
        """Gives the copy the stream's counters and consumer groups, so that it can replace it."""
        self._helpers.add("inherit")
        self._keys[copy] = None
        self._step("inherit", stream, copy)

    def seal(self) -> None:
        """Packs the commit for sending, ahead of time. No step may be added afterwards."""
        if not self._packed:
            # The steps name their keys in ARGV, but Redis needs every key declared in KEYS too.
            keys = {"realm" if n == 0 else f"k{n}": key for n, key in enumerate(self._keys)}
            tokens = {"token": self._token, "new_token": self.new_token}
            files = " ".join([*sorted(self._helpers), "commit"])
            self._packed = pack(script(files, keys, self._arguments, **tokens))
            self._arguments = []

    def run(self, server: Server) -> bool:
        """Whether the commit landed. If not, it was told to wait, and can be run again as is."""
        with self.underway(server):
            pass
        return self.landed

    @contextmanager
    def underway(self, server: Server) -> Iterator[None]:
        """Redis runs the commit while the block runs. Afterwards `landed` holds `run`'s result."""
        self.seal()
        server.require_features()
        with server.underway(self._packed) as replies:
            yield
        self.landed = _landed(replies[0])

    def _step(self, verb: str, key: str, *arguments: Argument) -> None:
        assert not self._packed
        if self.new_token == self._token and verb not in _CHECKS:
            self.new_token = fresh_token()
        self._keys[key] = None
        self._arguments += (len(arguments) + 2, verb, key)
        self._arguments += arguments


def _landed(reply: bytes) -> bool:
    outcome, _, key = reply.decode().partition(" ")
    if outcome == "overtaken":
        raise Overtaken
    if outcome == "missing":
        raise StateDamaged(f"The key {key} is gone")
    return outcome == "done"
