"""Puts the commands together, and turns every expected failure into one line and a status."""

import gc
import inspect
import signal
import sqlite3
import sys
from collections.abc import Callable
from copy import copy
from importlib.metadata import version
from itertools import chain
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from rating_worker.cli import (
    accounts,
    compare,
    correct,
    dead,
    deliver,
    demo,
    erase,
    export,
    history,
    importing,
    lookup,
    matchmaking,
    offload,
    ops,
    realms,
    rulesets,
    run,
    status,
    suspects,
    tune,
)
from rating_worker.cli.options import with_option_groups
from rating_worker.cli.output import note, say
from rating_worker.errors import RatingError, SettingError

_Commands = dict[str, Callable[..., None]]
# By who uses them. A name with a space is a command of a group.
_SECTIONS: dict[str, _Commands] = {
    "Getting started": {
        "demo": demo.demo,
        "ladder": demo.ladder,
        "run": run.run,
        "serve": run.serve,
        "import": importing.import_file,
        "deliver": deliver.deliver,
    },
    "Look-ups": {
        "player": lookup.player,
        "history": history.history,
        "game": lookup.game,
        "leaderboard": lookup.leaderboard,
        "tournament": lookup.tournament,
        "preview": matchmaking.preview,
        "friends": matchmaking.friends,
        "nearby": matchmaking.nearby,
        "pools": matchmaking.pools,
    },
    "Support": {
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
    },
    "Analysis": {
        "compare": compare.compare_rulesets,
        "tune": tune.tune,
        "export": export.export,
        "suspects": suspects.suspects,
    },
    "Ops": {
        "status": status.status,
        "acknowledge": status.acknowledge,
        "verify": ops.verify,
        "replay": ops.replay,
        "archive": ops.archive,
        "restore": ops.restore,
        "offload": offload.offload,
        "ruleset list": rulesets.list_presets,
        "ruleset show": rulesets.show,
        "ruleset adopt": rulesets.adopt,
        "realm list": realms.list_realms,
        "realm delete": realms.delete,
        "dead list": dead.list_letters,
        "dead retry": dead.retry,
    },
}
_GROUPS = {
    "ruleset": "List, show or change the rules.",
    "realm": "List realms, or delete one.",
    "dead": "See and retry rejected entries.",
}


class _InSections(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        for title, commands in _SECTIONS.items():
            names = dict.fromkeys(name.partition(" ")[0] for name in commands)
            rows = [(name.ljust(11), self.commands[name].get_short_help_str(80)) for name in names]
            with formatter.section(title):
                formatter.write_dl(rows)


def _group(help: str, prefix: str = "") -> typer.Typer:
    group = typer.Typer(
        help=help,
        cls=TyperGroup if prefix else _InSections,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    for whole_name, command in chain.from_iterable(each.items() for each in _SECTIONS.values()):
        in_group, _, name = whole_name.rpartition(" ")
        if in_group == prefix:
            # \b keeps the lines of the examples as they are.
            text = (inspect.getdoc(command) or "").replace("\nExamples:", "\n\b\nExamples:")
            short = text.partition("\n")[0]
            group.command(name, help=text, short_help=short)(with_option_groups(command))
    return group


app = _group("Exactly-once ratings for game sites. Try `rating-worker demo`.")
for _name, _help in _GROUPS.items():
    app.add_typer(_group(_help, _name), name=_name)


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
