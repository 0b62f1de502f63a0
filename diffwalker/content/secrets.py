"""The one table of secrets, and finding and masking them. Flags, hooks, reports and archives all use it. Pure.

Hooks import this. Compiling a pattern costs more than the rest of a hook's work, so a rule's pattern is compiled only
for a text that holds one of its markers, and is tried only where one stands.
"""

from __future__ import annotations

import re
from binascii import a2b_base64
from bisect import bisect_left
from collections.abc import Callable, Iterator
from itertools import accumulate, pairwise

MASK = "[masked]"

# How sure a find is. All are masked. A flag is raised for a known one, and outside tests for a likely one.
POSSIBLE, LIKELY, KNOWN = range(3)

_ALNUM = "[A-Za-z0-9]"
_BASE64 = "[A-Za-z0-9+/]"
# What each provider's tokens begin with, and the pattern for the rest.
TOKENS = (
    ("AWS access key", "AKIA ASIA", r"[A-Z0-9]{16}\b"),
    ("AWS Bedrock key", "ABSK", _BASE64 + "{100,}=*"),
    ("GitHub token", "ghp_ gho_ ghu_ ghs_ ghr_", _ALNUM + "{36,}"),
    ("GitHub token", "github_pat_", r"\w{60,}"),
    ("GitLab token", "glpat- gldt- glrt- glptt- glcbt- glft- gloas- glsoat- glagent- GR1348941", r"[\w.-]{20,}"),
    ("Slack token", "xoxa- xoxb- xoxe- xoxo- xoxp- xoxr- xoxs- xapp-", r"\d[\w-]{20,}"),
    ("Slack webhook", "slack.com/services/ slack.com/workflows/ slack.com/triggers/", r"[TE][\w/]{40,}"),
    ("Discord webhook", "com/api/webhooks/", r"\w{17,20}/[\w-]{60,}"),
    ("Teams webhook", "office.com/webhookb2/", r"[\w@/-]{100,}"),
    ("Stripe live key", "sk_live_ rk_live_", _ALNUM + "{20,}"),
    ("Stripe webhook secret", "whsec_", _ALNUM + "{32,}"),
    ("Square token", "sq0atp- sq0csp-", r"[\w-]{22,}"),
    ("Shopify token", "shpat_ shpca_ shppa_ shpss_", _ALNUM + "{32}"),
    ("Anthropic key", "sk-ant-", r"[\w-]{32,}"),
    ("OpenRouter key", "sk-or-v1-", _ALNUM + "{64}"),
    ("OpenAI key", "sk-", rf"((proj|svcacct|admin)-[\w-]{{32,}}|{_ALNUM}{{48}}\b)"),
    ("Groq key", "gsk_", _ALNUM + "{48,}"),
    ("Perplexity key", "pplx-", _ALNUM + "{48}"),
    ("Hugging Face token", "hf_ api_org_", _ALNUM + r"{34}\b"),
    ("Google API key", "AIza", r"[\w-]{35}(?![\w-])"),
    ("Google client secret", "GOCSPX-", r"[\w-]{28}"),
    ("Azure storage key", "AccountKey=", _BASE64 + "{86}=="),
    ("Alibaba access key", "LTAI", _ALNUM + r"{20}\b"),
    ("DigitalOcean token", "doo_v1_ dop_v1_ dor_v1_", _ALNUM + "{64}"),
    ("Heroku key", "HRKU-", r"[\w-]{60}"),
    ("Fly.io token", "fo1_ fm1a_ fm1r_ fm2_", r"[\w+/-]{43,}=*"),
    ("Databricks token", "dapi", r"[a-f0-9]{32}\b"),
    ("PlanetScale token", "pscale_tkn_ pscale_pw_ pscale_oauth_", r"[\w=.-]{32,}"),
    ("Supabase key", "sb_secret_ sbp_", r"[\w-]{30,}"),
    ("Docker Hub token", "dckr_pat_", r"[\w-]{27,}"),
    ("npm token", "npm_", _ALNUM + r"{36}\b"),
    ("PyPI token", "pypi-", r"AgE[\w-]{50,}"),
    ("RubyGems key", "rubygems_", _ALNUM + "{48}"),
    ("Artifactory key", "AKCp", _ALNUM + r"{69}\b"),
    ("Vault token", "hvs. hvb.", r"[\w-]{24,}"),
    ("Terraform token", "atlasv1.", r"[\w=-]{60,}"),
    ("Pulumi token", "pul-", r"[a-f0-9]{40}\b"),
    ("Doppler token", "dp.pt. dp.st.", r"[\w.]{43,}"),
    ("1Password token", "ops_eyJ", _BASE64 + "{250,}=*"),
    ("age key", "AGE-SECRET-KEY-1", "[A-Z0-9]{58}"),
    ("SendGrid key", "SG.", r"[\w-]{22}\.[\w-]{43}"),
    ("Brevo key", "xkeysib-", r"[\w-]{81}"),
    ("Sentry token", "sntrys_ sntryu_", r"[\w+/=]{40,}"),
    ("Grafana token", "glc_ glsa_", r"[\w+/]{32,}=*"),
    ("Dynatrace token", "dt0c01.", r"\w{24}\.\w{64}"),
    ("Postman key", "PMAK-", r"[a-f0-9]{24}-[a-f0-9]{34}"),
    ("Linear key", "lin_api_", _ALNUM + "{40}"),
    ("Notion token", "ntn_", _ALNUM + "{46}"),
    ("Atlassian token", "ATATT3", r"[\w=-]{180,}"),
)
# A word such as `npm_config_user_agent` has a token's prefix, but neither a digit nor a long unbroken run.
_TOKEN_LIKE = r"(?=[\w./+=-]{0,64}(?:\d|[A-Za-z]{16}))[\w./+=-]{16,}"
_ASSIGNED = r"""["'\]]{0,2}(?:: ?[\w&]{3,6}(?= =))?[ \t]{0,20}(?:=>|:=|[=:]|,(?= ?["']))[ \t]{0,20}[bu]?"""
_NOT_SECRET = "".join(f"(?<!{word})(?<!{word}[_-])" for word in ("public", "cache", "site", "idempotency", "page"))
_KEY_WORDS = "(?:(?<=[_.-])|(?<=api)|(?<=secret)|(?<=private)|(?<=access)|(?<=ing)|(?<=tion)|(?<=master)|(?<=auth))"

