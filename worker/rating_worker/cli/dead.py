"""Commands for rejected entries."""

from typing import Annotated

import typer

from rating_worker.cli.lookup import Limit
from rating_worker.cli.options import Json, Where, flag
from rating_worker.cli.output import counted, note, say, show_json, show_table
from rating_worker.errors import SettingError
from rating_worker.ledger.entries import read_event
from rating_worker.store.dead import dead_letters, find_dead_letters, original_entry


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
    appended, skipped, seen = 0, 0, set()
    with where.open() as realm:
        letters = find_dead_letters(realm, ids) if ids else list(dead_letters(realm))[::-1]
        for letter in letters:
            if (content := letter.entry_base64 or letter.entry) in seen:
                continue
            seen.add(content)
            fields = original_entry(realm, letter)
            if fields is None:
                note(f"{letter.log_id} was too large to keep. Send it anew, and smaller.")
                skipped += 1
            elif everything and getattr(read_event(fields), "type", "game.ended") != "game.ended":
                # It may have been sent again since in another form, and would now undo later games.
                note(f"{letter.log_id} is a correction. If it is still right, retry it by that id.")
            else:
                realm.log.append([fields])
                appended += 1
    if as_json:
        show_json({"appended": appended, "skipped": skipped})
    else:
        say(f"Appended {counted(appended, 'entry')} again. What still fails shows in `dead list`.")
    if skipped:
        raise typer.Exit(1)
