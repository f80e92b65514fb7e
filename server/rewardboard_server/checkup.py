"""What `rewardboard doctor` finds about the database."""

from rewardboard.checkup import Finding
from rewardboard.errors import InvalidInput
from rewardboard.home import Home
from rewardboard_server.settings import Settings
from rewardboard_server.store import open_store


def database() -> Finding:
    settings = Settings.load()
    try:
        settings = settings.as_last_served()
    except InvalidInput as error:
        return Finding("note", str(error))
    default = Home(settings.home).database
    if settings.db is None and not default.exists():
        return Finding("ok", f"{default} will be made when a server first starts.")
    store = open_store(settings.database_url)
    store.close()
    return Finding("ok", f"{store.name} opens, and its schema is up to date.")
