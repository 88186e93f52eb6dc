"""Puts the commands together, and turns every expected failure into one line and a status."""

import gc
import inspect
import signal
import sqlite3
import sys
from collections.abc import Callable
from importlib import import_module
from itertools import chain
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from rating_worker.errors import RatingError, SettingError

# The commands, by help section. A name with a space is a subcommand. Each is a "module.function"
# string, imported on demand, because importing them all takes longer than most commands do.
_SECTIONS = {
    "Getting started": {
        "demo": "demo.demo",
        "ladder": "demo.ladder",
        "run": "run.run",
        "serve": "run.serve",
        "import": "importing.import_file",
        "deliver": "deliver.deliver",
    },
    "Look-ups": {
        "player": "lookup.player",
        "history": "history.history",
        "game": "lookup.game",
        "leaderboard": "lookup.leaderboard",
        "tournament": "lookup.tournament",
        "preview": "matchmaking.preview",
        "friends": "matchmaking.friends",
        "nearby": "matchmaking.nearby",
        "pools": "matchmaking.pools",
    },
    "Support": {
        "annul": "correct.annul",
        "correct": "correct.correct",
        "set": "correct.set_rating",
        "hide": "accounts.hide",
        "unhide": "accounts.unhide",
        "rename": "accounts.rename",
        "ban": "accounts.ban",
        "unban": "accounts.unban",
        "merge": "accounts.merge",
        "erase": "erase.erase",
        "audit": "audit.audit",
    },
    "Analysis": {
        "compare": "compare.compare_rulesets",
        "tune": "tune.tune",
        "export": "export.export",
        "suspects": "suspects.suspects",
    },
    "Ops": {
        "status": "status.status",
        "acknowledge": "status.acknowledge",
        "verify": "ops.verify",
        "replay": "ops.replay",
        "archive": "ops.archive",
        "restore": "ops.restore",
        "offload": "offload.offload",
        "ruleset list": "rulesets.list_presets",
        "ruleset show": "rulesets.show",
        "ruleset adopt": "rulesets.adopt",
        "realm list": "realms.list_realms",
        "realm delete": "realms.delete",
        "dead list": "dead.list_letters",
        "dead retry": "dead.retry",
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


def _group(help: str, cls: type[TyperGroup] = TyperGroup) -> typer.Typer:
    return typer.Typer(
        help=help,
        cls=cls,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"rating-worker {version('rating-worker')}")
        raise typer.Exit


def _top_level(
    _: Annotated[
        bool,
        typer.Option("--version", help="Show the version.", callback=_show_version, is_eager=True),
    ] = False,
) -> None:
    pass


def app_for(arguments: list[str]) -> typer.Typer:
    """Builds the app with only the command that the arguments name, or else with all commands."""
    app = _group("Exactly-once ratings for game sites. Try `rating-worker demo`.", _InSections)
    app.callback()(_top_level)
    if arguments == ["--version"]:
        return app
    from rating_worker.cli.options import with_option_groups

    commands = dict(chain.from_iterable(each.items() for each in _SECTIONS.values()))
    named = [name for name in commands if name.split()[:1] == arguments[:1]]
    groups = {"": app}
    for whole_name in named or commands:
        group, _, name = whole_name.rpartition(" ")
        if group not in groups:
            groups[group] = _group(_GROUPS[group])
            app.add_typer(groups[group], name=group)
        module, _, function = commands[whole_name].partition(".")
        command = getattr(import_module(f"{__package__}.{module}"), function)
        # \b keeps the lines of the examples as they are.
        text = (inspect.getdoc(command) or "").replace("\nExamples:", "\n\b\nExamples:")
        short = text.partition("\n")[0]
        groups[group].command(name, help=text, short_help=short)(with_option_groups(command))
    return app


def invoke(arguments: list[str], when_loaded: Callable[[], None] = lambda: None) -> int:
    try:
        for argument in arguments:
            argument.encode()
        app = app_for(arguments)
        when_loaded()
        app(arguments, prog_name="rating-worker")
    except SystemExit as end:
        return int(end.code or 0)
    except RatingError as error:
        return _fail(str(error), 2 if isinstance(error, SettingError) else 1)
    except UnicodeEncodeError:
        return _fail("An argument or setting is not UTF-8. Check the terminal's encoding.", 2)
    except OSError as error:
        cause = f"{f'{error.filename}: ' if error.filename else ''}{error.strerror or error}"
        return _fail(f"{cause}. Check the path, its permissions and free space.", 1)
    except sqlite3.OperationalError as error:
        cure = "Point TMPDIR at a folder with free space."
        return _fail(f"A temporary file failed ({error}). {cure}", 1)
    return 0


def _fail(message: str, status: int) -> int:
    from rating_worker.cli.output import note

    note(message)
    return status


def main() -> None:
    # Every write is atomic, so any command can stop at any point, and clean up on its way out.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # A batch makes thousands of short-lived objects and no cycles. By default the collector would
    # walk every cached player and every module for them, again and again.
    gc.set_threshold(100_000)
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    sys.exit(invoke(sys.argv[1:], when_loaded=gc.freeze))
