"""The command that shows a player's history."""

from itertools import chain, islice
from typing import Annotated

from rating_worker.cli.options import Csv, Json, Limit, PlayerId, Where, flag, one_format
from rating_worker.cli.output import (
    note,
    say,
    show_csv,
    show_json_list,
    show_table,
    sparkline,
    when,
)
from rating_worker.queries.history import head_to_head, history_rows
from rating_worker.queries.reader import Reader
from rating_worker.queries.reports import HistoryRow
from rating_worker.rules.aliases import shown_name
from rating_worker.rules.models.base import signed

_SPARKLINE_WIDTH = 60


def history(
    where: Where,
    player_id: PlayerId,
    limit: Limit = 20,
    opponent: Annotated[
        str | None, flag("opponent", "Only games against this player, with their score.", "ID")
    ] = None,
    all_classes: Annotated[
        bool, flag("all-classes", "Also aborted, abandoned, computer and offline games.")
    ] = False,
    as_json: Json = False,
    as_csv: Csv = False,
) -> None:
    """Show a player's games and corrections, newest first.

    Examples:
      rating-worker history ana --limit 50
      rating-worker history ana --opponent ben
      rating-worker history ana --limit 1000 --csv > ana.csv
    """
    one_format(as_json, as_csv)
    with where.open() as realm:
        reader = Reader(realm)
        found = history_rows(reader, player_id, None, opponent, all_classes)
        rows = (row for _, row in islice(found, limit))
        # So that a wrong id is refused before anything is printed.
        rows_read = chain(list(islice(rows, 1)), rows)
        if as_json:
            show_json_list(rows_read)
        elif as_csv:
            show_csv([name.rstrip("_") for name in HistoryRow.model_fields], rows_read)
        else:
            _show(list(rows_read), with_sparklines=opponent is None)
        if opponent:
            score = head_to_head(reader, player_id, opponent)
            (note if as_json or as_csv else say)(
                f"Against {shown_name(opponent)}: won {score.wins:,}, drew {score.draws:,}, "
                f"lost {score.losses:,}."
            )
        if all_classes and not reader.other_games.are_complete():
            note(
                "Such games from before the upgrade are missing. `rating-worker replay` adds them."
            )


def _show(rows: list[HistoryRow], with_sparklines: bool) -> None:
    for pool in dict.fromkeys(row.pool for row in rows if row.pool and with_sparklines):
        shown = [row for row in rows if row.pool == pool][_SPARKLINE_WIDTH - 1 :: -1]
        ratings = [row.rating or 0 for row in shown]
        if not shown[0].first:
            ratings.insert(0, ratings[0] - shown[0].delta)
        say(f"{pool}  {ratings[0]} {sparkline(ratings)} {ratings[-1]}")
    show_table(
        ["When (UTC)", "Class", "Game", "Opponent", "Result", "Pool", "Change", "Rating", ""],
        map(_cells, rows),
    )


def _cells(row: HistoryRow) -> list[object]:
    result = f"{row.rank} of {row.sides}" if row.rank and row.sides != 2 else row.outcome
    opponent = row.opponent_id and shown_name(row.opponent_id)
    game = when(row.occurred_at), row.class_, row.game_id, opponent, result
    return [
        *game,
        row.pool,
        "first" if row.first else signed(row.delta),
        row.rating,
        " ".join(filter(None, [row.note, row.actor and f"(by {row.actor})"])),
    ]
