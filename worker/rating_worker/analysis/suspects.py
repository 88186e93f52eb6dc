"""Finds results that look arranged, and ranks them for a moderator.

Evidence is a log-likelihood ratio: how much better an arrangement explains the games than honest
play does. Each pattern has a bar to clear, which rises with the chances that luck had to make it.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import product
from typing import Literal, NamedTuple

from msgspec.structs import replace

from rating_worker.analysis.games import every_game, merged_people
from rating_worker.analysis.meetings import Meeting, Meetings
from rating_worker.ledger.records import Verdict
from rating_worker.progress import Progress, unwatched
from rating_worker.queries.reader import Reader
from rating_worker.rules.models.base import expected

Kind = Literal["feeding", "fed_by_several", "feeding_several", "quick_losses"]

# The rating of somebody who plays only one opponent says little, so a lead over them counts less.
_DOUBT_IN_A_LEAD = 0.4
_SUREST = 0.9
_ONE_SIDED = 0.75
# Games against others wear down the points that two players have moved between them.
_KEPT_THROUGH_A_GAME = 0.985

_FEWEST_FED_GAMES = 4
_FEEDING_BAR = 2.0
# The evidence in a feeder who plays nobody else, and in each quick loss.
_FOR_DEVOTION = 2.0
_FOR_A_QUICK_LOSS = 0.7

_FEWEST_IN_A_GROUP = 3
_GROUP_BAR = 3.0

_QUICK_LOSSES = 4
_AMONG_GAMES = 7


@dataclass(frozen=True)
class Finding:
    kind: Kind
    # First the one whom the pattern is about: who gained, or else who lost.
    players: list[str]
    # The games that show it, oldest first.
    game_ids: list[str]
    # What those games moved the first player's rating by.
    points: int
    # Higher is harder to put down to chance.
    evidence: float
    why: str
    # Those of the players who are banned already.
    banned: list[str] = field(default_factory=list)


class _Tie(NamedTuple):
    """How closely one player can be bound to another."""

    least_games: int
    # Most of the other's games are against this player.
    devoted: bool


_TIES = [_Tie(1, True), *(_Tie(*pair) for pair in product((2, 3), (False, True)))]


class _Series:
    """All that one player played against one opponent, from the player's side."""

    def __init__(self, meetings: list[Meeting], games_of: Mapping[str, int]) -> None:
        self.meetings = meetings
        self.opponent = meetings[0].opponent
        self.games = sum(meeting.weight for meeting in meetings)
        self.share = sum(meeting.weight * meeting.score for meeting in meetings) / self.games
        self.lead = sum(meeting.lead for meeting in meetings) / len(meetings)
        self.devotion = len(meetings) / games_of[self.opponent]
        self.ties = [
            tie
            for tie in _TIES
            if round(self.games) >= tie.least_games and (self.devotion > 0.5 or not tie.devoted)
        ]

    def chance(self, lead: float) -> float:
        chance = expected((1 - _DOUBT_IN_A_LEAD * self.devotion) * lead)
        return min(max(chance, 1 - _SUREST), _SUREST)


class _Habits:
    """What is usual on this site: rematches are rare in an arena, and the rule in a league."""

    def __init__(self) -> None:
        self.players = self.pairs = 0
        self.ties: Counter[_Tie] = Counter()
        self._even_series: Counter[int] = Counter()

    def add(self, opponents: int, close: list[_Series]) -> None:
        self.players += 1
        self.pairs += opponents
        for series in close:
            self.ties.update(series.ties)
            if 1 - _ONE_SIDED < series.share < _ONE_SIDED:
                self._even_series[round(series.games)] += 1

    def even_series(self, least_games: float) -> float:
        """How many pairs played that often with neither far ahead. Farms cannot dilute this."""
        return sum(n for games, n in self._even_series.items() if games >= round(least_games)) / 2


