"""The command that forgets players."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from rating_schemas.fields import parse_id
from rating_worker.cli.ops import make_whole
from rating_worker.cli.options import DryRun, Json, Where, flag, setting
from rating_worker.cli.output import note, progress_bars, say, show_json, when
from rating_worker.errors import SettingError
from rating_worker.operations.erase import command
from rating_worker.rules.aliases import is_alias
from rating_worker.rules.problems import quoted
from rating_worker.words import counted

_MOST_NAMED = 10


def erase(
    where: Where,
    player_ids: Annotated[list[str] | None, typer.Argument(metavar="ID...", help="Whom.")] = None,
    file: Annotated[
        Path | None, flag("file", "More ids, one a line, in UTF-8. - is stdin.", "FILE")
    ] = None,
    archive: Annotated[Path | None, setting("archive", "Rewrite this backup too.", "DIR")] = None,
    archive_lost: Annotated[
        bool, flag("archive-lost", "The realm's newest archive no longer exists.")
    ] = False,
    notify: Annotated[bool, flag("notify", "Send player.erased also for ids not found.")] = False,
    dry_run: DryRun = False,
    as_json: Json = False,
) -> None:
    """Replace players' ids by random aliases, and drop their names.

    It cannot be undone. Everybody else keeps their numbers, and workers keep running.

    Examples:
      rating-worker erase ana --dry-run
      rating-worker erase --file requests.txt --archive /var/backups/ratings
    """
    wanted = [_as_id(text, "An ID") for text in player_ids or ()] + (_ids_in(file) if file else [])
    if not wanted:
        raise SettingError("Give at least one id, as an argument or on a line of --file.")
    request = command.Request(wanted, archive, archive_lost, dry_run, notify)
    with where.open() as realm, progress_bars() as progress:
        if not dry_run:
            make_whole(realm, None, False, progress)
        result = command.erase(realm, request, progress)
    if as_json:
        show_json(result)
    else:
        _summarise(result, wanted, bool(archive))
    if notify and result.not_found and not dry_run:
        note(f"Consumers have been sent player.erased for {_some(result.not_found)}.")
    if kept := result.kept_entries:
        places = [f"{it.log_id} (game {it.game_id!r})" if it.game_id else it.log_id for it in kept]
        note(
            f"The id also occurs in {counted(len(kept), 'entry')} where it has to stay, such as "
            f"in a game's id or inside a longer word: {_some(places, str)}. --json lists them all."
        )
    if result.kept_ids:
        note(
            f"It is part of {counted(len(result.kept_ids), 'game or event id')}: "
            f"{_some(result.kept_ids)}. Those stay, since a repeat would count again without them."
        )
    if result.archive_is_left:
        note(
            "This realm's archive still has their ids and names. The next `rating-worker archive "
            "DIR` rewrites it. To do that now, run this again with --archive DIR."
        )


def _summarise(result: command.Erased, wanted: list[str], with_archive: bool) -> None:
    if result.not_found:
        say(
            f"Found nothing of {_some(result.not_found)}: erased already, or never a player. "
            "Ids are case-sensitive."
        )
    if not result.erased:
        if result.archive_entries:
            say(
                f"Rewrote {counted(result.archive_entries, 'entry')} of the archive, after an "
                "earlier erase."
            )
        return
    places = [f"{counted(result.log_entries, 'entry')} of the log"]
    places += [f"{result.archive_entries:,} of the archive"] * with_archive
    say(
        f"{'Erased' if result.switched else 'Would erase'} {counted(len(result.erased), 'player')} "
        f"from {', '.join(places)} and {counted(result.dead_letters, 'dead letter')}."
    )
    if merged := sorted(set(result.erased).difference(wanted)):
        say(f"That includes {_some(merged)}, which a merge made the same player.")
    if not result.switched:
        say("Everybody else would keep their numbers. Nothing was changed.")
        return
    say("Everybody else keeps their numbers. Consumers have been sent player.erased.")
    say(
        f"While a worker runs, ids leave `answers` by {when(result.answers_expire_at)} UTC, and "
        f"`changes` by {when(result.changes_expire_at)} UTC, or later if a consumer group is "
        "behind."
    )
    say(
        "Out of reach: Redis's RDB and append-only files, copies of the archive or database, "
        "and what consumers store. docs/erase.md covers those."
    )


def _ids_in(file: Path) -> list[str]:
    data = sys.stdin.buffer.read() if str(file) == "-" else file.read_bytes()
    try:
        lines = data.decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n").split("\n")
    except UnicodeDecodeError:
        raise SettingError(f"{file} is not UTF-8. Save it as that, with one id a line.") from None
    numbered = enumerate(lines, 1)
    return [_as_id(line, f"Line {number} of {file}") for number, line in numbered if line.strip()]


def _as_id(text: str, where: str) -> str:
    try:
        player_id = parse_id(text)
    except ValueError:
        raise SettingError(
            f"{where} is {quoted(text)}, which is no player's id. Give one id, in UTF-8."
        ) from None
    if is_alias(player_id):
        raise SettingError(f"{where} is the alias of a player who has been erased. Leave it out.")
    return player_id


def _some(ids: list[str], shown: Callable[[str], str] = repr) -> str:
    more = f" and {len(ids) - _MOST_NAMED:,} more" if len(ids) > _MOST_NAMED else ""
    return ", ".join(map(shown, ids[:_MOST_NAMED])) + more
