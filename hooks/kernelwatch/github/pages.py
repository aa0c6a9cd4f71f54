"""Deploying the site again for a commit that has been deployed.

Pages keeps serving the first deployment of a commit, and GitHub's own action can name no other commit.
"""

import time

from kernelwatch.github.api import Api, ApiError, identity_token

_FAILURES = ("deployment_failed", "deployment_content_failed", "deployment_cancelled", "deployment_lost")
_POLL_SECONDS, _MOST_POLLS = 5, 120  # the ten minutes that Pages allows


def deploy(api: Api, artifact: int, commit: str) -> str:
    """Returns the site's address. `commit` must be in the repository."""
    fields = {"artifact_id": artifact, "pages_build_version": commit, "oidc_token": identity_token()}
    deployment = api.call("POST", "pages/deployments", json=fields).json()
    for _ in range(_MOST_POLLS):
        time.sleep(_POLL_SECONDS)
        status = api.call("GET", f"pages/deployments/{deployment.get('id') or commit}").json()["status"]
        if status == "succeed":
            return str(deployment["page_url"])
        if status in _FAILURES:
            break
    raise ApiError(f"Pages did not deploy the site; its last status is {status}")