def suspects(
    reader: Reader, since: datetime | None, progress: Progress = unwatched
) -> list[Finding]:
    """The strongest first. It leaves out annulled and refunded games, and those before `since`."""
    people = merged_people(reader)
    # By loser and winner.
    losses_taken_back = Counter[tuple[str | None, str | None]]()

    def verdicts() -> Iterator[Verdict]:
        for game in every_game(reader, progress):
            if game.verdict.moves and (since is None or game.time >= since):
                verdict = _as_merged(game.verdict, people) if people else game.verdict
                if game.annulled or game.refunds_of:
                    losses_taken_back.update(_losers_and_winners(verdict))
                else:
                    yield verdict

    meetings, habits = Meetings(verdicts(), reader.journal.length), _Habits()
    candidates: list[Finding | None] = []
    worth_a_look = set()
    for own in meetings.by_player():
        against = _by_opponent(own)
        # Most pairs meet once and both play others too, which ties them in no way.
        close = [
            _Series(each, meetings.games)
            for opponent, each in against.items()
            if len(each) > 1 or meetings.games[opponent] == 1
        ]
        habits.add(len(against), close)
        candidates.append(_quick_losses(own, meetings))
        if len(close) >= _FEWEST_IN_A_GROUP or any(it.games >= _FEWEST_FED_GAMES for it in close):
            worth_a_look.add(own[0].player)
    looked_at = (own for own in meetings.by_player() if own[0].player in worth_a_look)
    for done, own in enumerate(looked_at):
        all_series = [_Series(each, meetings.games) for each in _by_opponent(own).values()]
        candidates += filter(None, (_feeding(series, meetings, habits) for series in all_series))
        candidates.append(_group("fed_by_several", all_series, habits))
        candidates.append(_group("feeding_several", all_series, habits))
        if done % 100 == 0:
            progress("Looking for patterns", done, len(worth_a_look))
    found = [it for it in candidates if it and _is_still_one_sided(it, losses_taken_back)]
    for finding in found:
        accounts = reader.stored.accounts(finding.players if reader.totals.bans else ())
        finding.banned.extend(id_ for id_, account in accounts.items() if account.banned)
    return sorted(found, key=lambda finding: (-finding.evidence, finding.players))


def _losers_and_winners(verdict: Verdict) -> Iterator[tuple[str | None, str | None]]:
    finishes = list(zip(verdict.accounts, verdict.contest.finishes, strict=True))
    losers, winners = ([it for it, how in finishes if how == end] for end in ("loss", "win"))
    return product(losers, winners)


def _is_still_one_sided(finding: Finding, losses: Counter[tuple[str | None, str | None]]) -> bool:
    """A refund takes back only a victim's losses, and the wins that are left are no farm."""
    first, *others = finding.players
    is_feeder = finding.kind == "feeding_several"
    against = sum(losses[(other, first) if is_feeder else (first, other)] for other in others)
    return len(finding.game_ids) >= _ONE_SIDED * (len(finding.game_ids) + against)


def _as_merged(verdict: Verdict, people: Mapping[str, Sequence[str]]) -> Verdict:
    accounts = tuple(each and people.get(each, [each])[0] for each in verdict.accounts)
    return replace(verdict, accounts=accounts)


def _by_opponent(own: list[Meeting]) -> dict[str, list[Meeting]]:
    against = defaultdict(list)
    for meeting in own:
        against[meeting.opponent].append(meeting)
    return against


def _feeding(series: _Series, meetings: Meetings, habits: _Habits) -> Finding | None:
    """The opponent loses to the player far more often than their other games explain."""
    played = series.meetings
    if series.games < _FEWEST_FED_GAMES:
        return None
    chances = list(_chances(series))
    found = []
    for start, stop in dict.fromkeys([(0, len(played)), _best_stretch(played)]):
        stretch = played[start:stop]
        wins = [meeting for meeting in stretch if meeting.score == 1]
        if sum(win.weight for win in wins) < _FEWEST_FED_GAMES - 1e-9:
            continue
        games = sum(meeting.weight for meeting in stretch)
        share = sum(meeting.weight * meeting.score for meeting in stretch) / games
        chance = sum(chances[start:stop]) / len(stretch)
        if share < max(_ONE_SIDED, chance):
            continue
        quick = [win for win in wins if meetings.is_quick(win)]
        evidence = (
            games * _divergence(share, chance)
            + _FOR_DEVOTION * series.devotion
            + _FOR_A_QUICK_LOSS * sum(win.weight for win in quick)
            # Any long series has a lucky stretch.
            - 2 * math.log1p(len(played) - len(stretch))
        )
        if evidence >= _FEEDING_BAR + math.log1p(habits.even_series(games)):
            player, feeder = played[0].player, series.opponent
            why = (
                f"{feeder} lost {len(wins)} of {len(stretch)} games in a row against {player}"
                f"{f', {len(quick)} of them quickly' if quick else ''}. Their ratings apart from "
                f"these games suggest {chance * len(stretch):.0f}. {feeder} has played "
                f"{series.devotion:.0%} of their rated games against {player}."
            )
            found.append(_finding("feeding", [player, feeder], wins, evidence, why))
    return max(found, key=lambda finding: finding.evidence, default=None)


