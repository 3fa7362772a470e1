"""A local server that speaks Slack's Web API and Socket Mode, for the apps in `slack_app`."""

import asyncio
from contextlib import suppress

from aiohttp import WSMsgType, web

from tests.support.loop_server import LoopServer
from tests.support.slack_app import Rejected, SlackApp, new_id


class FakeSlack(LoopServer):
    def __init__(self):
        self._apps, self._tickets, self._ending = [], {}, []

    def app(self):
        self._apps.append(SlackApp(self.url))
        return self._apps[-1]

    @property
    def env(self):
        return {"SLACK_API_BASE": f"{self.url}/api"}

    def add_routes(self, router):
        router.add_route("*", "/api/{method}", self._serve)
        router.add_get("/link", self._socket)
        router.add_get("/files/{id}", self._file)

    def _app_of(self, request):
        token = request.headers.get("Authorization", "").removeprefix("Bearer ")
        return next((one for one in self._apps if token in (one.token, one.app_token)), None), token

    async def _serve(self, request):
        (app, token), method = self._app_of(request), request.match_info["method"]
        if app is None:
            return web.json_response(Rejected("invalid_auth").body)
        given = dict(request.query) | dict(await request.post())
        # Methods that only read pass over a JSON body.
        if request.content_type == "application/json" and method.startswith("chat."):
            given |= await request.json()
        app.calls.append(method)
        failure = app.failures[method].popleft() if app.failures[method] else None
        try:
            if isinstance(failure, Rejected):
                raise failure
            answer = self._answer(app, token, method, given)
        except Rejected as no:
            app.refusals.append(no.body["error"])
            return web.json_response(no.body, status=no.status, headers=no.headers)
        if failure:
            request.transport.abort()
        scopes = {"x-oauth-scopes": ",".join(app.scopes)}
        return web.json_response({"ok": True} | answer, headers=scopes)

    def _answer(self, app, token, method, given):
        if (token == app.app_token) != (method == "apps.connections.open"):
            raise Rejected("not_allowed_token_type")
        if method == "apps.connections.open":
            self._tickets[ticket := new_id("ticket")] = app
            return {"url": f"{self.url.replace('http', 'ws')}/link?ticket={ticket}"}
        if not (handler := getattr(app, method.replace(".", "_"), None)):
            raise Rejected("unknown_method")
        return handler(**given)

    async def _socket(self, request):
        if (app := self._tickets.pop(request.query["ticket"], None)) is None:
            raise web.HTTPUnauthorized
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        older = list(app.sockets)
        app.sockets.append(socket)
        await socket.send_json({"type": "hello", "connection_info": {"app_id": app.id}})
        delivering = asyncio.create_task(self._deliver(app, socket, older))
        try:
            async for frame in socket:
                if frame.type is WSMsgType.TEXT:
                    app.acknowledged.add(frame.json()["envelope_id"])
        finally:
            app.sockets.remove(socket)
            delivering.cancel()
        return socket

    async def _deliver(self, app, socket, older):
        for one in older:
            if any(one is ending for ending in self._ending):
                await one.close()
        with suppress(ConnectionError):
            while True:
                while app.unsent:
                    envelope = app.unsent.popleft()
                    if envelope["type"] == "disconnect":
                        self._ending.append(socket)
                    else:
                        app.sent[envelope["envelope_id"]] = envelope
                    await socket.send_json(envelope)
                await asyncio.sleep(0.02)

    async def _file(self, request):
        app, token = self._app_of(request)
        if not (app and token == app.token and "files:read" in app.scopes):
            raise web.HTTPFound("/login")
        return web.Response(body=app.files[request.match_info["id"]])
