import json
import shutil

import pytest

from kernelwatch.github.context import Runners
from kernelwatch.github.matrix import plan
from kernelwatch.history.storage import results_branch
from kernelwatch.model.errors import BadInputError
from kernelwatch.system.git import git
from scripts.site_figures.generated import Reading
from support.sites import small_history

REPOSITORY = {"repository": {"id": 1, "default_branch": "main"}}
HOSTED, BOTH, OWN = Runners(True, False), Runners(True, True), Runners(False, True)


@pytest.fixture
def clone(tmp_path):
    """Forty commits, of which the sixth has results."""
    git(tmp_path, "init", "--bare", "remote")
    measured = lambda position, *_: Reading(status="ok" if position == 5 else "absent")  # noqa: E731
    generated, commits = small_history(tmp_path / "clone", 40, measured)
    git(generated.folder, "remote", "add", "origin", str(tmp_path / "remote"))
    git(generated.folder, "push", "origin", "main")
    shutil.move(generated.results, tmp_path / "shard")
    return generated.folder, commits


def pull_request(commits, source):
    request = {"head": {"sha": commits[9], "repo": source}, "base": {"sha": commits[3]}}
    return REPOSITORY | {"pull_request": request}


@pytest.mark.parametrize(("source", "gets_gpu"), [({"id": 1}, True), ({"id": 2}, False), (None, False)])
def test_the_gpu_joins_unless_the_code_is_a_forks(clone, source, gets_gpu):
    folder, commits = clone
    jobs = plan(folder, "pull_request", pull_request(commits, source), shards=2, runners=BOTH)
    hosted = [(False, shard, "1/2" if gets_gpu else "1/1") for shard in ("1/2", "2/2")]
    assert [(job.gpu, job.shard, job.runner) for job in jobs] == hosted + [(True, "1/1", "2/2")] * gets_gpu


def test_without_hosted_jobs_the_gpu_runner_takes_every_shard_and_no_fork(clone):
    folder, commits = clone
    jobs = plan(folder, "pull_request", pull_request(commits, {"id": 1}), 2, OWN)
    assert [(job.gpu, job.shard, job.runner) for job in jobs] == [(True, "1/2", "1/1"), (True, "2/2", "1/1")]
    with pytest.raises(BadInputError, match="approval"):
        plan(folder, "pull_request", pull_request(commits, {"id": 2}), 2, OWN)


def test_a_queued_change_is_compared_with_what_lies_ahead_of_it_on_every_runner(clone):
    folder, commits = clone
    jobs = plan(
        folder, "merge_group", {"merge_group": {"base_sha": commits[3], "head_sha": commits[9]}}, 1, BOTH
    )
    assert [(job.gpu, job.base, job.commits) for job in jobs] == [
        (gpu, commits[3], [commits[9]]) for gpu in (False, True)
    ]


def test_an_approval_names_one_commit_for_good(clone):
    folder, commits = clone
    jobs = plan(folder, "workflow_dispatch", REPOSITORY | {"inputs": {"commit": commits[9]}}, 1, runners=BOTH)
    assert [(job.gpu, job.commits) for job in jobs] == [(False, [commits[9]]), (True, [commits[9]])]
    with pytest.raises(BadInputError, match="not a full hash"):
        plan(folder, "workflow_dispatch", REPOSITORY | {"inputs": {"commit": "main"}}, 1, runners=BOTH)


@pytest.mark.parametrize(
    ("lacking", "making_up"),
    [
        ({"shards": ["1/2"]}, {"shards": ["2/2"]}),
        ({"shards": ["1/2"]}, {"shards": ["1/1"]}),
        ({"shards": ["1/1"], "runners": ["1/2"]}, {"shards": ["1/1"], "runners": ["2/2"]}),
        ({"unfinished": ["suite.time_other"]}, {"shards": ["1/1"]}),
    ],
)
def test_a_push_makes_up_for_a_job_that_was_lost(clone, tmp_path, lacking, making_up):
    folder, commits = clone
    (path,) = (tmp_path / "shard").glob("*/*.kernelwatch")
    stored = json.loads(path.read_text())
    for keys, expected in ((lacking, [7, 6, 5]), (making_up, [7, 6])):
        path.write_text(json.dumps(stored | keys))
        results_branch.store(folder, [tmp_path / "shard"], tmp_path / "history")
        (job,) = plan(folder, "push", {"after": commits[7]}, shards=1, runners=HOSTED)
        assert [*map(commits.index, job.commits)] == expected


def test_a_push_measures_what_is_new_up_to_a_limit(clone, tmp_path):
    folder, commits = clone

    def positions(head):
        (job,) = plan(folder, "push", {"after": commits[head]}, shards=1, runners=HOSTED)
        return [commits.index(commit) for commit in job.commits]

    assert positions(8) == [8]
    results_branch.store(folder, [tmp_path / "shard"], tmp_path / "history")
    assert (positions(8), positions(5), positions(3)) == ([8, 7, 6], [5], [3])
    assert positions(35) == list(range(35, 5, -3))
