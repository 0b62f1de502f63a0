"""The rules for secrets and hidden characters, and keeping secrets out of what we say."""

import re

from diffwalker.flags.matching import Rule

# Examples are put together from parts, so that no scanner takes this file for a leak.
_RANDOM = "q7Zr2LmX9vKd4TbW8nHs3JcY6pFg5RaE" * 3
_PLACEHOLDER = re.compile(r"(?i)example|dummy|fake|sample|placeholder|redacted|your|123456|abcdef|(.)\1{5}")


def _token(name: str, pattern: str, example: str) -> Rule:
    # Looking behind only once the pattern has matched its first letter is several times faster.
    whole_word = rf"{pattern[0]}(?<![A-Za-z0-9].){pattern[1:]}"
    return Rule("secret", f"{name} added", "", whole_word, (f"a.env: KEY={example}",), view="text")


# fmt: off
TOKENS = (
    _token("AWS access key", r"A[KS]IA[A-Z0-9]{16}\b", "AKIA" + _RANDOM[:16].upper()),
    Rule("secret", "AWS secret key added", "",
         r"(secret_access_key|SECRET_ACCESS_KEY|[sS]ecretAccessKey)['\"]? ?[=:] ?['\"]?[A-Za-z0-9+/]{40}(?![\w+/])",
         (f"a.env: AWS_SECRET_ACCESS_KEY={_RANDOM[:40]}",), view="text"),
    _token("GitHub token", r"g(h[pousr]_[A-Za-z0-9]{36,255}|ithub_pat_\w{60,255})", "ghp_" + _RANDOM[:36]),
    _token("GitLab token", r"glpat-[\w-]{20,255}", "glpat-" + _RANDOM[:20]),
    _token("Slack token", r"xox[abprs]-\d[\w-]{20,255}", "xoxb-4" + _RANDOM[:30]),
    _token("Slack webhook", r"hooks\.slack\.com/services/T[\w/]{40,80}", "hooks.slack.com/services/T" + _RANDOM[:44]),
    _token("Stripe live key", r"sk_live_[A-Za-z0-9]{20,255}", "sk_live_" + _RANDOM[:24]),
    _token("Anthropic key", r"sk-ant-[\w-]{32,255}", "sk-ant-" + _RANDOM),
    _token("OpenAI key", r"sk-((proj|svcacct|admin)-[\w-]{32,255}|[A-Za-z0-9]{48}\b)", "sk-proj-" + _RANDOM),
    _token("Google API key", r"AIza[\w-]{35}(?![\w-])", "AIza" + _RANDOM[:35]),
    _token("Hugging Face token", r"hf_[A-Za-z0-9]{34}\b", "hf_" + _RANDOM[:34]),
    _token("npm token", r"npm_[A-Za-z0-9]{36}\b", "npm_" + _RANDOM[:36]),
    _token("PyPI token", r"pypi-AgE[\w-]{50,255}", "pypi-AgE" + _RANDOM),
    _token("SendGrid key", r"SG\.[\w-]{22}\.[\w-]{43}", f"SG.{_RANDOM[:22]}.{_RANDOM[:43]}"),
    _token("Stripe restricted key", r"rk_live_[A-Za-z0-9]{20,255}", "rk_live_" + _RANDOM[:24]),
    _token("Stripe webhook secret", r"whsec_[A-Za-z0-9]{32,255}", "whsec_" + _RANDOM[:32]),
    _token("Slack app token", r"xapp-\d-[\w-]{20,255}", "xapp-1-" + _RANDOM[:30]),
    _token("Google client secret", r"GOCSPX-[\w-]{28}", "GOCSPX-" + _RANDOM[:28]),
    _token("DigitalOcean token", r"do[opr]_v1_[A-Za-z0-9]{64}", "dop_v1_" + _RANDOM[:64]),
    _token("Docker Hub token", r"dckr_pat_[\w-]{27,255}", "dckr_pat_" + _RANDOM[:27]),
    _token("Shopify token", r"shp(at|ca|pa|ss)_[A-Za-z0-9]{32}", "shpat_" + _RANDOM[:32]),
    _token("Groq key", r"gsk_[A-Za-z0-9]{48,255}", "gsk_" + _RANDOM[:52]),
    _token("OpenRouter key", r"sk-or-v1-[A-Za-z0-9]{64}", "sk-or-v1-" + _RANDOM[:64]),
    _token("Vault token", r"hvs\.[\w-]{24,255}", "hvs." + _RANDOM[:90]),
    _token("RubyGems key", r"rubygems_[A-Za-z0-9]{48}", "rubygems_" + _RANDOM[:48]),
    _token("Linear key", r"lin_api_[A-Za-z0-9]{40}", "lin_api_" + _RANDOM[:40]),
    _token("Sentry token", r"sntry[su]_[\w+/=]{40,255}", "sntryu_" + _RANDOM[:64]),
    _token("Discord webhook", r"discord(app)?\.com/api/webhooks/\w{17,20}/[\w-]{60,80}",
           f"discord.com/api/webhooks/{_RANDOM[:18]}/{_RANDOM[:68]}"),
    Rule("secret", "Telegram bot token added", "", r":AA(?<=\d{8}:AA)[\w-]{33}(?![\w-])",
         (f"a.env: KEY=70418532:AA{_RANDOM[:33]}",), view="text"),
    _token("Azure storage key", r"AccountKey=[\w+/]{86}==", f"AccountKey={_RANDOM[:86]}=="),
    Rule("secret", "Private key added", "",
         r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY( BLOCK)?-----"
         r"[\s\S]{1,200}?[A-Za-z0-9+/]{40}(\s{0,80}[\w+/\\]){0,200}",
         ("key.pem: -----BEGIN RSA PRIVATE" + f" KEY-----\n{_RANDOM}",),
         ("a.py: HEADER = '-----BEGIN PRIVATE" + " KEY-----'",), view="text"),
    Rule("secret", "Password added in an address", "",
         r"://[\w.-]{1,64}:(?=[\w%.~+-]{0,64}\d)(?=[\w%.~+-]{0,64}[A-Z])[\w%.~+-]{12,64}@(?!localhost|127\.)",
         (f"a.yml: url: mysql://shop:{_RANDOM[:16]}@db/shop",), ("a.yml: url: mysql://shop:${PASSWORD}@db/shop",),
         view="text", where="outside tests"),
)