def _chances(series: _Series) -> Iterator[float]:
    """The player's chance in each game, by the ratings without what these games moved.

    With those points left in, arranged wins would come to explain themselves.
    """
    moved, games = 0.0, 0
    for meeting in series.meetings:
        moved *= _KEPT_THROUGH_A_GAME ** max(meeting.games_of_both - games, 0)
        games = meeting.games_of_both + 2
        yield series.chance(meeting.lead - moved)
        moved += meeting.points - meeting.their_points


def _best_stretch(played: Sequence[Meeting]) -> tuple[int, int]:
    """Where the player is furthest ahead of a one-sided score: honest games may surround a farm."""
    best, start, ahead = (0.0, 0, 0), 0, 0.0
    for index, meeting in enumerate(played):
        if ahead <= 0:
            start, ahead = index, 0.0
        ahead += meeting.score - _ONE_SIDED
        best = max(best, (ahead, start, index + 1))
    return best[1:]


def _group(kind: Kind, all_series: list[_Series], habits: _Habits) -> Finding | None:
    """More opponents are bound to the player, and lose (or win), than the site's habits explain."""
    gains = kind == "fed_by_several"
    one_sided = [s for s in all_series if (s.share if gains else 1 - s.share) > _ONE_SIDED]
    found = []
    for tie in _TIES:
        members = [series for series in one_sided if tie in series.ties]
        if len(members) < _FEWEST_IN_A_GROUP:
            continue
        # By the other players, and as if one pair in ten were so tied where there are no others.
        own = sum(tie in series.ties for series in all_series)
        usual = (habits.ties[tie] - own + 1) / (habits.pairs - len(all_series) + 10)
        expect = usual * sum(
            series.chance(series.lead if gains else -series.lead) ** tie.least_games
            for series in all_series
        )
        count = len(members)
        evidence = count * math.log(count / expect) - count + expect
        if count > expect and evidence >= _GROUP_BAR + math.log(habits.players) / 2:
            player, others = members[0].meetings[0].player, [s.opponent for s in members]
            played = [meeting for series in members for meeting in series.meetings]
            given = [meeting for meeting in played if meeting.score == gains]
            habit = "play few others" if tie.devoted else "met them again and again"
            why = (
                f"{player} {'won' if gains else 'lost'} {len(given)} of {len(played)} games "
                f"against {count} accounts that {habit}. Among {len(all_series)} opponents, "
                f"this site's habits suggest {expect:.1f} such accounts."
            )
            found.append(_finding(kind, [player, *others], given, evidence, why))
    return max(found, key=lambda finding: finding.evidence, default=None)


def _quick_losses(own: list[Meeting], meetings: Meetings) -> Finding | None:
    games = list({meeting.order: meeting for meeting in own}.values())
    lost = [n for n, game in enumerate(games) if game.score == 0 and meetings.is_quick(game)]
    in_runs: set[int] = set()
    for run in zip(*(lost[skip:] for skip in range(_QUICK_LOSSES)), strict=False):
        if run[-1] - run[0] < _AMONG_GAMES:
            in_runs.update(run)
    if not in_runs:
        return None
    losses, player = [games[n] for n in sorted(in_runs)], own[0].player
    why = (
        f"{player} lost {len(losses)} games within {max(game.half_moves or 0 for game in losses)} "
        f"half-moves, at least {_QUICK_LOSSES} of them among {_AMONG_GAMES} games in a row."
    )
    return _finding("quick_losses", [player], losses, _FOR_A_QUICK_LOSS * len(losses), why)


def _divergence(share: float, chance: float) -> float:
    """The evidence in one game, on average, that the real chance is `share`."""
    sides = (share, chance), (1 - share, 1 - chance)
    return sum(real * math.log(real / assumed) for real, assumed in sides if real > 0)


def _finding(
    kind: Kind, players: list[str], shown_by: Iterable[Meeting], evidence: float, why: str
) -> Finding:
    games = [game for _, game in sorted({each.order: each for each in shown_by}.items())]
    points = sum(game.points for game in games)
    return Finding(kind, players, [game.game_id for game in games], points, round(evidence, 1), why)
