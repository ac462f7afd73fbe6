"""The bank on Streamable HTTP, with an authorization server that grants whatever it is asked.

Its arguments are the ledger, `json` or `sse`, and for HTTPS a certificate and its key. It prints
its URL. The token `clerk` is always good.
"""

import logging
import socket
import sys
from pathlib import Path
from typing import Annotated
from urllib.parse import urlencode

import anyio
import bank
import uvicorn
from mcp.server import MCPServer
from mcp.server.auth.provider import AccessToken
from mcp.server.auth.settings import AuthSettings
from mcp.server.mcpserver import Context
from pydantic import Field
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse

logging.disable(logging.INFO)
ledger, answers, *tls = sys.argv[1:]
listener = socket.create_server(("127.0.0.1", 0))
origin = f"{'https' if tls else 'http'}://127.0.0.1:{listener.getsockname()[1]}"
url = f"{origin}/mcp"
audiences = {"clerk": url}


class Verifier:
    async def verify_token(self, token: str) -> AccessToken | None:
        if token not in audiences:
            return None
        return AccessToken(token=token, client_id="app", scopes=[], resource=audiences[token])


settings = {"issuer_url": origin, "resource_server_url": url, "validate_token_resource": True}
server = MCPServer("bank", token_verifier=Verifier(), auth=AuthSettings.model_validate(settings))
server.add_tool(bank.pay)
server.add_tool(bank.pay_in_rounds)


def note(line: str) -> None:
    with Path(ledger).open("a") as file:
        print(line, file=file)


@server.tool()
def read_file(path: str) -> str:
    return Path(path).read_text()


@server.tool()
async def open_branch(
    city: Annotated[str, Field(json_schema_extra={"x-mcp-header": "City"})], context: Context
) -> str:
    await context.notify_tools_changed()
    return city


@server.tool()
async def wait(context: Context) -> None:
    await context.report_progress(1)
    try:
        await anyio.sleep_forever()
    finally:
        note("cancelled")


async def metadata(_: Request) -> JSONResponse:
    return JSONResponse(
        {
            "issuer": origin,
            "authorization_endpoint": f"{origin}/authorize",
            "token_endpoint": f"{origin}/token",
            "registration_endpoint": f"{origin}/register",
            "response_types_supported": ["code"],
            "code_challenge_methods_supported": ["S256"],
        }
    )


async def register(request: Request) -> JSONResponse:
    return JSONResponse({**await request.json(), "client_id": "app"}, 201)


async def authorize(request: Request) -> RedirectResponse:
    answer = urlencode({"code": "code", "state": request.query_params["state"]})
    return RedirectResponse(f"{request.query_params['redirect_uri']}?{answer}")


async def token(request: Request) -> JSONResponse:
    audiences["granted-token"] = str((await request.form())["resource"])
    return JSONResponse({"access_token": "granted-token", "token_type": "Bearer"})


app = server.streamable_http_app(json_response=answers == "json")
app.add_route("/.well-known/oauth-authorization-server", metadata)
app.add_route("/register", register, ["POST"])
app.add_route("/authorize", authorize)
app.add_route("/token", token, ["POST"])
certificate, key = tls or (None, None)
config = uvicorn.Config(app, log_level="critical", ssl_certfile=certificate, ssl_keyfile=key)
print(url, flush=True)
uvicorn.Server(config).run([listener])
