"""The command that shows a moderator where to look."""

from typing import Annotated

from rating_worker.analysis.suspects import suspects as find_suspects
from rating_worker.cli.options import Json, Where, flag, time_or_none
from rating_worker.cli.output import progress_bars, say, show_json
from rating_worker.queries.reader import look
from rating_worker.words import counted

_GAMES_SHOWN = 10


def suspects(
    where: Where,
    since: Annotated[
        str | None, flag("since", "Only games that ended from then on.", "TIME")
    ] = None,
    as_json: Json = False,
) -> None:
    """Rank the results that look arranged, for a moderator to check.

    It accuses nobody, and changes nothing.

    Examples:
      rating-worker suspects
      rating-worker suspects --since 2026-03-01 --json
    """
    start = time_or_none("--since", since)
    with where.open() as realm, progress_bars() as progress:
        findings = look(realm, lambda reader: find_suspects(reader, start, progress))
    if as_json:
        return show_json(findings)
    if not findings:
        return say("No results look arranged.")
    say(f"{counted(len(findings), 'pattern')} to look at, the strongest first. None is proof.")
    for rank, finding in enumerate(findings, 1):
        shown, more = finding.game_ids[:_GAMES_SHOWN], len(finding.game_ids[_GAMES_SHOWN:])
        say()
        players = (f"{id_} (banned)" if id_ in finding.banned else id_ for id_ in finding.players)
        say(f"{rank}. {finding.kind}: {', '.join(players)}")
        say(f"   {finding.why}")
        say(f"   Evidence {finding.evidence}. Points for {finding.players[0]}: {finding.points:+}.")
        say(f"   Games: {' '.join(shown)}{f' and {more:,} more (see --json)' if more else ''}")
    return None
