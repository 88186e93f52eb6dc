"""Finds the rows whose result has been edited since they were imported.

A derived id takes the result, so an edited row has a new id, and would count as a second game.
"""

import sqlite3
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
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
from rating_worker.importers.twins import Imported, ids_by_position
from rating_worker.ledger.holders import as_merged, holders
from rating_worker.ledger.records import Verdict
from rating_worker.ledger.times import arrival
from rating_worker.ledger.view import GameView
from rating_worker.ledger.working import WorkingState
from rating_worker.rules.aliases import is_alias
from rating_worker.rules.classify import as_seen_by
from rating_worker.rules.match import Match, seated_as
from rating_worker.rules.seats import differences
from rating_worker.store.state.scratch import temporary_database
from rating_worker.wire.entries import Fields, parse, parse_all

# With the row's id, it lets a later import see that the edit has been made.
_REASON = "Edited in the imported file, as row "
_SCHEMA = """
CREATE TABLE new (key TEXT, entry TEXT, id TEXT, data BLOB);
CREATE INDEX by_key ON new (key);
"""


@dataclass(frozen=True)
class Edit:
    entry_id: str
    # The game that the row is a new version of.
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
    # Entry id -> why, for rows that would count twice and that --correct cannot take.
    refused: dict[str, str] = field(default_factory=dict)
    # The entries of new rows that may be edited ones, each with the game that it is like.
    doubted: list[tuple[str, str]] = field(default_factory=list)
    # The ids of the games whose row has been found under another id.
    paired: set[str] = field(default_factory=set)


def find_edits(
    spool: Spool, state: WorkingState, entry_of: Callable[[str], Fields | None], own_ids_too: bool
) -> Edits:
    """`state` is the realm's, without the file. `entry_of` reads an entry of its log.

    With `own_ids_too`, a row that has a game_id of its own can be an edit as well.
    """
    with closing(temporary_database(_SCHEMA)) as database:
        search = _Search(spool, state, entry_of, database, own_ids_too)
        if search.renumber_twins():
            database.execute("DELETE FROM new")
            search = _Search(spool, state, entry_of, database, own_ids_too)
        search.pair_up()
        search.notice_other_edits()
    return search.edits


