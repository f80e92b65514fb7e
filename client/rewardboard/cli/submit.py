"""`rewardboard submit`: queue a command for a worker."""

from pathlib import Path
from typing import Annotated

import typer

from rewardboard import local
from rewardboard.api import Api
from rewardboard.cli.following import follow
from rewardboard.cli.output import err, out, print_json
from rewardboard.errors import RewardboardError
from rewardboard.wire.jobs import CommandRequest, Job


def submit(
    command: Annotated[
        list[str], typer.Argument(help="What to run, such as: -- python train.py --seed 1")
    ],
    torch_device: Annotated[
        str,
        typer.Option(
            metavar="D",
            help="auto, cpu, cuda or cuda:N. The command sees that GPU alone, as cuda:0.",
        ),
    ] = "auto",
    wait_for_device: Annotated[
        bool,
        typer.Option("--wait-for-device", help="Queue even if no worker can run it yet."),
    ] = False,
    project: Annotated[
        str | None, typer.Option(metavar="P", help="By default, what the script tells wandb.")
    ] = None,
    name: Annotated[
        str | None, typer.Option(metavar="N", help="The run's name. By default, the script's.")
    ] = None,
    detach: Annotated[
        bool, typer.Option("--detach", help="Return once the command is queued.")
    ] = False,
    json: Annotated[bool, typer.Option("--json", help="Print the result as JSON.")] = False,
) -> None:
    """Queue a command for a worker, and track it as `exec` would.

    It needs an admin token, and a worker started with --allow-commands. The command runs in the
    current folder if the worker has it. Its output is printed when it ends, and is live on the
    run's page. Ctrl-C cancels it.
    """
    request = CommandRequest(
        argv=command,
        folder=str(Path.cwd()),
        project=project,
        name=name,
        device=torch_device,
        wait_for_device=wait_for_device,
    )
    with local.connected() as connection:
        job = connection.post("commands", request, Job)
        err.print(f"Queued as job {job.id}. Watch at {connection.url}/runs/{job.run}")
        if not detach:
            (job,) = follow(connection, [job])
            (err if json else out).file.write(Api.over(connection).console(job.run))
    if json:
        print_json({"id": job.id, "run": job.run, "status": job.status, "device": job.placed})
    if job.over and job.status != "finished":
        raise RewardboardError(job.error or "The command was cancelled.")


# Everything from the program's name on is the program's, with or without `--` before it.
submit.__dict__["context_settings"] = {"allow_interspersed_args": False}
