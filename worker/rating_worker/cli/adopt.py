"""The command that changes the rules from now on."""

from functools import partial

from rating_worker.cli.correct import DEFAULT_WAIT, Wait, new_event, send_and_report
from rating_worker.cli.options import Json, Where
from rating_worker.cli.rulesets import RulesetArgument
from rating_worker.maintenance.adoption import append_adoption
from rating_worker.rules.loading import load_ruleset


def adopt(
    where: Where, ruleset: RulesetArgument, wait: Wait = DEFAULT_WAIT, as_json: Json = False
) -> None:
    """Follow another ruleset from now on. Past games stay as they were rated.

    Examples:
      rating-worker ruleset adopt my-site.toml
    """
    rules = load_ruleset(ruleset)
    event = new_event("ruleset.adopted", None, ruleset=rules.definition())
    with where.open() as realm:
        send_and_report(realm, [event], wait, as_json, partial(append_adoption, realm, rules, wait))
