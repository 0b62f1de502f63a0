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
    """It sends the token, as a page's script would. Give a header as None to leave it out."""

    def __init__(self, url, process=None):
        parts = urlsplit(url)
        self.url = url
        self.process = process
        self.port = parts.port
        self.origin = f"http://{parts.netloc}"
        self.token = parts.query.removeprefix("token=")

    def at(self, path):
        """The address that opens some page in a new browser."""
        return f"{self.origin}{path}{'&' if '?' in path else '?'}token={self.token}"

    def request(self, method, path, body=None, **headers):
        """The response, with its `body` and `text`."""
        headers = {"X-Token": self.token} | {name.replace("_", "-"): value for name, value in headers.items()}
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

    def post(self, operation, values, base="", **headers):
        body = values if isinstance(values, bytes) else json.dumps(values)
        return self.request("POST", f"{base}/do/{operation}", body, **{"Origin": self.origin} | headers)

    def do(self, operation, base="", **values):
        response = self.post(operation, values, base)
        assert response.status == 200, response.text
        return json.loads(response.text)

    def words(self, path):
        """A page as it reads, without its markup."""
        return " ".join(unescape(re.sub(r"<[^>]*>", "", self.get(path))).split())

    def sees(self, path, words):
        wait_for(lambda: words in self.words(path), lambda: self.words(path))

    def keys(self, path):
        """The key of each diff on a page, by the path of its file."""
        found = re.findall(r'aria-label="([^"]*)" data-item="file"\s+data-key="(\w+)"', self.get(path))
        return {unescape(name): key for name, key in found}

    def draft(self, key, body=None, opener="open-note", **lines):
        """A draft as an editor would hold it."""
        draft = self.do(opener, on={"key": key, **lines})["records"][0]["draft"]
        return draft if body is None else draft | {"body": body}

    def note(self, key, body, **lines):
        return self.do("send-note", draft=self.draft(key, body, **lines))["records"][0]["id"]
