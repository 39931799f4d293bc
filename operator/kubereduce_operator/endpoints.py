"""Probes and metrics. They are served by the loop that reconciles, so a blocked loop fails its probes too."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from kubereduce_operator.controller import Controller
from kubereduce_operator.leader import Election


def application(controller: Controller, election: Election) -> web.Application:
    async def health(_: web.Request) -> web.Response:
        return _verdict(not controller.is_stuck(), "the reconcile loop is stuck")

    async def readiness(_: web.Request) -> web.Response:
        # A standby is ready, or a rolling update would wait for ever for the old leader to go.
        return _verdict(election.reached_api, "the API server has not answered")

    async def measurements(_: web.Request) -> web.Response:
        controller.refresh_gauges()
        return web.Response(body=generate_latest(), headers={"Content-Type": CONTENT_TYPE_LATEST})

    app = web.Application()
    app.add_routes([web.get("/healthz", health), web.get("/readyz", readiness), web.get("/metrics", measurements)])
    return app


@asynccontextmanager
async def serving(app: web.Application, port: int) -> AsyncIterator[None]:
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        await web.TCPSite(runner, port=port).start()
        yield
    finally:
        await runner.cleanup()


def _verdict(good: bool, otherwise: str) -> web.Response:
    return web.Response(text="ok") if good else web.Response(status=503, text=otherwise)