# A name, the markers in lower case, how sure it is, and a pattern that begins at a marker. Its group is the secret.
# A likely one must also look random.
_OTHERS = (
    (
        "Private key",
        "-----begin",
        KNOWN,
        rf"-----BEGIN [A-Z ]{{0,20}}PRIVATE KEY(?: BLOCK)?-----(?=[\s\S]{{1,200}}?{_BASE64}{{40}})"
        r"([\s\S]*?)(?=-----END|\Z)",
    ),
    (
        "AWS secret key",
        "secret_access_key secretaccesskey",
        KNOWN,
        rf"""(?i)\w+{_ASSIGNED}["']?({_BASE64}{{40}})(?![\w+/])""",
    ),
    ("Telegram bot token", ":aa", KNOWN, r":(?<=\d{8}:)(AA[\w-]{33})(?![\w-])"),
    ("Azure client secret", "q~", KNOWN, r"(?<=\d)Q~([\w~.-]{31,34})(?![\w~.-])"),
    (
        "Random-looking key or password",
        "key secret token password passwd",
        LIKELY,
        rf"""(?i){_NOT_SECRET}(?:{_KEY_WORDS}key(?:_base)?|secret|token|password|passwd){_ASSIGNED}"""
        r"""(?:["']([^\s"'`]{16,400})["']|([\w+/-]{24,400}={0,2})(?![^\s"',;&]))""",
    ),
    ("Bearer token", "bearer", LIKELY, r"[Bb]earer ([\w./+=-]{24,})"),
    ("Password in an address", "://", LIKELY, r"://[\w.-]{0,64}:([\w%.~+-]{12,64})@(?!localhost|127\.)"),
    ("Password in an address", "://", POSSIBLE, r"://[\w.-]{0,64}:([^\s/@$]{1,200})@"),
    (
        "Private key",
        "-----begin",
        POSSIBLE,
        r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,6}-----(\s+[\w+/=\s]{8,})",
    ),
    ("Bearer token", "bearer", POSSIBLE, rf"Bearer ({_TOKEN_LIKE})"),
    ("Web token", "eyj", POSSIBLE, rf"(?<!{_ALNUM})(eyJ{_TOKEN_LIKE})"),
    (
        "Password",
        "password secret token _key",
        POSSIBLE,
        r"""(?:PASSWORD|SECRET|TOKEN|_KEY)[A-Z_]{0,30}=["']?(?![$\[%{]|(?:os|self|process|settings)\.|[\w.]+\()"""
        r"""([^\s"']{8,})""",
    ),
)

