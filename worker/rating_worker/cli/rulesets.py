"""Commands that show rulesets."""

from typing import Annotated

import typer

from rating_worker.cli.options import RULESET, Json
from rating_worker.cli.output import say, show_json, show_table
from rating_worker.rules.loading import default_preset, load_ruleset, preset_names, ruleset_text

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


def show(ruleset: RulesetArgument, as_json: Json = False) -> None:
    """Check a ruleset and print it, ready to copy and edit.

    Examples:
      rating-worker ruleset show elo > my-site.toml
      rating-worker ruleset show my-site.toml --json
    """
    loaded = load_ruleset(ruleset)
    if as_json:
        show_json(loaded.definition())
    else:
        for line in ruleset_text(ruleset).expandtabs().splitlines():
            say(line)
