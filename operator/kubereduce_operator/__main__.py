"""Runs the operator. When any part of it ends the process does, since a restart recovers everything."""

import asyncio
import logging
import os
import signal
import sys
from collections.abc import Coroutine
from typing import Any

import aiohttp
from kubernetes.aio import client, config

from kubereduce.base.errors import UsageError
from kubereduce.kube import LEASE, KubernetesApi, Ref, new_configuration
from kubereduce_operator import metrics
from kubereduce_operator.blanks import with_blanks_filled
from kubereduce_operator.config import Config, load_config
from kubereduce_operator.controller import Controller
from kubereduce_operator.endpoints import application, serving
from kubereduce_operator.leader import Election, LeaseLost
from kubereduce_operator.own_loop import OwnLoop
from kubereduce_operator.watches import watch


async def operate_until_signalled(settings: Config) -> None:
    stopping = asyncio.Event()
    for stop_signal in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(stop_signal, stopping.set)
    await operate(settings, stopping)


async def operate(settings: Config, stopping: asyncio.Event) -> None:
    async with (
        await connect(settings) as api_client,
        OwnLoop() as apart,  # With its own connections too, so that no backlog can delay a renewal.
        apart.closing(connect(settings)) as lease_client,
        aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as to_coordinators,
    ):
        api = KubernetesApi(api_client, metrics.count_request)
        filling = asyncio.create_task(with_blanks_filled(api, settings))
        await until_one_ends(stopping.wait(), asyncio.wait([filling]))
        if stopping.is_set():
            return
        settings = filling.result()
        controller = Controller(api, to_coordinators, settings)
        lease = Ref(LEASE, settings.lease_namespace, settings.lease_name)
        election = Election(KubernetesApi(lease_client, metrics.count_request), lease, settings.identity)
        async with serving(application(controller, election), settings.port):
            try:
                await until_one_ends(stopping.wait(), apart.run(election.acquire()))
                if not stopping.is_set():
                    metrics.LEADER.set(1)
                    work = lead(controller, settings, api_client.configuration, stopping)
                    await until_one_ends(stopping.wait(), apart.run(election.hold()), work)
            finally:
                await apart.run(election.release())


async def lead(controller: Controller, settings: Config, access: client.Configuration, stopping: asyncio.Event) -> None:
    await controller.catch_up()  # kopf looks for the CRDs only once, and on a first install they may come after us.
    await until_one_ends(controller.run(), watch(controller, settings, access, stopping))


async def connect(settings: Config) -> client.ApiClient:
    configuration = new_configuration()
    if settings.kubeconfig:
        await config.load_kube_config(settings.kubeconfig, None, configuration, False)  # type: ignore[no-untyped-call]
    else:
        config.load_incluster_config(configuration)  # type: ignore[no-untyped-call]
    configuration.connection_pool_maxsize = 32
    return client.ApiClient(configuration)


async def until_one_ends(*parts: Coroutine[Any, Any, object]) -> None:
    tasks = [asyncio.create_task(part) for part in parts]
    try:
        ended, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
    for task in ended:
        task.result()


def main() -> None:
    try:
        settings = load_config(os.environ)
        logging.basicConfig(level=settings.log_level, format="%(asctime)s %(levelname)s %(message)s")
        logging.getLogger("kopf").setLevel(logging.WARNING)  # It would log a line for every event.
        asyncio.run(operate_until_signalled(settings))
    except (UsageError, LeaseLost, config.ConfigException) as error:
        sys.exit(f"kubereduce operator: {error}")


if __name__ == "__main__":
    main()
