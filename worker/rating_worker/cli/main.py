"""Puts the commands together, and turns every expected failure into one line and a status."""

import gc
import inspect
import signal
import sqlite3
import sys
from collections.abc import Callable
from copy import copy
from importlib.metadata import version
from typing import Annotated

import typer

from rating_worker.cli import (
    accounts,
    adopt,
    compare,
    correct,
    dead,
    demo,
    erase,
    export,
    history,
    importing,
    lookup,
    matchmaking,
    offload,
    ops,
    rulesets,
    run,
    status,
    suspects,
    tune,
)
from rating_worker.cli.options import with_option_groups
from rating_worker.cli.output import note, say
from rating_worker.errors import RatingError, SettingError


def _group(help: str, commands: dict[str, Callable[..., None]]) -> typer.Typer:
    group = typer.Typer(
        help=help,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    for name, command in commands.items():
        # \b keeps the lines of the examples as they are.
        text = (inspect.getdoc(command) or "").replace("\nExamples:", "\n\b\nExamples:")
        group.command(name, help=text, short_help=text.partition("\n")[0])(
            with_option_groups(command)
        )
    return group


app = _group(
    "Exactly-once ratings for game sites. Try `rating-worker demo`.",
    {
        "demo": demo.demo,
        "run": run.run,
        "serve": run.serve,
        "import": importing.import_file,
        "compare": compare.compare_rulesets,
        "tune": tune.tune,
        "player": lookup.player,
        "history": history.history,
        "game": lookup.game,
        "leaderboard": lookup.leaderboard,
        "preview": matchmaking.preview,
        "friends": matchmaking.friends,
        "nearby": matchmaking.nearby,
        "pools": matchmaking.pools,
        "status": status.status,
        "acknowledge": status.acknowledge,
        "export": export.export,
        "suspects": suspects.suspects,
        "annul": correct.annul,
        "correct": correct.correct,
        "set": correct.set_rating,
        "hide": accounts.hide,
        "unhide": accounts.unhide,
        "rename": accounts.rename,
        "ban": accounts.ban,
        "unban": accounts.unban,
        "merge": accounts.merge,
        "erase": erase.erase,
        "verify": ops.verify,
        "replay": ops.replay,
        "archive": ops.archive,
        "restore": ops.restore,
        "offload": offload.offload,
    },
)
app.add_typer(
    _group(
        "List, show or change the rules.",
        {"list": rulesets.list_presets, "show": rulesets.show, "adopt": adopt.adopt},
    ),
    name="ruleset",
)
app.add_typer(
    _group("See and retry rejected entries.", {"list": dead.list_letters, "retry": dead.retry}),
    name="dead",
)


def _show_version(asked: bool) -> None:
    if asked:
        say(f"rating-worker {version('rating-worker')}")
        raise typer.Exit


@app.callback()
def _top_level(
    _: Annotated[
        bool,
        typer.Option("--version", help="Show the version.", callback=_show_version, is_eager=True),
    ] = False,
) -> None:
    pass


def _app_for(arguments: list[str]) -> typer.Typer:
    """With only the command that is named, since typer would prepare the options of them all."""
    named = [command for command in app.registered_commands if command.name in arguments[:1]]
    if not named:
        return app
    narrowed = copy(app)
    narrowed.registered_commands, narrowed.registered_groups = named, []
    return narrowed


def invoke(arguments: list[str]) -> int:
    try:
        for argument in arguments:
            argument.encode()
        _app_for(arguments)(arguments, prog_name="rating-worker")
    except SystemExit as end:
        return int(end.code or 0)
    except RatingError as error:
        note(error)
        return 2 if isinstance(error, SettingError) else 1
    except UnicodeEncodeError:
        note("An argument or setting is not UTF-8. Check the terminal's encoding.")
        return 2
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        note(f"{place}{error.strerror or error}. Check the path, its permissions and free space.")
        return 1
    except sqlite3.OperationalError as error:
        note(f"A temporary file failed ({error}). Point TMPDIR at a folder with free space.")
        return 1
    return 0


def tune_garbage_collector() -> None:
    # A batch makes thousands of short-lived objects and no cycles. By default the collector would
    # walk every cached player for them, again and again.
    gc.freeze()
    gc.set_threshold(100_000)


def main() -> None:
    # Every write is atomic, so any command can stop at any point, and clean up on its way out.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    tune_garbage_collector()
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    sys.exit(invoke(sys.argv[1:]))