class _Search:
    """Compares the rows that would be new games with the imported games of their players."""

    def __init__(
        self,
        spool: Spool,
        state: WorkingState,
        entry_of: Callable[[str], Fields | None],
        database: sqlite3.Connection,
        own_ids_too: bool,
    ) -> None:
        self.edits = Edits()
        self._timeline, self._state, self._entry_of = spool.timeline, state, entry_of
        self._database, self._own_ids_too = database, own_ids_too
        # By `_key`, oldest first: the imported games that have the players and time of a new row.
        self._imported: defaultdict[str, list[GameView]] = defaultdict(list)
        # By time and player: the imported games that still count, though the file lacks them.
        self._gone: defaultdict[tuple[datetime | None, str], list[GameView]] = defaultdict(list)
        self._read_history(*self._read_rows())

    def _read_rows(self) -> tuple[set[str], set[datetime | None]]:
        """The players whose history has to be read, and the times of the new rows."""
        state, players, times = self._state, set[str](), set[datetime | None]()
        for entries in self._timeline.batches():
            state.open_batch(events := parse_all(entries))
            for (entry_id, fields), row in zip(entries, events, strict=True):
                if type(row) is not Match or row.event_id:
                    continue
                row = as_merged(state, row) if state.totals.merges else row
                if game := state.game(row.game_id):
                    self._compare_with_its_game(entry_id, row, game)
                elif ids.is_derived(row.game_id) and (known := _known_players(state, row)):
                    values = _key(row.accounts, row.ended_at), entry_id, row.game_id, fields[1]
                    self._database.execute("INSERT INTO new VALUES (?, ?, ?, ?)", values)
                    # Of more than two, one may have been added to the row since.
                    players.update(known[: 1 + (len(row.accounts) > 2)])
                    times.add(row.ended_at)
            state.close_batch()
        return players, times

    def _compare_with_its_game(self, entry_id: str, row: Match, game: GameView) -> None:
        """An edited row keeps its id if that is its own, or is not derived from what was edited."""
        state, verdict, note = self._state, game.verdict, game.latest.record.note or ""
        was_edited, is_derived = note.startswith(_REASON), ids.is_derived(row.game_id)
        if game.annulled or not (was_edited or game.latest is game.first):
            return
        if not (is_derived or self._own_ids_too or was_edited):
            return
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
            self.edits.new.append(Edit(entry_id, row.game_id, row.game_id))
        elif was_edited:
            self.edits.made.append(entry_id)

    def _read_history(self, players: set[str], times: set[datetime | None]) -> None:
        if not times:
            return
        state, since = self._state, min(it or datetime.min.replace(tzinfo=UTC) for it in times)
        for game in state.journal.games(records_of(state, players, since)):
            first, game_id = game.first.record, game.verdict.game_id
            if not ids.is_derived(game_id):
                continue
            if (time := None if first.at == arrival(first) else first.at) not in times:
                continue
            accounts = list(filter(None, holders(state, game.first.verdict.accounts)))
            if (key := _key(accounts, time)) in self._imported or self._new_rows(key):
                self._imported[key].append(game)
            may_be_edited = time or any(map(is_alias, accounts))
            if may_be_edited and not (game.annulled or self._timeline.has(game_id)):
                for account in accounts:
                    self._gone[time, account].append(game)
        for games in self._imported.values():
            games.sort(key=lambda game: game.first.number)

    def _new_rows(self, key: str) -> list[tuple[str, str, bytes]]:
        query = "SELECT entry, id, data FROM new WHERE key = ? ORDER BY rowid"
        return self._database.execute(query, [key]).fetchall()

    def renumber_twins(self) -> bool:
        """Keeps like rows with their own games. Returns whether any row got another id."""
        timeline, has_changed = self._timeline, False
        for key, games in self._imported.items():
            imported = [Imported(game.verdict.game_id, _row_id_of(game)) for game in games]
            new_ids = [row_id for _, row_id, _ in self._new_rows(key)]
            rows = timeline.entries_with([*new_ids, *(it.game_id for it in imported)])
            settled = ids_by_position([row_id for _, row_id in rows], imported)
            for (entry_id, old_id), new_id in zip(rows, settled, strict=True):
                if old_id != new_id:
                    timeline.renumber(entry_id, old_id, new_id)
                    has_changed = True
        return has_changed

    def pair_up(self) -> None:
        """Gives each imported game that the file lacks to one new row at most."""
        for key, games in self._imported.items():
            if gone := [it for it in games if not self._timeline.has(it.verdict.game_id)]:
                self._pair_rows(self._new_rows(key), gone)

    def _pair_rows(self, new_rows: list[tuple[str, str, bytes]], games: list[GameView]) -> None:
        """A game goes first to the row that it stands for already, and else to an edited one."""
        edits, state = self.edits, self._state
        names = {game: self._names_as_sent(game) for game in games}

        def pair(game: GameView) -> None:
            edits.paired.add(game.verdict.game_id)
            games.remove(game)

        unpaired = []
        for entry_id, _, data in new_rows:
            row = _match_in(data)
            identity, score = self._timeline.identity_of(entry_id)
            reason = _REASON + row.game_id
            if own := [game for game in games if _last_edit(game) == reason]:
                stands = own[0].latest.record.note == reason and not own[0].annulled
            elif not identity:
                continue
            elif own := [it for it in games if _is_respelled(state, it, names[it], row, identity)]:
                stands = not own[0].annulled
            else:
                unpaired.append((entry_id, row, identity, score))
                continue
            (edits.made if stands else edits.outdated).append(entry_id)
            pair(own[0])

        games.sort(key=lambda game: game.annulled)
        scores = {game: self._scores_as_sent(game) for game in games}
        for entry_id, row, identity, score in unpaired:
            for game in games:
                spellings = _spellings(state, names[game], row)
                players = tuple(it and spellings.get(it, it) for it in row.player_ids)
                as_sent = replace(row, player_ids=players)
                its_identity = ids.identity_with(identity, spellings)
                if _is_version_of(state, game, scores[game], as_sent, its_identity, score):
                    self._note_new_version(entry_id, row, game)
                    pair(game)
                    break

    def _note_new_version(self, entry_id: str, row: Match, game: GameView) -> None:
        is_by_staff = game.latest is not game.first and _last_edit(game) != game.latest.record.note
        if game.annulled:
            self.edits.outdated.append(entry_id)
        elif is_by_staff and not _differs(self._state, game.verdict, as_merged(self._state, row)):
            self.edits.made.append(entry_id)
        else:
            self.edits.new.append(Edit(entry_id, game.verdict.game_id, row.game_id))

    def _first_entry(self, game: GameView) -> Fields | None:
        first = game.first.record
        return self._entry_of(first.own_log_id)

    def _names_as_sent(self, game: GameView) -> dict[str, str]:
        """Each player's account today -> the id that the game was sent with. Empty if no merges."""
        if not self._state.totals.merges:
            return {}
        sent = parse(fields) if (fields := self._first_entry(game)) else None
        accounts = sent.accounts if type(sent) is Match else game.first.verdict.accounts
        return {self._state.holder(account): account for account in filter(None, accounts)}

    def _scores_as_sent(self, game: GameView) -> list[str] | None:
        """What the game's id may have taken as the score. None if its entry cannot be read."""
        if not (fields := self._first_entry(game)):
            return None
        with suppress(ValueError, KeyError, TypeError):
            sent = msgspec.json.decode(fields[1])
            own = sent.get(SCORE_IN_ID)
            return ["", own or ids.score_text([sent["white_score"], sent["black_score"]])]
        return [""]

    def notice_other_edits(self) -> None:
        """Rows that have changed in more than their result, which --correct does not follow."""
        if not self._gone:
            return
        edits, state = self.edits, self._state
        settled = {*(edit.entry_id for edit in edits.new), *edits.made, *edits.outdated}
        for entry_id, data in self._database.execute("SELECT entry, data FROM new ORDER BY rowid"):
            if entry_id in settled:
                continue
            row = _match_in(data)
            players = set(filter(None, holders(state, row.accounts)))
            near = (it for id_ in sorted(players) for it in self._gone.get((row.ended_at, id_), ()))
            alike = [
                game
                for game in dict.fromkeys(near)
                if game.verdict.game_id not in edits.paired and _are_nested(state, game, players)
            ]
            for game in alike:
                if why := self._why_the_same(game, entry_id, row):
                    edits.refused[entry_id] = why
                    edits.paired.add(game.verdict.game_id)
                    break
            else:
                if alike and row.ended_at:
                    edits.doubted.append((entry_id, alike[0].verdict.game_id))

    def _why_the_same(self, game: GameView, entry_id: str, row: Match) -> str | None:
        """The reason to refuse the row, if the game's id shows that it came from this row."""
        identity, score = self._timeline.identity_of(entry_id)
        if not identity:
            return None
        game_id = game.verdict.game_id
        earlier = map(ids.digest_of, ids.identities_with_fewer_marks(identity, score))
        if ids.digest_in(_row_id_of(game)) in earlier:
            return (
                f"game_id: this row is the imported game {game_id!r} with a round, board or event "
                "added, and would count twice; leave that column out, as with --column round=, or "
                "`annul` the game first; if it is another game, give it a time or a game_id"
            )
        if any(map(is_alias, filter(None, game.first.verdict.accounts))) and _is_version_of(
            self._state, game, self._scores_as_sent(game), row, identity, score
        ):
            return (
                f"result: this row is the imported game {game_id!r} with another result or score, "
                "and would bring back a player who has been erased; remove the row, and change "
                "the game with `correct`"
            )
        return None


