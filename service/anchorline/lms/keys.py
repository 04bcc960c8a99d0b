"""The RSA key by which a platform knows this service."""

import secrets
import time
from dataclasses import dataclass, field

import jwt
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from jwt.algorithms import RSAAlgorithm

ASSERTION_SECONDS = 300
CLOCK_SKEW_SECONDS = 5


@dataclass(frozen=True)
class SigningKey:
    id: str
    pem: str = field(repr=False)

    def assertion(self, client_id: str, audience: str) -> str:
        """The proof of identity that a platform exchanges for an access token (RFC 7523)."""
        issued = int(time.time()) - CLOCK_SKEW_SECONDS
        claims = {
            "iss": client_id,
            "sub": client_id,
            "aud": audience,
            "iat": issued,
            "exp": issued + ASSERTION_SECONDS,
            "jti": secrets.token_urlsafe(24),
        }
        return jwt.encode(claims, jwt.Key.load(self.pem, "RS256"), "RS256", {"kid": self.id})


def generate_pair() -> tuple[str, dict[str, str]]:
    """A private key as PEM, and the numbers of its public key as a JWK has them."""
    key = rsa.generate_private_key(public_exponent=65537, key_size=2048)
    pem = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    public = RSAAlgorithm.to_jwk(key.public_key(), as_dict=True)
    return pem.decode(), {"n": public["n"], "e": public["e"]}
