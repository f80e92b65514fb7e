"""`rewardboard demo`"""

from rewardboard.cli.output import out
from rewardboard.errors import MissingExtra
from rewardboard_server.commands.serve import (
    DbOption,
    HostOption,
    PortOption,
    PublicUrlOption,
    can_work,
    prepare,
    serve_until_stopped,
)


def demo(
    host: HostOption = None,
    port: PortOption = None,
    db: DbOption = None,
    public_url: PublicUrlOption = None,
) -> None:
    """Serve, and train a small real experiment to look at. It is trained only once."""
    if not can_work():
        raise MissingExtra.of("The demo", "worker")
    server = prepare(any_port=True, host=host, port=port, db=db, public_url=public_url)

    def queue() -> str:
        queued = server.services.trainings.demo()
        out.print("The demo is training." if queued else "The demo has been queued before.")
        return "projects/demo"

    serve_until_stopped(server, worker=True, on_start=queue)