_ESCAPE = (
    r"""\\{1,8}(?:u00([0-7][0-9a-fA-F])|x([0-7][0-9a-fA-F])|([nrt"'/])|(?:e|033)\[[\d;]*m)"""
    r"|%(0[9aAdD]|2[0267bBfF]|3[aAdD])|&(quot|#34|#39|#x27);"
)
_PLACEHOLDER = r"(?i)example|dummy|fake|sample|placeholder|redacted|your|123456|abcdef|(.)\1{5}"
_KEY_PART = _BASE64 + "{12,}=*"
_SHORTEST_TEXT = 8
# How much beyond a limit is masked before the cut, so that no cut leaves a part of a secret unrecognised.
_MARGIN = 8000


class Secret:
    """A secret in a text: its name, its offsets, its value with escapes read, and how sure we are."""

    __slots__ = ("certainty", "end", "name", "start", "value")

    def __init__(self, name: str, start: int, end: int, value: str, certainty: int) -> None:
        self.name, self.start, self.end, self.value, self.certainty = name, start, end, value, certainty


def find_secrets(text: str) -> list[Secret]:
    """The secrets of a text, in order and apart. Of those that overlap, the surest is kept and made to cover all."""
    found = [*_matches(text), *_in_base64(text)]
    for plain, offset in _readings(text):
        found += [Secret(s.name, offset(s.start), offset(s.end), s.value, s.certainty) for s in _matches(plain)]
    secrets: list[Secret] = []
    for secret in sorted(found, key=lambda each: each.start):
        if secrets and secret.start < secrets[-1].end:
            last = secrets.pop()
            start, end = last.start, max(last.end, secret.end)
            surest = secret if secret.certainty > last.certainty else last
            secret = Secret(surest.name, start, end, surest.value, surest.certainty)
        secrets.append(secret)
    return secrets


def holds_secret(text: str) -> bool:
    """Whether a text has a secret that would raise a flag."""
    return any(secret.certainty > POSSIBLE for secret in find_secrets(text))


def masked(text: str) -> str:
    """A text with `MASK` in place of each secret."""
    return Masks().replaced(text)


def masked_start(text: str, most: int) -> str:
    """The start of a text, masked, in at most so many characters."""
    start = masked(text[: most + _MARGIN])
    if len(start) <= most and len(text) <= most + _MARGIN:
        return start
    return start[: most - 1] + "…"


def masked_end(text: str, most: int) -> str:
    """The end of a text, masked, in at most so many characters."""
    end = masked(text[-(most + _MARGIN) :])
    if len(end) <= most and len(text) <= most + _MARGIN:
        return end
    return "…" + end[-(most - 1) :]


class Masks:
    """Masks the secrets of several texts. A value found in one is masked wherever it stands, named as a key or not.

    Let it `learn` from all the texts before it masks the first.
    """

    def __init__(self) -> None:
        self.secrets: set[str] = set()
        self._values: set[str] = set()
        self._key_parts: set[str] = set()  # A note may quote one line of a private key.

    def learn(self, text: str) -> list[Secret]:
        found = find_secrets(text) if len(text) >= _SHORTEST_TEXT else []
        for secret in found:
            self.secrets.add(secret.value)
            if secret.name == "Private key":
                self._key_parts.update(re.findall(_KEY_PART, re.sub(r"\\{1,8}[nr]", " ", secret.value)))
            elif secret.certainty > POSSIBLE:
                self._values.add(secret.value.rstrip("="))
        return found

    def text(self, text: str) -> str:
        """With dots for each secret: the same number of characters, and every line ending where it was."""
        return self._with(text, lambda secret: re.sub(r"\S", "•", secret))

    def replaced(self, text: str) -> str:
        """With `MASK` for each secret."""
        return self._with(text, lambda _: MASK)

    def lines(self, lines: list[str]) -> list[str]:
        text = self.text("".join(lines))
        return [text[start:end] for start, end in pairwise([0, *accumulate(map(len, lines))])]

    def _with(self, text: str, mask: Callable[[str], str]) -> str:
        spans = [(secret.start, secret.end) for secret in self.learn(text)]
        if (self._values or self._key_parts) and len(text) >= _SHORTEST_TEXT:
            spans += self._known(text)
            for plain, offset in _readings(text):
                spans += [(offset(start), offset(end)) for start, end in self._known(plain)]
        merged: list[tuple[int, int]] = []
        for start, end in sorted(spans):
            if merged and start < merged[-1][1]:
                start, end = merged[-1][0], max(end, merged.pop()[1])
            merged.append((start, end))
        pieces, done = [], 0
        for start, end in merged:
            pieces += [text[done:start], mask(text[start:end])]
            done = end
        return "".join(pieces) + text[done:]

    def _known(self, text: str) -> Iterator[tuple[int, int]]:
        for value in self._values:
            yield from ((start, start + len(value)) for start in _places(text, value))
        if self._key_parts:
            yield from (part.span() for part in re.finditer(_KEY_PART, text) if part[0] in self._key_parts)


