"""Finds the rows whose result has been edited since they were imported.

A derived id takes the result, so an edited row has a new id, and would count as a second game.
"""

import uuid
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

import msgspec
from msgspec.structs import replace

from rating_worker.errors import Rejected
from rating_worker.importers import ids
from rating_worker.importers.histories import records_of
from rating_worker.importers.spool import SCORE_IN_ID, Spool
from rating_worker.ledger.holders import as_merged, holders
from rating_worker.ledger.records import Verdict
from rating_worker.ledger.times import arrival
from rating_worker.ledger.view import GameView
from rating_worker.ledger.working import WorkingState
from rating_worker.rules.classify import as_seen_by
from rating_worker.rules.match import Match, seated_as
from rating_worker.rules.seats import differences
from rating_worker.store.state.scratch import temporary_database
from rating_worker.wire.entries import Fields, parse, parse_all

# With the row's id, it lets a later import see that the edit has been made.
_REASON = "Edited in the imported file, as row "


@dataclass(frozen=True)
class Edit:
    entry_id: str
    # Of the game that the row is a new version of.
    game_id: str
    row_id: str
    # Not derived, since a row can be edited there and back, and there again.
    event_id: str = field(default_factory=lambda: uuid.uuid4().hex)

    def applied_to(self, data: bytes) -> bytes:
        """Makes the row's `game.ended` a correction."""
        own = {"game_id": self.game_id, "event_id": self.event_id, "reason": _REASON + self.row_id}
        return msgspec.json.encode(msgspec.json.decode(data) | own | {"type": "game.corrected"})


@dataclass
class Edits:
    new: list[Edit] = field(default_factory=list)
    # The entries of rows whose game has their version already.
    made: list[str] = field(default_factory=list)
    # The same, but staff have corrected or annulled it since.
    outdated: list[str] = field(default_factory=list)


def find_edits(
    spool: Spool, state: WorkingState, entry_of: Callable[[str], Fields | None], own_ids_too: bool
) -> Edits:
    """`state` is the realm's, without the file. `entry_of` reads an entry of its log."""
    edits, players, since = Edits(), set[str](), datetime.max.replace(tzinfo=UTC)
    schema = "CREATE TABLE new (key TEXT, entry TEXT, data BLOB); CREATE INDEX by_key ON new (key);"
    with closing(temporary_database(schema)) as database:
        for entries in spool.batches():
            state.open_batch(events := parse_all(entries))
            for (entry_id, fields), row in zip(entries, events, strict=True):
                if type(row) is not Match or row.event_id:
                    continue
                row = as_merged(state, row) if state.totals.merges else row
                if game := state.game(row.game_id):
                    _compare_with_its_game(edits, state, entry_id, row, game, own_ids_too)
                elif ids.is_derived(row.game_id) and _all_are_known(state, row):
                    values = _key(row.accounts, row.ended_at), entry_id, fields[1]
                    database.execute("INSERT INTO new VALUES (?, ?, ?)", values)
                    players.add(min(filter(None, row.accounts)))
                    since = min(since, row.ended_at or datetime.min.replace(tzinfo=UTC))
            state.close_batch()

        def rows_with(key: str) -> list[tuple[str, bytes]]:
            return database.execute("SELECT entry, data FROM new WHERE key = ?", [key]).fetchall()

        # Imported games that the file no longer has, among the same players at the same time.
        gone: defaultdict[str, list[GameView]] = defaultdict(list)
        for game in state.journal.games(records_of(state, players, since)):
            first, game_id = game.first.record, game.verdict.game_id
            if ids.is_derived(game_id) and not spool.timeline.has(game_id):
                time = None if first.at == arrival(first) else first.at
                key = _key(holders(state, game.first.verdict.accounts), time)
                if key in gone or rows_with(key):
                    gone[key].append(game)
        for key, games in gone.items():
            _pair_up(edits, spool, state, entry_of, rows_with(key), games[::-1])
    return edits


def _compare_with_its_game(
    edits: Edits, state: WorkingState, entry_id: str, row: Match, game: GameView, own_ids_too: bool
) -> None:
    """The id stays the same where it is the row's own, or does not take what was edited."""
    note = game.latest.record.note or ""
    was_edited, is_derived = note.startswith(_REASON), ids.is_derived(row.game_id)
    if game.annulled or not (was_edited or game.latest is game.first):
        return
    if not (is_derived or own_ids_too or was_edited):
        return
    verdict = game.verdict
    is_same_game = (
        _key(holders(state, verdict.accounts), None)
        == _key(seated_as(verdict.contest, row).accounts, None)
        and verdict.rated == row.rated
        and (is_derived or row.ended_at in (None, game.first.record.at, game.time))
    )
    if not is_same_game:
        return
    has_other_scores = not is_derived and _has_other_margin(state, verdict, row)
    if (
        _differs(state, verdict, row)
        or has_other_scores
        or (was_edited and note != _REASON + row.game_id)
    ):
        edits.new.append(Edit(entry_id, row.game_id, row.game_id))
    elif was_edited:
        edits.made.append(entry_id)


