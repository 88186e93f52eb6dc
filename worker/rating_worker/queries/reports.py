"""The answers to look-ups. The client returns them, and `--json` and the web API serialise them."""

from datetime import datetime
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from rating_schemas import Standing
from rating_schemas.fields import GameClass, Kind, Result, Seat, Termination


class _Report(BaseModel):
    # Built on first use, so that a command starts without building them all.
    model_config = ConfigDict(
        defer_build=True, frozen=True, serialize_by_alias=True, use_attribute_docstrings=True
    )


class Player(_Report):
    player_id: str
    name: str | None
    hidden: bool
    computer: bool
    pools: dict[str, Standing]
    ranks: dict[str, int | None]
    """Null in a pool whose board does not list the player."""
    unlisted: dict[str, str] = {}
    """For each such pool, why: hidden, banned, no_games, provisional, too_few_games or inactive."""
    banned: bool = False
    merged_into: str | None = None
    """The account that now has this one's standings and history."""


class FoundPlayer(_Report):
    player_id: str
    name: str


class HistoryRow(_Report):
    class_: str = Field(serialization_alias="class")
    """A game's class; else annulment, refund, correction, set, hidden, shown, banned, unbanned,
    merge or ruleset."""
    game_id: str | None = None
    pool: str | None = None
    delta: int = 0
    rating: int | None = None
    """After this row."""
    score: float | None = None
    opponent_id: str | None = None
    note: str | None = None
    """The reason given for a correction, or the name of an adopted ruleset."""
    occurred_at: datetime
    log_id: str
    outcome: str | None = None
    """win, draw or loss. First alone is a win, and a shared first a draw."""
    place: int | None = None
    """In a game of sides: that of the player's side."""
    sides: int | None = None
    """In a game of sides: how many."""
    first: bool = False
    """A set or a merge made the standing, so `delta` is only from the starting rating."""
    rank: int | None = None
    """`place` as on a podium: of places 1, 1 and 2, the last has the rank 3."""
    actor: str | None = None
    """Who sent a correction. Over HTTP, only staff get this and the reason."""


class HeadToHead(_Report):
    opponent_id: str
    wins: int
    draws: int
    losses: int


class History(_Report):
    rows: list[HistoryRow]
    """Newest first."""
    next_cursor: str | None
    """Gives the rows before these. Null on the last page."""
    head_to_head: HeadToHead | None = None
    """On the first page of the games against one opponent: the score of all that stand."""


class BoardRow(_Report):
    rank: int
    name: str
    rating: int
    computer: bool
    provisional: bool
    games: int
    player_id: str | None
    """Null where the ruleset cuts names, except from a web server that is not public."""
    division: str | None = None


class Board(_Report):
    pool: str
    players: int
    offset: int
    rows: list[BoardRow]


class SeatChange(_Report):
    seat: Seat | None
    player_id: str | None
    pool: str
    old_rating: int
    new_rating: int
    delta: int
    steps: list[str]


class RatingMove(_Report):
    player_id: str
    pool: str
    delta: int
    rating: int
    """After the move."""


class AuditRow(_Report):
    type: str
    """That of the event, such as game.annulled."""
    actor: str | None
    reason: str | None
    occurred_at: datetime
    """When its entry arrived."""
    log_id: str
    action: str
    """annulment, refund, correction, set, hidden, shown, named, banned, unbanned, merge or
    ruleset."""
    game_id: str | None
    player_id: str | None
    """Of a refund, the banned player. Of a merge, the account that went."""
    into: str | None
    ruleset: str | None
    changes: list[RatingMove]


class Audit(_Report):
    rows: list[AuditRow]
    """Newest first."""
    next_before: str | None
    """Give it as `before` for the rows that follow. Null on the last page."""
    complete: bool
    """False if corrections from before an upgrade are missing until the next replay."""


class GameCorrection(_Report):
    kind: str
    """annulment, refund or correction."""
    note: str | None
    """The reason given. Over HTTP, only staff get this and the actor."""
    log_id: str
    actor: str | None = None
    changes: list[RatingMove] = []
    """The ratings that it moved, all told."""


class GamePlayer(_Report):
    player_id: str | None
    """Null unless the seat was an account's."""
    kind: Kind
    left: bool


class GameSide(_Report):
    players: list[GamePlayer]
    place: int | None


class Game(_Report):
    game_id: str
    class_: GameClass = Field(serialization_alias="class")
    reason: str
    explanation: str
    annulled: bool
    ruleset: str
    """The ruleset that judged it."""
    white: str | None
    """Null unless the seat was an account's."""
    black: str | None
    white_kind: Kind
    black_kind: Kind
    result: Result | None
    termination: Termination
    half_moves: int | None
    occurred_at: datetime
    log_id: str
    changes: list[SeatChange]
    """What it moved when it was last judged. `corrections` has what has moved since."""
    corrections: list[GameCorrection]
    """Oldest first."""
    sides: list[GameSide] | None = None
    """Best first, for a game that was sent so. Then white, black and result are null."""
    tournament: str | None = None


class TournamentRow(_Report):
    player_id: str
    name: str
    games: int
    score: float
    performance: int
    """The rating at which these opponents would be expected to give up this score."""
    delta: int
    """What the games moved the all-time rating by."""


class Tournament(_Report):
    name: str
    games: int
    """The rated ones that stand. Only those are in the table."""
    rows: list[TournamentRow]
    """Best score first."""


class ChangePage(_Report):
    events: list[dict[str, Any]]
    """Oldest first, each as in the stream `changes`. Drop repeats by `event_id`."""
    next: str
    """Give it as `after` to get those that follow."""


class Stakes(_Report):
    player_id: str
    rating: int
    win: int
    """The change if the player's side comes first alone."""
    draw: int
    """If all sides tie."""
    loss: int
    """If it comes last alone."""
    walkout: int
    """If it does so, and the player has left the game."""
    side: int
    """Counted from 1, in the order given."""
    expected_score: float
    """The side's, from 0 to 1: its mean against each other side."""


class Preview(_Report):
    pools: dict[str, list[Stakes]]
    """For each player, in the order given."""


class PoolSize(_Report):
    pool: str
    players: int
    """Those whom its board lists."""


class Memory(_Report):
    used_bytes: int | None
    """Of the whole Redis server."""
    limit_bytes: int | None


class Status(_Report):
    realm: str
    ruleset: str | None
    position: str
    lag: int
    lag_seconds: float
    lost: int
    counts: dict[str, int]
    pools: dict[str, int]
    """Players with a standing."""
    streams: dict[str, int]
    """Entries in log, changes and dead."""
    memory: Memory
    database: str | None = None
    """Its URL, without a password."""
    healed: list[str] = []
    """The last few times that a worker brought Redis back from the database."""
    offloaded: int
    """Records of games and corrections that only the database has."""
    warnings: list[str]
    """Each says what is wrong, and the cure."""
    problems: list[str]
    """The kind of each warning, in the same order."""
    workers: int
    """Those that have been heard from in the last five seconds."""
    running: str | None
    """The command that has the realm to itself now, such as `replay`."""
    ruleset_edited: bool = False
    """The ruleset has a preset's name, but other rules."""
    relisting: bool = False
    """A worker has yet to finish bringing the boards in line with the time, or with new rules."""
