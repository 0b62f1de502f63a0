"""How a browser arrives from another machine: through a forwarded port, and through a proxy."""

import http.client
import select
import socket
import ssl
import subprocess
import threading
from contextlib import closing, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import BaseRequestHandler, ThreadingTCPServer

from playwright.sync_api import expect

from tests.web.browsing import IN_A_BROWSER, PHONE, button, hit, leave_by, line
from tests.web.client import serve

pytestmark = IN_A_BROWSER


@contextmanager
def running(server):
    server.daemon_threads, server.block_on_close = True, False
    with server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


class Forwarder(BaseRequestHandler):
    """Passes bytes both ways, as `ssh -L` does."""

    def handle(self):
        with socket.create_connection(("127.0.0.1", self.server.target)) as far, suppress(OSError):
            while data := (end := select.select([self.request, far], [], [])[0][0]).recv(65536):
                (far if end is self.request else self.request).sendall(data)


class Proxy(BaseHTTPRequestHandler):
    """Ends TLS, buffers each answer and names the server's own host, as nginx does by default."""

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {name: value for name, value in self.headers.items() if name.lower() != "host"}
        with closing(http.client.HTTPConnection("127.0.0.1", self.server.target)) as far, suppress(OSError):
            far.request(self.command, self.path, body, headers)
            answer = far.getresponse()
            self.send_response_only(answer.status)
            for name, value in answer.getheaders():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(answer.read())

    do_POST = do_GET


def note_and_undo(page, repo):
    repo.edit("a.py", "one\nwrong\nthree\n")
    hit(line(page, "wrong").locator(".n.after"))
    if page.evaluate("navigator.maxTouchPoints"):
        hit(button(page.locator("#selection"), "Note"))
    page.keyboard.type("Why?")
    hit(button(page, "Send"))
    expect(page.locator(".note:not(.draft)")).to_contain_text("Why?")
    leave_by(page, "U")
    leave_by(page, page.locator("#confirm"))
    assert (repo.path / "a.py").read_text() == "one\ntwo\nthree\n"
    assert [note["line_start"] for note in repo.json("annotations")] == [2]


def test_a_port_that_is_forwarded_under_another_number(repo, visit):
    web = serve(repo)
    with running(ThreadingTCPServer(("127.0.0.1", 0), Forwarder)) as forwarder:
        forwarder.target = web.port
        note_and_undo(visit(f"http://localhost:{forwarder.server_address[1]}/?token={web.token}", **PHONE), repo)


def test_a_proxy_with_https_and_an_address_of_its_own(repo, visit, tmp_path):
    key = tmp_path / "proxy.pem"
    making = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost"
    subprocess.run([*making.split(), "-keyout", key, "-out", key], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(key)
    proxy = ThreadingHTTPServer(("127.0.0.1", 0), Proxy)
    proxy.socket = tls.wrap_socket(proxy.socket, server_side=True, do_handshake_on_connect=False)
    public = f"https://localhost:{proxy.server_port}"
    web = serve(repo, web_public_url=public)
    proxy.target = web.port
    with running(proxy):
        note_and_undo(visit(f"{public}/?token={web.token}", **PHONE, ignore_https_errors=True), repo)
