"""Send one message to one webhook."""

import json
from collections.abc import Callable

from sqlalchemy import select

from anchorline.lms.webhooks import send_message
from anchorline.operations.context import Context
from anchorline.operations.deliveries import backing_off, target_deleted
from anchorline.operations.jobs import Job
from anchorline.store.tables.deliveries import deliveries, webhooks


def run(context: Context, job: Job, progress: Callable[[float], None]) -> None:
    query = select(webhooks).join(deliveries, deliveries.c.target == webhooks.c.id)
    with context.read() as connection:
        webhook = connection.execute(query.where(deliveries.c.id == job.id)).first()
    if webhook is None:
        raise target_deleted()
    url, body = webhook.subscription["url"], json.dumps(job.payload)
    with backing_off(context, job):
        send_message(url, webhook.secret, job.id, body, context.settings.private_networks)
