"""A real nginx and a real Varnish log the same requests as the manual advises, and our replay agrees with each."""

import os
import re
import shutil
import socket
import subprocess
import threading
import time
from contextlib import ExitStack, closing, contextmanager
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest
from cachegap.formulations import load, score
from cachegap.heuristics.replacement import POLICIES
from known import replay

PROGRAMS = {
    name: shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin") for name in ("nginx", "varnishd", "varnishncsa")
}
PAGE = "".join((Path(__file__).parents[2] / "docs" / page).read_text() for page in ("tutorial-nginx.md", "logs.md"))
LOOPBACK, HOSTS, ROUNDS, PATIENCE = "127.0.0.1", ("www.example.com", "shop.example.com"), 3, 60
# The Cache-Control of each kind of path, and how many there are. Servers differ about the last second of a lifetime.
# However slow the machine, pages are far from it: they are asked for twice in a row, and again after the pause.
# Only the feeds may be near it, and all their requests are under 1% of the whole.
KINDS = {
    "static": ("public, max-age=86400", 50),
    "page": ("max-age=0, s-maxage=2", 30),
    "feed": ("max-age=5", 1),
    "api": ("no-store", 15),
    "account": ("private, max-age=600", 15),
}
PAUSE = 3.1
NGINX = """
daemon off; {user} pid nginx.pid; events {{}}
http {{
    {log_format}
    access_log nginx.log cachegap;
    client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp;
    proxy_cache_path cache keys_zone=all:1m;
    server {{
        listen 127.0.0.1:{port};
        location / {{ proxy_pass http://127.0.0.1:{origin}; proxy_cache all; proxy_cache_key $host$request_uri; }}
    }}
}}
"""

pytestmark = pytest.mark.skipif(not all(PROGRAMS.values()), reason="needs nginx and Varnish, which .ci/run installs")


class Origin(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.fetches += 1
        self.send_response(200)
        self.send_header("Cache-Control", KINDS[self.path.split("/")[1]][0])
        self.send_header("Content-Length", "1000")
        self.end_headers()
        self.wfile.write(bytes(1000))

    def log_message(self, *_):
        pass


@contextmanager
def origin_server():
    with ThreadingHTTPServer((LOOPBACK, 0), Origin) as server:
        server.fetches = 0
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


@contextmanager
def reserved_port():
    """While this socket is bound, no other program is given the port, but our server can listen on it."""
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind((LOOPBACK, 0))
        yield holder.getsockname()[1]


def wait_until(holds, what):
    deadline = time.monotonic() + PATIENCE
    while not holds():
        assert time.monotonic() < deadline, f"waited in vain for {what}"
        time.sleep(0.05)


@contextmanager
def running(command, port):
    def listens():
        assert process.poll() is None, f"{command[0]} has ended"
        with socket.socket() as probe:
            return probe.connect_ex((LOOPBACK, port)) == 0

    with subprocess.Popen(command, stdin=subprocess.DEVNULL) as process:
        try:
            wait_until(listens, command[0])
            yield
        finally:
            process.terminate()


def nginx(folder, port, origin):
    log_format = re.search("log_format .*?;", PAGE, re.DOTALL)[0]
    user = "user root;" if os.geteuid() == 0 else ""  # Its workers would become nobody, who may not enter the folder.
    (folder / "nginx.conf").write_text(NGINX.format(user=user, log_format=log_format, port=port, origin=origin))
    return [PROGRAMS["nginx"], "-p", folder, "-c", "nginx.conf", "-e", "stderr"]


def varnish(folder, port, origin):
    options = f"-F -T none -a {LOOPBACK}:{port} -b {LOOPBACK}:{origin} -s malloc,16m -p default_grace=0"
    return [PROGRAMS["varnishd"], "-j", "none", "-n", folder / "varnish", *options.split()]


def send_round(port, rng):
    paths = [(host, kind, at) for host in HOSTS for kind, (_, count) in KINDS.items() for at in range(count)]
    sent = [(host, f"/{kind}/{at}") for host, kind, at in rng.permutation(paths) for _ in range(1 + (kind != "feed"))]
    with closing(HTTPConnection(LOOPBACK, port, timeout=PATIENCE)) as connection:
        for host, path in sent:
            connection.request("GET", path, headers={"Host": host})
            assert len(connection.getresponse().read()) == 1000
    return len(sent)


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """For each server its log, and the share of the requests that it passed on to its origin."""
    folder, rng = tmp_path_factory.mktemp("servers"), np.random.default_rng(0)
    logs = {name: folder / f"{name}.log" for name in ("nginx", "varnish")}
    with ExitStack() as stack:
        origins, ports, requests = {}, {}, dict.fromkeys(logs, 0)
        for name, command in zip(logs, (nginx, varnish), strict=True):
            origins[name], ports[name] = stack.enter_context(origin_server()), stack.enter_context(reserved_port())
            stack.enter_context(running(command(folder, ports[name], origins[name].server_port), ports[name]))
        for done in range(ROUNDS):
            time.sleep(PAUSE if done else 0)
            for name in logs:
                requests[name] += send_round(ports[name], rng)

        def are_logged():
            log_format = re.search("varnishncsa -F '(.*)'", PAGE)[1]
            command = [PROGRAMS["varnishncsa"], "-d", "-n", folder / "varnish", "-F", log_format]
            logs["varnish"].write_bytes(subprocess.check_output(command, timeout=PATIENCE))
            return all(path.read_text().count("GET ") == requests[name] for name, path in logs.items())

        wait_until(are_logged, "the logs")
    return {name: (path, origins[name].fetches / requests[name]) for name, path in logs.items()}


def miss_ratio(path, **options):
    instance = load(path, capacity="10MB", **options)
    return score(instance, replay(instance, POLICIES["lru"], np.random.default_rng(0))).metrics["miss_ratio"]


def test_the_replay_is_within_a_point_of_each_server(served):
    """One test, so that parallel workers do not each start the servers."""
    for name, (path, own) in served.items():
        text = path.read_text()
        assert len(re.findall('" (MISS|EXPIRED|miss|pass) "', text)) / text.count("GET ") == pytest.approx(own), name
        assert miss_ratio(path) == pytest.approx(own, abs=0.01), name
        assert miss_ratio(path, ttl="unlimited") < own - 0.05, name
        path.write_text(text.replace(*HOSTS))
        assert miss_ratio(path) < own - 0.05, name