# These are known by their name and their look alone, so they are less certain.
LIKELY = (
    Rule("secret", "Random-looking value added as a key or password", "",
         r"(_key|_KEY|[aA]piKey|ecret|ECRET|oken|OKEN|assword|ASSWORD)(?<!public_key)(?<!PUBLIC_KEY)"
         r"(?<!access_key)(?<!ACCESS_KEY)(?!.{1,6}AIza)"
         r"(['\"]? ?(=|:=?) ?['\"]|=)(?=[a-zA-Z]{0,40}\d)(?=[a-z\d]{0,40}[A-Z])(?=[A-Z\d]{0,40}[a-z])"
         r"[A-Za-z0-9]{24,128}(?=['\"]|$)",
         (f"a.py: API_KEY = '{_RANDOM[:32]}'",), ("a.py: token = 'AuthorizationHeaderValueName'",),
         view="text", where="outside tests"),
)

HIDDEN = (
    Rule("secret", "Hidden character that changes the direction of text: {}", "", "[\u202a-\u202e\u2066-\u2069]",
         ("a.js: // \u202e } if (admin) {",), ("a.js: // שלום",), view="text"),
    Rule("secret", "Invisible text, written in Unicode tag characters", "",
         "(?<![\U0001f3f4\U000e0020-\U000e007f])[\U000e0020-\U000e007e]{2,200}",
         ("a.md: Hello\U000e0068\U000e0069",), ("a.md: \U0001f3f4\U000e0067\U000e0062\U000e007f",), view="text"),
)
# fmt: on


def is_placeholder(token: str) -> bool:
    """Whether a token is plainly made up. A real private key may hold any run of letters."""
    return not token.startswith("-----") and bool(_PLACEHOLDER.search(token))


def redacted(text: str) -> str:
    for rule in TOKENS + LIKELY:
        text = rule.regex.sub("…", text)
    return text


def holds_secret(text: str) -> bool:
    return any(not is_placeholder(found[0]) for rule in TOKENS for found in rule.regex.finditer(text))
