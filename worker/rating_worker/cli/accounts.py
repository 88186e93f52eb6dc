"""Commands that change an account: hide, rename, ban and merge."""

from typing import Annotated

import typer

from rating_worker.cli.options import PlayerId, Where, flag
from rating_worker.cli.sending import Sending, Why
from rating_worker.operations import accounts


def hide(why: Why, where: Where, player_id: PlayerId, sending: Sending) -> None:
    """Take a player off every board, and forget their display name.

    Examples:
      rating-worker hide mal
    """
    sending.run(where, why, lambda sender: accounts.hide(sender, player_id, True))


def unhide(why: Why, where: Where, player_id: PlayerId, sending: Sending) -> None:
    """Put a hidden player back on the boards.

    Examples:
      rating-worker unhide mal
    """
    sending.run(where, why, lambda sender: accounts.hide(sender, player_id, False))


def rename(
    why: Why,
    where: Where,
    player_id: PlayerId,
    name: Annotated[str, typer.Argument(metavar="NAME", help="The new display name.")],
    sending: Sending,
) -> None:
    """Change a player's display name, and nothing else.

    Examples:
      rating-worker rename ana "Ana Ruiz"
    """
    sending.run(where, why, lambda sender: accounts.rename(sender, player_id, name))


def ban(
    why: Why,
    where: Where,
    player_id: PlayerId,
    sending: Sending,
    refund: Annotated[
        bool, flag("refund", "Also give everybody back what they lost in games with them.")
    ] = False,
) -> None:
    """Take a player off every board, and stop rating their games.

    Examples:
      rating-worker ban mal --reason "engine use" --refund --dry-run
    """
    sending.run(where, why, lambda sender: accounts.ban(sender, player_id, refund), about=player_id)


def unban(why: Why, where: Where, player_id: PlayerId, sending: Sending) -> None:
    """Rate and list a banned player again. What was refunded stays so.

    Examples:
      rating-worker unban mal
    """
    sending.run(where, why, lambda sender: accounts.unban(sender, player_id))


def merge(
    why: Why,
    where: Where,
    old: Annotated[str, typer.Argument(metavar="OLD", help="The account that goes.")],
    new: Annotated[str, typer.Argument(metavar="NEW", help="The account that stays.")],
    sending: Sending,
) -> None:
    """Make two accounts one. It cannot be undone.

    It first annuls the games between the two. In each pool, NEW then gets the rating that rests on
    more games, the summed counts and the higher peak. It is banned or hidden if either was.

    Examples:
      rating-worker merge ana-old ana --dry-run
    """
    sending.run(where, why, lambda sender: accounts.merge(sender, old, new))