def _differs(state: WorkingState, verdict: Verdict, row: Match) -> bool:
    standing = replace(verdict, accounts=holders(state, verdict.accounts))
    return bool(differences(standing, seated_as(verdict.contest, row)))


def _has_other_margin(state: WorkingState, verdict: Verdict, row: Match) -> bool:
    with suppress(Rejected):
        rules, row = as_seen_by(state.ruleset, row)
        if verdict.moves and row.tally:
            return rules.model.contest_in(row).margin != verdict.contest.margin
    return False


def _all_are_known(state: WorkingState, row: Match) -> bool:
    players = list(filter(None, row.accounts))
    return bool(players) and all(state.account(player).latest_record for player in players)


def _key(accounts: Iterable[str | None], time: datetime | None) -> str:
    return ascii((sorted(filter(None, accounts)), time and time.timestamp()))


def _pair_up(
    edits: Edits,
    spool: Spool,
    state: WorkingState,
    entry_of: Callable[[str], Fields | None],
    new_rows: Sequence[tuple[str, bytes]],
    games: list[GameView],
) -> None:
    """Each game goes to one row at most: to that which has edited it before, if there is one."""
    rows = []
    for entry_id, data in new_rows:
        row = parse([b"data", data])
        assert type(row) is Match
        reason = _REASON + row.game_id
        if own := [game for game in games if _last_edit(game) == reason]:
            stands = own[0].latest.record.note == reason and not own[0].annulled
            (edits.made if stands else edits.outdated).append(entry_id)
            games.remove(own[0])
        else:
            rows.append((entry_id, row))
    # One that staff annulled has made room for its edited row.
    left = {game: _scores_as_sent(game, entry_of) for game in games if not game.annulled}
    for entry_id, row in rows:
        identity, score = spool.timeline.identity_of(entry_id)
        for game, scores in left.items():
            if identity and _is_version_of(state, game, scores, row, identity, score):
                is_by_staff = (
                    game.latest is not game.first and _last_edit(game) != game.latest.record.note
                )
                if is_by_staff and not _differs(state, game.verdict, as_merged(state, row)):
                    edits.made.append(entry_id)
                else:
                    edits.new.append(Edit(entry_id, game.verdict.game_id, row.game_id))
                del left[game]
                break


def _last_edit(game: GameView) -> str:
    notes = (stage.record.note or "" for stage in reversed(game.stages))
    return next((note for note in notes if note.startswith(_REASON)), "")


def _scores_as_sent(game: GameView, entry_of: Callable[[str], Fields | None]) -> list[str] | None:
    """What its id may have taken as the score. None if its entry is not to be had."""
    first = game.first.record
    if not (fields := entry_of(first.sent_in or first.log_id)):
        return None
    with suppress(ValueError, KeyError, TypeError):
        sent = msgspec.json.decode(fields[1])
        return [
            "",
            sent.get(SCORE_IN_ID) or ids.score_text([sent["white_score"], sent["black_score"]]),
        ]
    return [""]


def _is_version_of(
    state: WorkingState,
    game: GameView,
    its_scores: list[str] | None,
    row: Match,
    identity: str,
    score: str,
) -> bool:
    """Whether the row would have the game's id, if only it had that game's result and score.

    Where the earlier score is lost, the same players at the same time have to be enough.
    """
    if its_scores is None or (score and its_scores == [""] and not row.contest.has_first_seat):
        return True
    digests = (
        ids.digest_of(ids.identity_if(identity, score, outcome, its_score))
        for outcome in _outcomes(state, game.first.verdict, row)
        for its_score in its_scores
    )
    return game.verdict.game_id.partition("-")[0] in digests


def _outcomes(state: WorkingState, first: Verdict, row: Match) -> Iterator[dict[str, Any]]:
    if row.contest.has_first_seat:
        # Under Winner and Loser, the players change columns with the result.
        for white, black in [row.player_ids, *([row.player_ids[::-1]] if row.neutral else [])]:
            for result in ("white", "black", "draw", None):
                yield {"white": white, "black": black, "result": result}
        return
    own = dict(zip(holders(state, row.accounts), row.player_ids, strict=True))
    names = [own.get(holder) or "" for holder in holders(state, first.accounts)]
    teams = [[names[seat] for seat in seats] for seats in first.contest.sides]
    if _teams_of(row) == sorted(map(sorted, teams)) and (places := first.contest.places):
        # With --lowest-wins, an id has the places the other way round.
        for sign in (1, -1):
            sides = [(sign * place, team) for place, team in zip(places, teams, strict=True)]
            yield {"sides": ids.standings_of(sides)}


def _teams_of(row: Match) -> list[list[str]]:
    return sorted(
        sorted(row.player_ids[seat] or "" for seat in seats) for seats in row.contest.sides
    )
