"""The command that changes the rules from now on."""

from functools import partial

from rating_worker.cli.options import Where
from rating_worker.cli.rulesets import RulesetArgument
from rating_worker.cli.sending import Sending, new_event
from rating_worker.maintenance.adoption import append_adoption, check_carry_over
from rating_worker.queries.reader import look
from rating_worker.rules.loading import load_ruleset


def adopt(where: Where, ruleset: RulesetArgument, sending: Sending) -> None:
    """Follow another ruleset from now on. Past games stay as they were rated.

    Examples:
      rating-worker ruleset adopt my-site.toml
    """
    rules = load_ruleset(ruleset)
    event = new_event("ruleset.adopted", None, ruleset=rules.definition())
    with where.open() as realm:
        if sending.dry_run:
            look(realm, lambda reader: check_carry_over(reader, rules))
        append = partial(append_adoption, realm, rules, sending.wait)
        sending.report(sending.effects(realm, [event], append=append))
