"""The few calls of GitHub's REST API that the workflows need, tried again where GitHub says to."""

import time
from collections.abc import Callable, Iterator
from itertools import count
from typing import Any

import httpx

from kernelwatch.github import context

_PAGE_SIZE = 100  # the most that GitHub gives
_TIMEOUT_SECONDS = 30
_MOST_ATTEMPTS = 6
_LONGEST_WAIT_SECONDS = 15 * 60  # a job is billed while it waits
_RATE_LIMIT_SECONDS = 60  # GitHub asks for at least this where it names no time


class ApiError(Exception):
    """GitHub was not reached, or refused."""


class Api:
    """The calls below the address of the workflow's own repository, with the job's token."""

    def __init__(self) -> None:
        self._root = f"{context.variable('GITHUB_API_URL')}/repos/{context.variable('GITHUB_REPOSITORY')}"
        self._headers = {
            "Accept": "application/vnd.github+json",
            "Authorization": f"Bearer {context.variable('GITHUB_TOKEN')}",
            "X-GitHub-Api-Version": "2022-11-28",
        }

    def every(self, path: str, **query: str) -> Iterator[Any]:
        for page in count(1):
            response = self.call("GET", path, params=query | {"per_page": _PAGE_SIZE, "page": page})
            yield from response.json()
            if "next" not in response.links:
                return

    def call(self, method: str, path: str, **options: Any) -> httpx.Response:
        """The options are `find_result`, and those of `httpx.request`."""
        return _request(method, f"{self._root}/{path}", path, headers=self._headers, **options)


def identity_token() -> str:
    """The OIDC token that proves which job is asking. The job needs the permission `id-token: write`."""
    address, token = (context.variable(f"ACTIONS_ID_TOKEN_REQUEST_{name}") for name in ("URL", "TOKEN"))
    answer = _request("GET", address, "the job's identity", headers={"Authorization": f"Bearer {token}"})
    return str(answer.json()["value"])


def _request(
    method: str, url: str, what: str, find_result: Callable[[], Any] = lambda: None, **request: Any
) -> httpx.Response:
    """Sends with retries. A write may succeed though its answer is lost, so `find_result` checks first."""
    for attempt in range(_MOST_ATTEMPTS):
        pause: float | None = 2**attempt
        try:
            answer = httpx.request(method, url, timeout=_TIMEOUT_SECONDS, **request)
        except httpx.HTTPError as error:
            problem = f"{method} {what} did not reach GitHub: {error}"
        else:
            if answer.is_success:
                return answer
            problem = f"GitHub answered {method} {what} with {answer.status_code}: {answer.text[:200]}"
            pause = _pause_after(answer, attempt)
        if pause is None or attempt + 1 == _MOST_ATTEMPTS:
            break
        if pause > _LONGEST_WAIT_SECONDS:
            raise ApiError(f"{problem}; re-run this job in {pause / 60:.0f} minutes")
        time.sleep(pause)
        if result := find_result():
            return httpx.Response(httpx.codes.OK, json=result)
    raise ApiError(problem)


def _pause_after(answer: httpx.Response, attempt: int) -> float | None:
    """The seconds to wait before a retry, or None if a retry would be refused too."""
    headers, may_be_limit = answer.headers, answer.status_code in (403, 429)
    if (may_be_limit or answer.is_server_error) and headers.get("retry-after", "").isdecimal():
        return int(headers["retry-after"])
    if may_be_limit and headers.get("x-ratelimit-remaining") == "0" and "x-ratelimit-reset" in headers:
        return max(0, int(headers["x-ratelimit-reset"]) - time.time()) + 1
    if answer.status_code == 429 or (may_be_limit and "rate limit" in answer.text.casefold()):
        return _RATE_LIMIT_SECONDS << attempt
    return 1 << attempt if answer.is_server_error else None
