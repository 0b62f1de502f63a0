"""Finding and masking secrets. Every value is made here, so that no scanner takes this file for a leak."""

import base64
import json
import random
import string
import time
from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from diffwalker.content.document import Document
from diffwalker.content.secrets import MASK, TOKENS, Masks, holds_secret, masked
from diffwalker.flags.find import find_flags
from diffwalker.flags.flag import FlagInput

VALUE = "".join(random.Random(1).choices(string.ascii_letters + string.digits, k=36))
TOKEN = "ghp_" + VALUE
KEY_LINES = [base64.b64encode(random.Random(line).randbytes(48)).decode() for line in range(3)]
PRIVATE_KEY = "\n".join(["-----BEGIN RSA PRIVATE" + " KEY-----", *KEY_LINES, "-----END RSA PRIVATE KEY-----"])


def flagged(text, path="a.py"):
    diff = FlagInput(path, Document.compare(b"", text.encode() + b"\n"))
    return [flag.detail for flag in find_flags([diff]).flags if flag.kind == "secret"]


@pytest.mark.parametrize(("name", "prefixes", "rest"), TOKENS, ids=[row[1].split()[0] for row in TOKENS])
@settings(max_examples=1, derandomize=True, database=None, deadline=None)
@given(data=st.data())
def test_every_token_is_masked_whole(name, prefixes, rest, data):
    body = data.draw(st.from_regex(f"(?a){rest}".replace("(?![\\w-])", ""), fullmatch=True))
    for prefix in prefixes.split():
        assert masked(f"see {prefix}{body} here") == f"see {MASK} here"


@pytest.mark.parametrize(
    "text",
    [
        rf'printf "a\n{TOKEN}\n"',
        rf"\u0022{TOKEN}\u0022",
        f"https://a.test/?next=%3D{TOKEN}",
        f'SHOP_API_KEY = "{VALUE}"',
        json.dumps({"source": [f'api_key = "{VALUE}"\n']}),
        json.dumps(json.dumps({"apiKey": VALUE})),
        f"const token: string = '{VALUE}'",
        f'os.environ["APP_SECRET"] = "{VALUE}"',
        f"client_secret: {VALUE}",
        f"Authorization: Bearer {VALUE}",
        f"redis://:{VALUE}@cache/0",
    ],
)
def test_a_secret_is_flagged_and_masked_through_escapes(text):
    assert len(flagged(text)) == 1 and holds_secret(text)
    assert VALUE[:8] not in masked(text) and VALUE[-8:] not in masked(text)


@pytest.mark.parametrize("encode", [base64.b64encode, base64.urlsafe_b64encode, base64.b32encode, base64.b16encode])
def test_a_random_key_is_found_in_each_usual_encoding(encode):
    for seed in range(200):
        value = encode(random.Random(seed).randbytes(32)).decode()
        assert masked(f'SECRET_KEY = "{value}"') == f'SECRET_KEY = "{MASK}"', value
    assert flagged(f'SECRET_KEY = "{value}"') == ["Random-looking key or password added"]


def test_a_secret_that_was_encoded_whole_is_found():
    for secret, name in ((TOKEN, "GitHub token"), (f"me:{TOKEN}", "GitHub token"), (PRIVATE_KEY, "Private key")):
        assert flagged("data: " + base64.b64encode(secret.encode()).decode()) == [f"{name} in base64 added"]


@pytest.mark.parametrize(
    "text",
    [
        "git push https://ci:%DEPLOY_TOKEN_V2%@git.test/shop",
        "url = 'mysql://shop:${PASSWORD}@db/shop'",
        "token = 'AuthorizationHeaderValueName'",
        "SECRET_KEY = 'projects/shop-2/secrets/api-v2/versions/3'",
        "api_key = SHOP_V2_SHA256_SIGNING_KEY_2024",
        f"public_key = '{VALUE}'",
        "HEADER = '-----BEGIN PRIVATE" + " KEY-----'",
        "key = 'AKIAIOSFODNN7" + "EXAMPLE'",
    ],
)
def test_a_name_a_variable_or_an_example_raises_no_flag(text):
    assert flagged(text, "deploy.bat") == []


def test_only_a_providers_token_is_flagged_in_a_test():
    assert flagged(f"api_key = '{VALUE}'\na = '{TOKEN}'", "test_a.py") == ["GitHub token added"]


def test_a_value_found_once_is_masked_wherever_it_stands():
    value, masks = KEY_LINES[0][:20] + "+/" + VALUE, Masks()
    masks.learn(f'SHOP_API_KEY = "{value}"')
    masks.learn(json.dumps(PRIVATE_KEY))

    assert (
        masks.replaced(f"I set it to {value}, in ?k={quote(value, safe='')}.") == f"I set it to {MASK}, in ?k={MASK}."
    )
    assert masks.lines(["a\n", KEY_LINES[1] + "\n"]) == ["a\n", "•" * 64 + "\n"]
    assert len(masks.secrets) == 2
    assert masked(f"{VALUE} is now API_KEY='{VALUE}'") == f"{MASK} is now API_KEY='{MASK}'"


@pytest.mark.parametrize("piece", ["\\", "sk-", "://a:", "key="])
def test_no_repeated_text_makes_masking_slow(piece):
    started = time.thread_time()
    masked(piece * 30_000)
    assert time.thread_time() - started < 2
