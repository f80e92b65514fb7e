"""What `rewardboard doctor` finds about the database."""

from rewardboard.checkup import Finding
from rewardboard.home import Home
from rewardboard_server.settings import Settings
from rewardboard_server.store.urls import without_password


def database() -> Finding:
    settings = Settings.load()
    default = Home(settings.home).database
    if settings.db is None and not default.exists():
        return Finding("ok", f"{default} will be made when a server first starts.")
    store, _ = settings.open_storage()
    store.close()
    name = without_password(settings.db) if settings.db else default
    return Finding("ok", f"{name} opens, and its schema is up to date.")
