"""Who may use the server. Any web site that the person visits can send requests to it, and so can other users."""

import secrets

from flask import Flask, Response, request

from .refusal import Refusal

HOST = "127.0.0.1"

HEADERS = {
    # Only the page's own files run, no string can become markup, and no other site may frame the page.
    "Content-Security-Policy": (
        "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def guard(app: Flask, port: int) -> str:
    """Refuse every request to `app` from elsewhere or without a new token. Returns the address that holds the token."""
    token = secrets.token_urlsafe(24)
    cookie = f"maxsep-{port}"  # browsers share a host's cookies among its ports
    hosts = [f"{name}:{port}".removesuffix(":80") for name in (HOST, "localhost")]

    def is_token(given: str | None) -> bool:
        return secrets.compare_digest((given or "").encode(errors="replace"), token.encode())

    @app.before_request
    def require_access() -> None:
        host = request.headers.get("Host")
        if host not in hosts or request.headers.get("Origin", f"http://{host}") != f"http://{host}":
            raise Refusal("This server answers only its own page, at the address that it printed.", "forbidden")
        if not (is_token(request.args.get("token")) or is_token(request.cookies.get(cookie))):
            raise Refusal("Open the whole address that 'maxsep label' printed. It changes at each start.", "forbidden")

    @app.after_request
    def add_headers(response: Response) -> Response:
        response.headers.update(HEADERS)
        if response.status_code < 400 and is_token(request.args.get("token")):
            response.set_cookie(cookie, token, httponly=True, samesite="Strict")
        return response

    return f"http://{HOST}:{port}/?token={token}"
