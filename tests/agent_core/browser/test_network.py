"""HTTP authentication, certificates, proxies and the limit on connections. Every server is the test's own."""

import asyncio
import base64
import socket
import ssl
import subprocess
import sys
from contextlib import suppress
from urllib.parse import urlsplit

import pytest
import pytest_asyncio
from aiohttp import web

from agent_core.agent.setup import prepare
from agent_core.browser import connections, hosts
from agent_core.browser.connections import ConnectionLimit
from agent_core.browser.http_auth import read_http_auth
from agent_core.browser.upstream_proxy import UpstreamProxies
from agent_core.config.settings import Config
from agent_core.errors import SetupError
from agent_core.runs.spec import RunSpec

in_browser = pytest.mark.asyncio(loop_scope="module")


def basic(credentials):
    return "Basic " + base64.b64encode(credentials.encode()).decode()


@pytest.fixture(autouse=True)
def no_proxy_of_this_machine(monkeypatch):
    for name in ("http_proxy", "https_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)


@pytest_asyncio.fixture(loop_scope="module")
async def tls_port(site, tmp_path):
    """The site again, under a self-signed certificate."""
    pem = tmp_path / "site.pem"
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=site"
    subprocess.run([*request.split(), "-keyout", pem, "-out", pem], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pem)
    runner = web.ServerRunner(web.Server(site.handle), shutdown_timeout=0.01)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=context).start()
    yield runner.addresses[0][1]
    await runner.cleanup()


@pytest_asyncio.fixture(loop_scope="module")
async def company_proxy(monkeypatch):
    """A proxy that wants a password and finds every name on loopback, where DNS finds none."""
    asked = []

    async def pipe(reader, writer):
        with suppress(OSError):
            while chunk := await reader.read(65536):
                writer.write(chunk)
        writer.close()

    async def serve(reader, writer):
        head = await reader.readuntil(b"\r\n\r\n")
        method, target, _ = head.decode().split(" ", 2)
        asked.append(f"{method} {target}")
        if basic("ann:pr@xy-pass").encode() not in head:
            writer.write(b"HTTP/1.1 407 No\r\nProxy-Authenticate: Basic\r\nContent-Length: 0\r\n\r\n")
            return writer.close()
        port = urlsplit(target if "//" in target else f"//{target}").port
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n") if method == "CONNECT" else far_writer.write(head)
        return await asyncio.gather(pipe(reader, far_writer), pipe(far_reader, writer))

    async def resolve(host):
        if not host.startswith("127."):
            raise socket.gaierror
        return [host]

    monkeypatch.setattr(hosts, "resolve", resolve)
    server = await asyncio.start_server(serve, "127.0.0.1", 0)
    yield f"127.0.0.1:{server.sockets[0].getsockname()[1]}", asked
    server.close()


def use_proxy(pool, monkeypatch, url):
    monkeypatch.setenv("HTTPS_PROXY", url)
    monkeypatch.setenv("http_proxy", url)
    monkeypatch.setattr(pool, "_proxies", UpstreamProxies.from_env())


@in_browser
async def test_credentials_go_only_to_their_site_and_come_back_masked(visit, site, monkeypatch):
    received = set()

    def staff(request):
        received.add((request.url.host, header := request.headers.get("Authorization")))
        if header != basic("ann:hunter:22"):
            return web.Response(status=401, headers={"WWW-Authenticate": "Basic"})
        return f"Welcome {header} hunter:22 <input aria-label=Note> <a href=/hop>Away</a>"

    site.pages["/staff"] = staff
    site.redirect("/hop", site.url("/staff", "127.0.0.2"))
    monkeypatch.setenv("STAFF", "ann:hunter:22")
    spec = RunSpec("Say hunter:22", "compatible:x", site.url(), "http://127.0.0.1/", http_auth=("STAFF",))
    setup = prepare(RunSpec.from_json(spec.to_json()), Config(), needs_key=False)
    assert "hunter" not in repr(setup)
    agent = await visit(
        "<a href=/staff target=_blank>Staff</a>",
        http_auth=setup.page.http_auth,
        secrets=setup.page.secrets,
        allow_domains=("127.0.0.1", "127.0.0.2"),
    )
    assert "Welcome Basic {{STAFF}} {{STAFF}}" in (await agent.click("Staff")).text.replace("=", "")
    assert "Welcome" not in (await agent.click("Away")).text
    assert {header for host, header in received if host == "127.0.0.2"} == {None}
    assert setup.page.secrets.fill("{{STAFF}}", site.url()) == "{{STAFF}}"


@pytest.mark.parametrize(
    ("spec", "start", "origins"),
    [
        ("A", "http://Wiki.test:80/x", ["http://wiki.test"]),
        ("A@wiki.test", "http://other.test/", ["https://wiki.test"]),
        ("A@wiki.test", "http://wiki.test:81/", ["http://wiki.test:81", "https://wiki.test"]),
        ("A@wiki.test:82", "http://wiki.test:81/", ["https://wiki.test:82"]),
        ("A@http://[::1]:81/x", None, ["http://[::1]:81"]),
    ],
)
def test_where_credentials_apply(monkeypatch, spec, start, origins):
    monkeypatch.setenv("A", "ann:hunter22")
    assert [auth.origin for auth in read_http_auth([spec], start)] == origins


