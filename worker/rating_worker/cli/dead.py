"""Commands for rejected entries."""

from typing import Annotated

import typer

from rating_worker.cli.options import Json, Limit, Where, flag
from rating_worker.cli.output import note, say, show_json, show_table
from rating_worker.errors import SettingError
from rating_worker.operations import troubles
from rating_worker.store.streams.dead import dead_letters
from rating_worker.words import counted


def list_letters(where: Where, limit: Limit = 20, as_json: Json = False) -> None:
    """List rejected entries, newest first.

    Examples:
      rating-worker dead list --limit 100 --json
    """
    with where.open() as realm:
        letters = list(dead_letters(realm, limit))
    if as_json:
        show_json(letters)
    elif letters:
        show_table(["Log id", "Game", "Error"], ([d.log_id, d.game_id, d.error] for d in letters))
    else:
        say("No entry has been rejected.")


def retry(
    where: Where,
    ids: Annotated[
        list[str] | None, typer.Argument(metavar="[ID]...", help="Log ids or game ids.")
    ] = None,
    everything: Annotated[bool, flag("all", "Every dead letter but corrections.")] = False,
    as_json: Json = False,
) -> None:
    """Append rejected entries to the log again, unchanged.

    It helps where the cause has gone, as after a change of ruleset. The dead letters stay.

    Examples:
      rating-worker dead retry 1774454400000-0 g17
      rating-worker dead retry --all
    """
    if bool(ids) == everything:
        raise SettingError("Give ids from `rating-worker dead list`, or --all, but not both.")
    with where.open() as realm:
        done = troubles.retry(realm, ids, note)
    if as_json:
        show_json(done)
    else:
        again = counted(done.appended, "entry")
        say(f"Appended {again} again. What still fails shows in `dead list`.")
    if done.skipped:
        raise typer.Exit(1)
