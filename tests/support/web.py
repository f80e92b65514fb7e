"""Plain HTTP, for tests of what the client library would hide."""

import urllib3

_pool = urllib3.PoolManager(retries=False, timeout=120)


def call(server, method, path, *, token=None, headers=None, **options):
    headers = dict(headers or {})
    if token is not None:
        headers["Authorization"] = f"Bearer {token}"
    return _pool.request(method, server.url + path, headers=headers, redirect=False, **options)
