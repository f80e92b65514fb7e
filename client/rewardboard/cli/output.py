"""The terminal. Results go to `out`; progress and messages go to `err`, so `--json` stays clean."""

import sys

from rich.console import Console

from rewardboard.wire import codec

# Names and messages are the user's own text: never read them as markup.
out = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
err = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)


def print_json(document: object) -> None:
    sys.stdout.write(codec.dumps(document).decode() + "\n")