def _match_in(data: bytes) -> Match:
    row = parse([b"data", data])
    assert type(row) is Match
    return row


def _are_nested(state: WorkingState, game: GameView, players: set[str]) -> bool:
    """Whether the row has the game's players, but for any who were added, removed or erased."""
    accounts = filter(None, holders(state, game.first.verdict.accounts))
    named = {account for account in accounts if not is_alias(account)}
    return named <= players or players <= named


def _differs(state: WorkingState, verdict: Verdict, row: Match) -> bool:
    standing = replace(verdict, accounts=holders(state, verdict.accounts))
    return bool(differences(standing, seated_as(verdict.contest, row)))


def _has_other_margin(state: WorkingState, verdict: Verdict, row: Match) -> bool:
    with suppress(Rejected):
        rules, row = as_seen_by(state.ruleset, row)
        if verdict.moves and row.tally:
            return rules.model.contest_in(row).margin != verdict.contest.margin
    return False


def _known_players(state: WorkingState, row: Match) -> list[str]:
    return sorted(it for it in row.accounts if it and state.account(it).latest_record)


def _key(accounts: Iterable[str | None], time: datetime | None) -> str:
    return ascii((sorted(filter(None, accounts)), time and time.timestamp()))


def _spellings(state: WorkingState, names_as_sent: dict[str, str], row: Match) -> dict[str, str]:
    """The row's players whom the game had under another of their ids."""
    sent = {it: names_as_sent.get(state.holder(it), it) for it in filter(None, row.accounts)}
    return {now: then for now, then in sent.items() if now != then}


def _is_respelled(
    state: WorkingState, game: GameView, names_as_sent: dict[str, str], row: Match, identity: str
) -> bool:
    """Whether it is the game's row, but for a name that has been merged with the one it had."""
    if not (names_as_sent and (spellings := _spellings(state, names_as_sent, row))):
        return False
    return ids.digest_of(ids.identity_with(identity, spellings)) == ids.digest_in(_row_id_of(game))


def _row_id_of(game: GameView) -> str:
    return _last_edit(game).removeprefix(_REASON) or game.verdict.game_id


def _last_edit(game: GameView) -> str:
    notes = (stage.record.note or "" for stage in reversed(game.stages))
    return next((note for note in notes if note.startswith(_REASON)), "")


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
    return ids.digest_in(game.verdict.game_id) in digests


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