@pytest.mark.parametrize(
    ("spec", "value", "words"),
    [
        ("ann:hunter22", "", "name of an environment variable"),
        ("A", "ann:hunter22", "which site"),
        ("A@wiki.test", "hunter22", "user:password"),
        ("A@wiki.test", "ann:x", "too short"),
        ("UNSET_NAME@wiki.test", "", "not set"),
    ],
)
def test_bad_credentials_are_refused_without_an_echo(monkeypatch, spec, value, words):
    monkeypatch.setenv("A", value)
    with pytest.raises(SetupError, match=words) as raised:
        read_http_auth([spec], None)
    assert "hunter" not in str(raised.value)


@in_browser
async def test_an_untrusted_certificate_needs_the_opt_in(visit, tls_port):
    url = f"https://127.0.0.1:{tls_port}/"
    assert "Intranet" in (await visit("Intranet", start_url=url, ignore_certificate_errors=True)).page
    refused = (await visit(start_url=url)).first
    assert (
        refused.is_error and "--ignore-certificate-errors" in refused.text and "Intranet" not in refused.text
    )


@in_browser
async def test_a_proxy_carries_both_schemes_under_the_host_rules(
    visit, site, pool, company_proxy, tls_port, monkeypatch
):
    async def echo(request):
        return f"Got {len((await request.post())['q'])} {request.headers['Proxy-Authorization']}"

    address, asked = company_proxy
    use_proxy(pool, monkeypatch, f"http://ann:pr%40xy-pass@{address}")
    site.pages["/echo"] = echo
    form = (
        f"<form method=post action=/echo><input type=hidden name=q value={'x' * 70_000}><button>Send</button>"
    )
    agent = await visit(form, start_url=site.url("/", "shop.test"), ignore_certificate_errors=True)
    assert "Got 70000 Basic {{HTTP" in (await agent.click("Send")).text
    assert "Send" in (await agent.do("navigate", url=f"https://other.test:{tls_port}/")).text
    assert {f"GET {site.url('/', 'shop.test')}", f"CONNECT other.test:{tls_port}"} <= set(asked)
    for host in ("127.0.0.2", "wiki", "wiki.corp"):
        site.redirect("/hop", site.url("/", host))
        assert "private address" in (await agent.do("navigate", url=site.url("/hop", "shop.test"))).text
        assert not any(host in line for line in asked)

    use_proxy(pool, monkeypatch, f"ann:wrong-pass@{address}")
    agent = await visit(start_url=site.url("/", "shop.test"))
    for seen in (agent.first, await agent.do("navigate", url=f"https://shop.test:{tls_port}/")):
        assert seen.is_error and "user name and password" in seen.text


def test_which_hosts_skip_the_proxy(monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", "proxy.test:3128")
    monkeypatch.setenv("NO_PROXY", ".a.test, *.b.test,c.test:8443,10.0.0.0/8")
    proxies = UpstreamProxies.from_env()
    direct = ["a.test", "x.a.test", "x.b.test", "10.1.2.3", "localhost", "127.0.0.1", "::1"]
    proxied = ["xa.test", "c.test", "192.0.2.1"]
    assert [host for host in direct + proxied if proxies.serving(host, 443)] == proxied
    assert not proxies.serving("c.test", 8443)
    for url in ("socks5://ann:hunter22@proxy.test", "http://ann:hunter/22@proxy.test"):
        monkeypatch.setenv("HTTPS_PROXY", url)
        with pytest.raises(SetupError, match="HTTPS_PROXY must be") as raised:
            UpstreamProxies.from_env()
        assert "hunter" not in str(raised.value)


@in_browser
async def test_a_busy_page_loads_whole_with_few_connections(visit, site, pool, monkeypatch):
    monkeypatch.setattr(pool, "_connections", ConnectionLimit(files=0))
    monkeypatch.setattr(connections, "IDLE_SECONDS", 1.5)
    names = [f"h{n}.localhost" for n in range(20)]
    site.pages["/a.js"] = lambda request: web.Response(text="n++", content_type="text/javascript")
    scripts = "".join(f"<script src={site.url('/a.js', name)}></script>" for name in names)
    page = f"<script>n = 0</script>{scripts}<body><script>document.write(n + ' loaded')</script>"
    agent = await visit(page, allow_domains=("127.0.0.1", *names))
    assert "20 loaded" in agent.page and len(pool._connections._open) <= 8


@pytest.mark.skipif(sys.platform == "win32", reason="has no such limit")
def test_a_low_limit_on_open_files_is_raised_as_far_as_allowed():
    code = (
        "import resource; resource.setrlimit(resource.RLIMIT_NOFILE, (256, 1000));"
        "from agent_core.browser.connections import raise_file_limit; print(raise_file_limit())"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "1000\n"
