"""Each guard, tried with a plain client against a server of the test's own."""

import json
import re
import socket
from contextlib import ExitStack

import psutil
import pytest

from diffwalker.lifecycle.logs import log_path
from diffwalker.operations.declaration import operations
from diffwalker.web.app import MAX_BODY_BYTES
from diffwalker.web.server import MOST_CONNECTIONS
from tests.support.waiting import wait_for
from tests.support.workspace import setting_variables
from tests.web.client import serve

SVG = '<svg xmlns="http://www.w3.org/2000/svg"><script>document.title = "ran"</script></svg>\n'


def test_nothing_is_given_without_the_token(repo):
    web = serve(repo)
    repo.edit("a.py", "private words\n")
    key = web.keys("/session")["a.py"]
    paths = ("/", "/session", "/news", f"/diff/{key}", "/file/1", "/nowhere", "/?token=%C3%A9", "/w/x/board")
    for path in (*paths, "/session?signature=0", f"/image/{key}/after"):
        for token in (None, "wrong"):
            response = web.request("GET", path, X_Token=token)
            assert response.status == 401 and "private" not in response.text and "a.py" not in response.text
    assert {web.post(name, {}, X_Token=None).status for name in operations()} == {401}

    # A browser would send a cookie to every other port of this host.
    opening = web.request("GET", f"/session?token={web.token}", X_Token=None)
    assert opening.status == 200 and "Set-Cookie" not in opening.headers and web.token not in opening.text
    assert "Set-Cookie" not in web.request("GET", "/session").headers
    listening = [each.laddr for each in psutil.Process(web.process.pid).net_connections() if each.status == "LISTEN"]
    assert listening == [("127.0.0.1", web.port)]


def test_the_log_never_holds_the_token(repo):
    web = serve(repo)
    web.get(f"/session?token={web.token}")
    with socket.create_connection(("127.0.0.1", web.port)) as client:
        head = f"POST /do/retry?token={web.token} HTTP/1.1\r\nHost: 127.0.0.1\r\nOrigin: {web.origin}\r\n"
        client.sendall(f"{head}X-Token: {web.token}\r\nContent-Length: 9\r\n\r\n{{".encode())
    log = log_path(repo.path)
    wait_for(lambda: log.exists() and "left in the middle of a request" in log.read_text())
    assert web.token not in log.read_text()


def test_only_our_own_names_and_pages_are_answered(repo):
    web = serve(repo, web_public_url="https://Review.example/")
    repo.edit("a.py", "new\n")
    for host in ("other.invalid", f"other.invalid:{web.port}", f"127.0.0.1.other.invalid:{web.port}", "[::2]:80"):
        assert [web.request("GET", path, Host=host).status for path in ("/", f"/?token={web.token}")] == [403, 403]
    for host in (f"localhost:{web.port}", "localhost:9", "[::1]:9", "[::1]", "review.example"):
        assert web.request("GET", "/", Host=host).status == 200

    sending = {"draft": web.draft(web.keys("/session")["a.py"], "Why?")}
    for origin in (None, "null", "http://other.invalid", "http://127.0.0.1:9", "http://review.example"):
        assert web.post("send-note", sending, Origin=origin).status == 403
    assert web.post("send-note", sending, Host="review.example", Origin="http://review.example").status == 403
    assert web.request("GET", "/do/send-note").status == 405
    assert web.post("note-to-operator", {}).text == "Only an agent signs a note."
    assert repo.json("annotations") == []
    assert web.post("send-note", sending, Host="review.example", Origin="https://review.example").status == 200
    assert len(repo.json("annotations")) == 1


def test_workspace_content_never_runs_and_nothing_is_served_by_path(repo):
    web = serve(repo)
    repo.edit("logo.svg", SVG)
    repo.edit("page.html", "<script>alert(1)</script>\n")
    keys = web.keys("/session")
    for path in ("/session", f"/diff/{keys['page.html']}", "/nowhere"):
        response = web.request("GET", path)
        policy = response.headers["Content-Security-Policy"]
        assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy
        assert response.headers["X-Content-Type-Options"] == "nosniff"
        assert "<script>" not in response.text
    source = re.search(r'<img src="([^"]+)"', web.get(f"/diff/{keys['logo.svg']}"))[1]
    assert web.request("GET", f"/session?{source.partition('?')[2]}", X_Token=None).status == 401
    image = web.request("GET", source, X_Token=None)
    assert (image.text, image.headers["Content-Disposition"]) == (SVG, "attachment")
    assert image.headers["Content-Security-Policy"].startswith("sandbox")
    for path in (
        "/a.py",
        "/file/a.py",
        "/diff/a.py",
        "/static/../server.py",
        "/static/1/..%2Fserver.py",
        "/static/1/..",
    ):
        assert web.request("GET", path).status in (400, 404, 410), path
    assert web.request("GET", f"/image/{keys['page.html']}/after").status == 400


