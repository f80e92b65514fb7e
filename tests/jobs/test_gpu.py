"""What only real hardware can show. Run with `pytest -m gpu`."""

import subprocess
import sys

import pytest

from rewardboard_worker import gpus
from tests.jobs.harness import PLUGIN, Switch, Worker, over, printed, submit, train

pytestmark = pytest.mark.gpu

LIST_GPUS = """
import torch
found = map(torch.cuda.get_device_properties, range(torch.cuda.device_count()))
print(*(f"GPU-{each.uuid}" for each in found))
"""


@pytest.fixture(scope="module")
def torchs_gpus():
    if not gpus.visible():
        pytest.skip("needs an NVIDIA GPU")
    uuids = subprocess.check_output([sys.executable, "-c", LIST_GPUS], text=True).split()
    if not uuids:
        pytest.skip("needs a build of torch with CUDA")
    return uuids


@pytest.fixture(scope="module", params=["--forkserver", "--no-forkserver"])
def worker(torchs_gpus, queue, tmp_path_factory, request):
    flags = ["--allow-commands", "--plugin", PLUGIN, request.param]
    with Worker(queue, tmp_path_factory.mktemp("rig"), *flags) as started:
        yield started


def test_cuda_n_is_the_gpu_that_torch_calls_so_and_the_job_sees_no_other(
    torchs_gpus, worker, queue
):
    for index, uuid in enumerate(torchs_gpus):
        assert printed(queue, submit(queue, LIST_GPUS, device=f"cuda:{index}")) == uuid
    assert printed(queue, submit(queue, LIST_GPUS, device="cpu")) == ""


def test_an_agent_trained_on_cuda_is_evaluated_on_the_cpu(torchs_gpus, worker, queue, tmp_path):
    device = f"cuda:{len(torchs_gpus) - 1}"
    job = over(queue, train(queue, Switch(tmp_path, "quick"), device=device))
    assert job.status == "finished", job.error
    assert queue.api.run(job.run).device == device
    assert "Trying afresh" not in queue.api.console(job.run), "the forkserver has touched CUDA"

    evaluation = queue.api.evaluate(queue.api.checkpoints(job.run)[-1].id, episodes=2, device="cpu")
    assert over(queue, queue.api.job(evaluation.job)).status == "finished"
    outcome = queue.api.evaluation(evaluation.id).outcome
    assert (outcome.device, outcome.returns) == ("cpu", [5, 5])
    assert "cuda:0" in outcome.checkpoint_devices