def _places(text: str, marker: str) -> Iterator[int]:
    place = text.find(marker)
    while place >= 0:
        yield place
        place = text.find(marker, place + 1)


def _matches(text: str) -> Iterator[Secret]:
    for name, prefixes, rest in TOKENS:
        for prefix in prefixes.split():
            end = 0
            for start in _places(text, prefix):
                if start < end or (text[start - 1 : start].isalnum() and text[start - 1].isascii()):
                    continue
                if found := re.compile(rest, re.ASCII).match(text, start + len(prefix)):
                    value, end = text[start : found.end()], found.end()
                    yield Secret(name, start, end, value, POSSIBLE if re.search(_PLACEHOLDER, value) else KNOWN)
                elif found := re.compile(_TOKEN_LIKE, re.ASCII).match(text, start + len(prefix)):
                    end = found.end()
                    yield Secret(name, start, end, text[start:end], POSSIBLE)
    lowered = text.encode("ascii", "replace").lower().decode()  # `str.lower` can change the length.
    for name, markers, certainty, pattern in _OTHERS:
        for marker in markers.split():
            end = 0
            for start in _places(lowered, marker):
                if start >= end and (found := re.compile(pattern, re.ASCII).match(text, start)):
                    value, (start, end) = found[found.lastindex or 0], found.span(found.lastindex or 0)
                    if certainty != LIKELY or _looks_random(value):
                        is_made_up = name != "Private key" and re.search(_PLACEHOLDER, value)
                        yield Secret(name, start, end, value, POSSIBLE if is_made_up else certainty)


def _looks_random(value: str) -> bool:
    """Whether a value could be random bytes in hex, base 32, base 62 or base 64, and is no name, path or variable."""
    if re.search(r"^(AIza|pk_|0x\w{40}$|sha\d+-|[$%{<]\W?[A-Z_]{4})|://|\$\{|\{\{|[^\x00-\x7f]", value):
        return False
    if sum(map(len, re.findall("[a-z]{4,}", value))) < 0.5 * len(value) and re.search("[a-z].*[a-z]", value):
        turns = len(re.findall("[a-z](?=[A-Z0-9])|[A-Z](?=[0-9])|[0-9](?=[A-Za-z])", value))
        if (
            turns >= max(len(value) / 8, 4)
            and re.search("[A-Z]", value)
            and not re.search(r"^[\w.]+$(?<=\.\w\w\w)", value)
        ):
            return True
    if re.fullmatch("(?=.*[2-7].*[2-7])[A-Z2-7]{32,}=*", value):
        return True
    is_joined_words = len(re.findall("[A-Za-z]{3,}[_./]", value)) > 1
    return not is_joined_words and len(re.findall("[A-Za-z](?=[0-9])|[0-9](?=[A-Za-z])", value)) >= max(
        len(value) / 6, 6
    )


def _in_base64(text: str) -> Iterator[Secret]:
    """Known secrets that were encoded whole, as in a Kubernetes manifest or a `Basic` header."""
    for found in re.finditer(rf"(?<!{_BASE64}){_BASE64}{{28,}}=*", text):
        encoded = found[0][:_MARGIN].rstrip("=")
        decoded = a2b_base64(encoded[: -1 if len(encoded) % 4 == 1 else None] + "==")
        if decoded.isascii():
            for secret in _matches(decoded.decode()):
                if secret.certainty == KNOWN:
                    yield Secret(secret.name + " in base64", found.start(), found.end(), found[0], KNOWN)
                    break


def _readings(text: str) -> Iterator[tuple[str, Callable[[int], int]]]:
    """If a text has escapes: the text that they stand for, and a function from an offset in that to one in this."""
    if "\\" not in text and "%" not in text and "&" not in text:
        return
    starts: list[int] = []  # Where each escape stands once they are read.
    lost = [0]  # How many characters have gone by then.

    def read(escape: re.Match[str]) -> str:
        starts.append(escape.start() - lost[-1])
        lost.append(lost[-1] + len(escape[0]) - 1)
        if number := escape[1] or escape[2] or escape[4]:
            return chr(int(number, 16))
        return '"' if escape[5] else escape[3] if escape[3] in ('"', "'", "/") else "\n"

    plain = re.sub(_ESCAPE, read, text)
    if starts:
        yield plain, lambda offset: offset + lost[bisect_left(starts, offset)]
