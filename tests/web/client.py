"""The real `diffwalker web` on a loopback port of its own, and a plain HTTP client for it."""

import http.client
import json
import re
from contextlib import closing
from html import unescape
from urllib.parse import urlsplit

from tests.support.waiting import PATIENCE_SECONDS, wait_for
from tests.support.workspace import setting_variables


def serve(workspace, *arguments, **settings):
    variables = setting_variables({"quiet_window_ms": 20} | settings)
    process = workspace.spawn("web", "--json", *arguments, env=variables)
    line = process.stdout.readline()
    assert line, process.stderr.read().decode()
    return Client(json.loads(line)["url"], process)


class Client:
    """It has exchanged the token, as a browser would. Give a header as None to leave it out."""

    def __init__(self, url, process=None):
        parts = urlsplit(url)
        self.url = url
        self.process = process
        self.port = parts.port
        self.origin = f"http://{parts.netloc}"
        self.cookie = None
        self.exchange = self.request("GET", f"/?{parts.query}")
        self.cookie = self.exchange.headers["Set-Cookie"].partition(";")[0]
        self.write_key = self.exchange.headers["Location"].partition("#key=")[2]

    def request(self, method, path, body=None, **headers):
        """The response, with its `body` and `text`."""
        headers = {"Cookie": self.cookie} | {name.replace("_", "-"): value for name, value in headers.items()}
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE_SECONDS)) as connection:
            connection.request(method, path, body, {name: value for name, value in headers.items() if value})
            response = connection.getresponse()
            response.body = response.read()
        response.text = response.body.decode(errors="replace")
        return response

    def get(self, path, expect=200):
        response = self.request("GET", path)
        assert response.status == expect, (path, response.text)
        return response.text

    def post(self, action, fields, **headers):
        body = fields if isinstance(fields, bytes) else json.dumps(fields)
        return self.request(
            "POST", f"/do/{action}", body, **{"Origin": self.origin, "X_Write_Key": self.write_key} | headers
        )

    def do(self, action, **fields):
        response = self.post(action, fields)
        assert response.status == 200, response.text
        return json.loads(response.text)

    @property
    def session(self):
        return json.loads(self.get("/news"))["session"]

    def words(self, path):
        """A page as it reads, without its markup."""
        return " ".join(unescape(re.sub(r"<[^>]*>", "", self.get(path))).split())

    def sees(self, path, words):
        wait_for(lambda: words in self.words(path), lambda: self.words(path))

    def keys(self, path):
        """The key of each diff on a page, by the path of its file."""
        return {
            unescape(name): key for name, key in re.findall(r'aria-label="([^"]*)"\s+data-key="(\w+)"', self.get(path))
        }

    def note(self, key, body, **lines):
        draft = self.do("open-draft", key=key, **lines)
        self.do("send-draft", id=draft["id"], body=body)
        return draft["id"]
