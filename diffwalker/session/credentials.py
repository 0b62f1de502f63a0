"""Finding the files in a store that look like credentials, so that the operator is warned before sharing them."""

import re
from collections.abc import Collection, Sequence

from diffwalker.store.directory import Store
from diffwalker.store.forgetting import stored_versions
from diffwalker.text import count

_NAMED_PATHS = 50
_SEARCHED_BYTES = 1024 * 1024
_NAMES = re.compile(
    r"""(^|/)(
        \.env(\.[^/]*)? | [^/]*\.env | \.envrc | \.dev\.vars
        | [^/]*\.(pem|key|p8|p12|pfx|ppk|jks|keystore|kdbx|ovpn|tfvars|tfstate(\.backup)?)
        | id_(rsa|dsa|ecdsa|ed25519)(_[^/.]*)?
        | [._]netrc | \.(npmrc|pypirc|pgpass|htpasswd|git-credentials|s3cfg) | kubeconfig
        | \.docker/config\.json | \.kube/config
        | \.?(credentials|secrets?)(\.(json|ya?ml|toml|ini|cfg|conf|txt|xml|properties))?
        | (service[-_]?account|client[-_]secret)[^/]*\.json
    )$""",
    re.VERBOSE | re.IGNORECASE,
)
_TEMPLATE = re.compile(r"[._-](example|sample|template|dist)([._-][^/]*)?$", re.IGNORECASE)


def has_credential_name(path: str) -> bool:
    return bool(_NAMES.search(path)) and not _TEMPLATE.search(path)


def holds_credential(body: bytes) -> bool:
    """Whether a body has a private key or a provider's token in it. Very large ones are not searched."""
    from diffwalker.flags.secrets import holds_secret  # Every writer imports this module, and few ever archive.

    return len(body) <= _SEARCHED_BYTES and holds_secret(body.decode(errors="replace"))


def credential_like(store: Store, with_secrets: Collection[str]) -> list[str]:
    """The paths with a stored body, now or earlier, that have such a name or one of these hashes. Blocking."""
    found = {path for path, sha256 in stored_versions(store) if sha256 in with_secrets or has_credential_name(path)}
    return sorted(found)


def warning_about(paths: Sequence[str]) -> str:
    more = f" and {len(paths) - _NAMED_PATHS:,} more" if len(paths) > _NAMED_PATHS else ""
    return (
        f"Warning: the archive includes {count(len(paths), 'file')} that may hold credentials: "
        f"{', '.join(paths[:_NAMED_PATHS])}{more}. "
        "Before you share one, run `diffwalker forget PATH` and archive again."
    )
