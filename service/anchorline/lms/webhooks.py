"""Messages signed as Standard Webhooks describes."""

import base64
import secrets
from contextlib import closing
from datetime import UTC, datetime

from standardwebhooks import Webhook

from anchorline.lms.addresses import Networks
from anchorline.lms.site import Refused, Site, TryLater


def new_secret() -> str:
    return "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()


def send_message(url: str, secret: str, message_id: str, body: str, allowed: Networks) -> None:
    """Every answer but 2xx is worth another try, except 410, by which a receiver says stop."""
    moment = datetime.now(UTC)
    headers = {
        "Content-Type": "application/json",
        "webhook-id": message_id,
        "webhook-timestamp": str(int(moment.timestamp())),
        "webhook-signature": Webhook(secret).sign(message_id, moment, body),
    }
    try:
        with closing(Site(url, allowed)) as site:
            site.call("POST", url, headers, content=body)
    except Refused as refusal:
        if refusal.answer.status == 410:
            raise
        raise TryLater(refusal.code, refusal.detail, refusal.answer.retry_after) from None