def test_bad_input_is_refused_in_words(repo):
    web = serve(repo)
    repo.edit("a.py", "new\n")
    key = web.keys("/session")["a.py"]
    assert web.post("send-note", {"draft": web.draft(key, "x" * MAX_BODY_BYTES)}).status == 413
    assert "the limit is 65,536" in web.post("send-note", {"draft": web.draft(key, "x" * 70_000)}).text
    assert "empty" in web.post("send-note", {"draft": web.draft(key, " ")}).text
    assert web.post("send-note", {"draft": web.draft(key, "Why?"), "session": "an earlier one"}).status == 410
    odd = [{"key": key, "first": 5, "last": 9, "side": "after"}, {"key": key, "first": 0}, {"key": []}, {"url": 1}, 5]
    for name in ("mark-hunks", "mark", "open-note", "save-draft", "send-note", "suggest", "resolve", "nothing"):
        for values in (
            b"",
            b"[",
            b"[]",
            b"\xff",
            b"[" * 100_000,
            {},
            {"note_id": "\ud800"},
            *({"on": on} for on in odd),
        ):
            assert web.post(name, values).status in (400, 409, 410), (name, values)
    for path in ("/?at=x", "/?at=-1", "/?context=" + "9" * 30, "/turn?turn=7", "/session?since=9", "/file/9", "/undo"):
        assert web.request("GET", path).status in (400, 409), path
    assert web.request("GET", f"/diff/{key}?open=9-1").status == 400
    assert "is not a regular expression" in web.words("/session?search=re:(")
    assert repo.json("annotations") == []


def test_stalled_clients_neither_pile_up_nor_hold_up_recording(repo):
    web = serve(repo)
    repo.edit("large.py", "".join(f"value_{number} = {number}\n" for number in range(900)))
    large = f"GET /session HTTP/1.1\r\nHost: 127.0.0.1:{web.port}\r\nX-Token: {web.token}\r\n\r\n".encode()
    with ExitStack() as stack:
        for number in range(MOST_CONNECTIONS + 20):
            client = stack.enter_context(socket.create_connection(("127.0.0.1", web.port)))
            client.sendall(large * 3 if number % 40 == 0 else b"GET / HT")
        repo.edit("a.py", "still recorded\n")
        web.sees("/changes", "still recorded")
        wait_for(lambda: len(psutil.Process(web.process.pid).net_connections()) <= MOST_CONNECTIONS + 1)
        web.process.terminate()
        assert web.process.wait(10) == 0 and b"Traceback" not in web.process.stderr.read()


def test_a_port_in_use_is_named_and_nothing_is_reset(repo, terminal):
    web = serve(repo)
    repo.edit("a.py", "new\n")
    web.process.terminate()
    web.process.wait()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"Port {port} is in use" in repo.run("web", "--port", port, expect=1).err
        pane = terminal(repo, "--web", "--port", port)
        assert pane.process.wait(30) == 1
        wait_for(lambda: b"is in use" in pane.raw)
    again = serve(repo)
    assert again.url.partition("?")[2] != web.url.partition("?")[2]
    assert "a.py" in again.keys("/changes")


@pytest.mark.parametrize("url", ["review.example", "https://review.example/path"])
def test_a_public_name_must_be_a_site(repo, url):
    assert "web_public_url" in repo.run("web", expect=1, env=setting_variables({"web_public_url": url})).err


def test_the_public_address_is_printed_with_a_qr_code(repo):
    process = repo.spawn("web", env=setting_variables({"web_public_url": "https://review.example"}))
    lines = []
    while "Ctrl+C" not in "".join(lines):
        lines.append(process.stdout.readline().decode())
        assert lines[-1], json.dumps(lines)
    assert "https://review.example/?token=" in "".join(lines)
    assert sum("█" in line for line in lines) > 12
