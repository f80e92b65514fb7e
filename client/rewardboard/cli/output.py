"""The terminal. Results go to `out`; progress and messages go to `err`, so `--json` stays clean."""

import json

from rich.console import Console

from rewardboard.wire import codec

# Names and messages are the user's own text: never read them as markup.
out = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
err = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)


def print_json(document: object) -> None:
    """In ASCII, with escapes, so that it reads the same under any locale."""
    print(json.dumps(codec.as_plain(document), separators=(",", ":")))
