"""Access tokens, by the client credentials grant of the 1EdTech Security Framework."""

import time
from contextlib import closing

from anchorline.errors import AnchorlineError
from anchorline.lms.addresses import Networks
from anchorline.lms.keys import SigningKey
from anchorline.lms.messages import Token, parse
from anchorline.lms.registration import Registration
from anchorline.lms.site import Refused, Site

SCOPES = (
    "https://purl.imsglobal.org/spec/lti-ags/scope/lineitem",
    "https://purl.imsglobal.org/spec/lti-ags/scope/score",
    "https://purl.imsglobal.org/spec/lti-ags/scope/result.readonly",
    "https://purl.imsglobal.org/spec/lti-nrps/scope/contextmembership.readonly",
)
USED_SHARE_OF_LIFETIME = 0.9


class Tokens:
    def __init__(self, platform: Registration, key: SigningKey, allowed: Networks) -> None:
        self._platform = platform
        self._key = key
        self._allowed = allowed
        self._token = ""
        self._expires = -float("inf")

    def authorization(self, renew: bool = False) -> dict[str, str]:
        if renew or time.monotonic() >= self._expires:
            token = self._request()
            _check_scopes(token)
            self._token = token.access_token
            self._expires = time.monotonic() + USED_SHARE_OF_LIFETIME * token.expires_in
        return {"Authorization": f"Bearer {self._token}"}

    def _request(self) -> Token:
        platform, url = self._platform, self._platform.token_url
        form = {
            "grant_type": "client_credentials",
            "client_assertion_type": "urn:ietf:params:oauth:client-assertion-type:jwt-bearer",
            "client_assertion": self._key.assertion(platform.client_id, platform.audience or url),
            "scope": " ".join(SCOPES),
        }
        try:
            with closing(Site(url, self._allowed)) as site:
                answer = site.call("POST", url, {"Accept": "application/json"}, data=form)
        except Refused as refusal:
            raise AnchorlineError(
                "token_refused",
                f"No access token: {refusal.detail} Check the client id, the token URL, "
                "the tool's services, and that the platform can read this service's key set.",
            ) from None
        return parse(Token, answer.body, "access token")


def _check_scopes(token: Token) -> None:
    """Moodle silently leaves out the scopes that it does not allow."""
    granted = SCOPES if token.scope is None else token.scope.split()
    if missing := [scope for scope in SCOPES if scope not in granted]:
        detail = f"The platform does not allow this tool: {', '.join(missing)}."
        raise AnchorlineError("scope_missing", detail)
