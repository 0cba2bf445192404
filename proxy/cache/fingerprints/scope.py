"""Whose cache a call belongs to."""

import re
from urllib.parse import parse_qs

CREDENTIAL_HEADERS = ("authorization", "x-api-key", "api-key", "x-goog-api-key")
# A SigV4 header differs on every call; only its access key id says who is calling.
SIGV4_KEY_ID = re.compile(r"AWS4-\S+\s+Credential=([^/]+)/")


def credential_of(headers: dict[str, str], query: str) -> str:
    if signed := SIGV4_KEY_ID.match(headers.get("authorization", "")):
        return signed[1]
    in_query = parse_qs(query).get("key", []) if query else []
    return "\n".join([headers.get(name, "") for name in CREDENTIAL_HEADERS] + in_query)
