"""What the commands that send a correction share: their options, and how they report."""

import getpass
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated

import typer

from rating_schemas.fields import parse_id, parse_label
from rating_worker.cli.options import DryRun, Json, Where, flag, setting
from rating_worker.cli.output import note, say, show_json_list, show_table
from rating_worker.errors import SettingError
from rating_worker.operations.sending import Effect, Sender, Summary
from rating_worker.queries.reader import look
from rating_worker.rules.aliases import shown_name
from rating_worker.rules.models.base import signed
from rating_worker.words import counted

Reason = Annotated[str | None, flag("reason", "Why. Only staff see it.", "TEXT")]

_MOVES_SHOWN = 10
_WORDS = {
    "applied": "applied",
    "foreseen": "would be applied",
    "unchanged": "no change",
    "rejected": "rejected",
    "queued": "queued",
}


@dataclass(frozen=True)
class Why:
    reason: Reason = None
    event_id: Annotated[
        str | None, flag("event-id", "Makes running this again safe: an id counts once.", "ID")
    ] = None


@dataclass(frozen=True)
class Sending:
    dry_run: DryRun = False
    wait: Annotated[
        float, setting("wait", "How long to wait for the worker.", "SECONDS", min=0)
    ] = 3.0
    actor: Annotated[
        str | None,
        setting("actor", "Who does this, for `audit`.", "NAME", show_default="your user name"),
    ] = None
    as_json: Json = False

    def run(
        self,
        where: Where,
        why: Why,
        operation: Callable[[Sender], Iterable[Effect]],
        about: str | None = None,
        in_brief: bool = False,
    ) -> None:
        """Runs the operation and reports it. The summary shows the player `about` separately.

        `in_brief` gives the largest moves in place of a line for each event.
        """
        with where.open() as realm:
            if about:
                about = look(realm, lambda reader: reader.state().holder(about or ""))
            sender = Sender(
                realm, self.dry_run, self.wait, note, self._who(), why.reason, why.event_id
            )
            self._report(operation(sender), about, in_brief)

    def _who(self) -> str | None:
        if self.actor is None:
            # A container's user may have no name.
            with suppress(KeyError, OSError):
                return parse_label(getpass.getuser())
            return None
        try:
            return parse_id(self.actor)
        except ValueError as error:
            raise SettingError(f"--actor: {error}.") from None

    def _report(self, effects: Iterable[Effect], about: str | None, in_brief: bool) -> None:
        """Prints each effect, then a summary if there are several. Exits 1 if any was rejected."""
        summary = Summary()
        effects = map(summary.add, effects)
        if self.as_json:
            show_json_list(effects)
        for effect in effects:
            if not in_brief or effect.outcome == "rejected":
                _say(effect)
        if summary.outcomes.total() > (0 if in_brief else 1):
            tell = note if self.as_json else say
            counts = (f"{n:,} {_WORDS[name]}" for name, n in summary.outcomes.items())
            tell(f"In all: {', '.join(counts)}.")
            gains = Counter[str]()
            for move in summary.moves.values():
                whose = about if move.player_id == about else "the others" if about else "all"
                gains[f"{whose} in {move.pool}"] += move.delta
            if gains:
                points = "; ".join(f"{whose} {gain:+,}" for whose, gain in gains.items())
                tell(f"Moves of {counted(summary.players, 'player')}, added up: {points}.")
            if in_brief and gains and not self.as_json:
                show_table(
                    ["Largest moves", "Pool", "From", "To", "Change"],
                    (
                        [it.player_id, it.pool, it.rating - it.delta, it.rating, signed(it.delta)]
                        for it in summary.largest_first()[:_MOVES_SHOWN]
                    ),
                )
        if summary.outcomes["rejected"]:
            raise typer.Exit(1)


def _say(effect: Effect) -> None:
    event = effect.event
    subject = getattr(event, "game_id", None) or getattr(event, "player_id", "")
    detail = {
        "unchanged": "; it is so already, or was done before",
        "rejected": f"; {effect.error}",
        "queued": f" as {effect.log_id}; a worker will apply it",
    }.get(effect.outcome, "")
    say(f"{f'{event.type} {subject}'.strip()}: {_WORDS[effect.outcome]}{detail}")
    for phrase in effect.also:
        say(f"  {phrase}")
    for change in effect.changes:
        old = change.rating - change.delta
        say(
            f"  {shown_name(change.player_id)} in {change.pool}: {old} to {change.rating} "
            f"({change.delta:+})"
        )
