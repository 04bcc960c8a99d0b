"""A typed client for a running service."""

from anchorline.client.api import BankVersion, Client

__all__ = ["BankVersion", "Client"]
