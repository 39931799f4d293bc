"""The commands and the operator against a TLS server whose certificate, like an old EKS or GKE cluster's, has no
Authority Key Identifier. `make pythons` runs this on a Python that refuses those by default."""

import asyncio
import json
import ssl
import sys
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

import aiohttp
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from kubereduce.kube import POD, ApiError, KubernetesApi, Ref
from kubereduce.remote.cluster import Cluster, Unreachable
from kubereduce_operator.__main__ import connect
from kubereduce_operator.config import Config
from kubereduce_operator.watches import login, watch
from tests.integration.test_operator_api import Observer, discovery
from tests.support.situations import DEFAULTS

A_POD = {"metadata": {"name": "a", "namespace": "team", "uid": "uid", "resourceVersion": "7"}}


@pytest.fixture(autouse=True)
def strict_by_default(monkeypatch):
    lenient = ssl.create_default_context

    def strict(*arguments, **keywords):
        context = lenient(*arguments, **keywords)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    if sys.version_info < (3, 13):
        monkeypatch.setattr(ssl, "create_default_context", strict)


def certificate(name, key, signer, extension):
    subject, issuer = (x509.Name.from_rfc4514_string(f"CN={each}") for each in (name, "kubernetes"))
    now, day = datetime.now(UTC), timedelta(days=1)
    builder = x509.CertificateBuilder(issuer, subject, key.public_key(), 1 + (key is signer), now - day, now + day)
    return builder.add_extension(extension, True).sign(signer, hashes.SHA256()).public_bytes(Encoding.PEM)


async def answer(request):
    if found := discovery(request.path):
        return web.json_response(found)
    if "watch" in request.query:
        await asyncio.Future()
    listing = {"items": [A_POD] * request.path.endswith("/pods"), "metadata": {"resourceVersion": "7"}}
    return web.json_response(A_POD if request.path.endswith("/pods/a") else listing)


@asynccontextmanager
async def old_cluster(folder, address="127.0.0.1", is_trusted=True):
    """Gives the operator's settings. The server's certificate is for `address`."""
    authority, stranger, key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(3))
    (folder / "ca.pem").write_bytes(certificate("kubernetes", authority, authority, x509.BasicConstraints(True, None)))
    names = x509.SubjectAlternativeName([x509.IPAddress(ip_address(address))])
    served = certificate("kube-apiserver", key, authority if is_trusted else stranger, names)
    (folder / "server.pem").write_bytes(served + key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(folder / "server.pem")
    app = web.Application()
    app.router.add_get("/{path:.*}", answer)
    server = TestServer(app, host="127.0.0.1")
    await server.start_server(ssl=tls)
    async with server:
        cluster = {"server": f"https://127.0.0.1:{server.port}", "certificate-authority": str(folder / "ca.pem")}
        kubeconfig = {
            "current-context": "old",
            "contexts": [{"name": "old", "context": {"cluster": "old", "user": "me", "namespace": "team"}}],
            "clusters": [{"name": "old", "cluster": cluster}],
            "users": [{"name": "me", "user": {"token": "secret"}}],
        }
        (folder / "kubeconfig").write_text(json.dumps(kubeconfig))
        yield Config(DEFAULTS, b"key", (), "me", "system", kubeconfig=str(folder / "kubeconfig"))


async def read_as_a_command(settings):
    return await asyncio.to_thread(lambda: Cluster(settings.kubeconfig).get(POD, "a"))


async def read_as_the_operator(settings):
    async with await connect(settings) as client:
        return await KubernetesApi(client).get(Ref(POD, "team", "a"))


async def read_as_its_watches(settings):
    async with await connect(settings) as client, aiohttp.ClientSession() as session:
        info = await login(client.configuration)
        async with session.get(f"{info.server}/pods/a", ssl=info.as_ssl_context()) as response:
            return await response.json()


def test_the_commands_the_operator_and_its_watches_connect_where_pythons_default_does_not(tmp_path):
    async def scenario():
        async with old_cluster(tmp_path) as settings, await connect(settings) as client:
            default = ssl.create_default_context(cafile=tmp_path / "ca.pem")
            async with aiohttp.ClientSession() as session:
                with pytest.raises(aiohttp.ClientError, match="Missing Authority Key Identifier"):
                    await session.get(client.configuration.host, ssl=default)
            assert await read_as_a_command(settings) == await read_as_the_operator(settings) == A_POD

            observer, stopping = Observer(), asyncio.Event()
            watching = asyncio.create_task(watch(observer, settings, client.configuration, stopping))
            try:
                assert await asyncio.wait_for(observer.heard.get(), 60) == "7"
            finally:
                stopping.set()
                await watching

    asyncio.run(scenario())


@pytest.mark.parametrize("read", [read_as_a_command, read_as_the_operator, read_as_its_watches])
@pytest.mark.parametrize("flaw", [{"is_trusted": False}, {"address": "127.0.0.2"}])
def test_a_certificate_from_another_authority_or_for_another_address_is_still_refused(tmp_path, read, flaw):
    async def scenario():
        async with old_cluster(tmp_path, **flaw) as settings:
            await read(settings)

    with pytest.raises((Unreachable, ApiError, aiohttp.ClientError), match="certificate verify failed"):
        asyncio.run(scenario())
