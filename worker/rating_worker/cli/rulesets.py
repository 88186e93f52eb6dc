"""Commands that show rulesets."""

from typing import Annotated

import tomlkit
import typer

from rating_worker.cli.options import RULESET, Json, Where
from rating_worker.cli.output import say, show_json, show_table
from rating_worker.cli.sending import Sending, Why
from rating_worker.operations import adoption
from rating_worker.rules.game_tables import preset_names
from rating_worker.rules.loading import default_preset, is_edited_preset, load_ruleset, ruleset_text
from rating_worker.rules.ruleset import Ruleset

RulesetArgument = Annotated[str, typer.Argument(metavar=RULESET, help="A preset or a TOML file.")]


def list_presets(as_json: Json = False) -> None:
    """List the presets.

    Examples:
      rating-worker ruleset list
    """
    presets = [
        {
            "name": name,
            "default": name == default_preset(),
            "summary": ruleset_text(name).partition("\n")[0].removeprefix("# "),
        }
        for name in preset_names()
    ]
    if as_json:
        show_json(presets)
    else:
        rows = (
            [f"{p['name']}{' (default)' if p['default'] else ''}", p["summary"]] for p in presets
        )
        show_table(["Name", "Rules"], rows)


def show(
    where: Where,
    ruleset: Annotated[
        str | None, typer.Argument(metavar=f"[{RULESET}]", help="Else the rules in force.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Print a realm's ruleset, or check and print another, ready to copy and edit.

    Examples:
      rating-worker ruleset show
      rating-worker ruleset show elo > my-site.toml
      rating-worker ruleset show my-site.toml --json
    """
    if ruleset is None:
        with where.open() as realm:
            loaded = realm.started()[0].ruleset
        is_preset = loaded.name in preset_names() and not is_edited_preset(loaded)
        text = ruleset_text(loaded.name) if is_preset else _as_toml(loaded)
    else:
        loaded, text = load_ruleset(ruleset), ruleset_text(ruleset)
    if as_json:
        show_json(loaded.definition())
    else:
        for line in text.expandtabs().splitlines():
            say(line)


def _as_toml(ruleset: Ruleset) -> str:
    edited = f"# Not the preset {ruleset.name}, though it keeps that name.\n"
    return edited * is_edited_preset(ruleset) + tomlkit.dumps(ruleset.definition())


def adopt(where: Where, ruleset: RulesetArgument, sending: Sending) -> None:
    """Follow another ruleset from now on. Past games stay as they were rated.

    Examples:
      rating-worker ruleset adopt my-site.toml
    """
    rules = load_ruleset(ruleset)
    sending.run(where, Why(), lambda sender: adoption.adopt(sender, rules))
