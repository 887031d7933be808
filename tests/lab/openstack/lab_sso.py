"""An OpenID provider under /idp of Keystone's port, and the web server's part in checking its tokens.

It knows one client, `lab`, with the lab's secret. Keystone's own federation does the rest.
"""

import base64
import json
import os
import secrets
from collections.abc import Iterable
from urllib.parse import parse_qs

from lab_compat import StartResponse, WSGIApplication, WSGIEnvironment

CLIENT = "lab"
ISSUED: set[str] = set()


def grants_a_token(environ: WSGIEnvironment) -> bool:
    form = parse_qs(environ["wsgi.input"].read().decode())
    login = base64.b64encode(f"{CLIENT}:{os.environ['LAB_SECRET']}".encode()).decode()
    return form.get("grant_type") == ["client_credentials"] and (
        environ.get("HTTP_AUTHORIZATION") == f"Basic {login}"
    )


def with_single_sign_on(keystone: WSGIApplication) -> WSGIApplication:
    def application(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        def answer(status: str, **body: object) -> list[bytes]:
            start_response(status, [("Content-Type", "application/json")])
            return [json.dumps(body).encode()]

        path, issuer = environ["PATH_INFO"], f"http://{environ['HTTP_HOST']}/idp"
        if path == "/idp/.well-known/openid-configuration":
            endpoint = f"{issuer}/token"
            return answer("200 OK", token_endpoint=endpoint, grant_types_supported=["client_credentials"])
        if path == "/idp/token":
            if not grants_a_token(environ):
                return answer("401 Unauthorized", error="invalid_client")
            ISSUED.add(token := secrets.token_urlsafe())
            return answer("200 OK", access_token=token, token_type="Bearer", expires_in=300)
        if path.startswith("/v3/OS-FEDERATION/identity_providers/") and path.endswith("/auth"):
            if environ.get("HTTP_AUTHORIZATION", "").removeprefix("Bearer ") not in ISSUED:
                return answer("401 Unauthorized", error="invalid_token")
            environ["OIDC-client"] = CLIENT
        return keystone(environ, start_response)

    return application
