"""The command that pushes changes to a webhook."""

import os
from contextlib import suppress
from typing import Annotated

import structlog
import typer

from rating_worker.cli.options import Where, setting
from rating_worker.cli.output import configure_logging
from rating_worker.client.delivery import Deliverer
from rating_worker.client.webhook import SECRET_VARIABLE, Receiver


def deliver(
    where: Where,
    url: Annotated[
        str, typer.Argument(metavar="URL", envvar="RATING_WEBHOOK_URL", help="The receiver.")
    ],
    group: Annotated[str, setting("group", "Its consumer group.", "NAME")] = "webhook",
    drain: Annotated[bool, setting("drain", "Exit once caught up.")] = False,
) -> None:
    """Post each change to a URL, signed with RATING_WEBHOOK_SECRET.

    It tries again until the answer is 2xx, and keeps each player's events in order. Give each
    receiver a group of its own.

    Examples:
      rating-worker deliver https://example.org/hooks/ratings
      rating-worker deliver http://127.0.0.1:3000/ --group analytics --drain
    """
    configure_logging("info")
    receiver = Receiver(url, os.environ.get(SECRET_VARIABLE, "").strip())
    with suppress(KeyboardInterrupt), where.open() as realm:
        realm.head()
        structlog.get_logger().info("delivery_started", group=group, host=receiver.host)
        Deliverer(realm, receiver, group, drain).run()
