"""Mock servers that speak HTTPS on loopback, with a certificate made for the tests."""

import ssl
import threading
from contextlib import contextmanager
from functools import cache

import pytest
import trustme
from werkzeug import Request
from werkzeug.serving import WSGIRequestHandler, make_server

LOOPBACK = ["127.0.0.0/8", "::1/128"]


@cache
def authority():
    return trustme.CA()


@pytest.fixture(autouse=True)
def trusted_certificates(monkeypatch):
    """Where this is imported, the service and its processes trust the mock servers."""
    with authority().cert_pem.tempfile() as path:
        monkeypatch.setenv("SSL_CERT_FILE", path)
        yield


class _Quiet(WSGIRequestHandler):
    disable_nagle_algorithm = True

    def log(self, *_):
        pass


@contextmanager
def https_server(answer, name="127.0.0.1", port=0):
    """Serves `answer(request) -> Response`, with a certificate for `name`. Gives its URL."""
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority().issue_cert(name).configure_cert(tls)
    app = Request.application(answer)
    server = make_server("127.0.0.1", port, app, True, request_handler=_Quiet, ssl_context=tls)
    thread = threading.Thread(target=server.serve_forever, args=[0.01])
    thread.start()
    try:
        yield f"https://127.0.0.1:{server.port}"
    finally:
        server.shutdown()
        thread.join()
