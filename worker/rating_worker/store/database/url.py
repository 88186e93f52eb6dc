"""Checks the database's URL without loading a driver. No message quotes it: it has a password."""

from rating_worker.errors import SettingError

VARIABLE = "RATING_DATABASE_URL"
GIVE_IT = f"Give it in --database or {VARIABLE}"

_DRIVERS = {
    "sqlite": "sqlite",
    "postgres": "postgresql+psycopg",
    "postgresql": "postgresql+psycopg",
    "postgresql+psycopg": "postgresql+psycopg",
}


def with_driver(url: str) -> str:
    scheme, _, rest = url.strip().partition("://")
    driver = _DRIVERS.get(scheme.lower())
    if driver == "sqlite":
        is_usable = rest.startswith("/") and rest not in ("/", "/:memory:")
    else:
        # With a second @, part of the password would be taken for the host, and shown.
        is_usable = bool(driver and rest) and rest.count("@") <= 1
    if not is_usable:
        raise unusable()
    return f"{driver}://{rest}"


def unusable() -> SettingError:
    return SettingError(
        "The database's URL is not usable. Write sqlite:///FILE or "
        "postgresql://USER:PASSWORD@HOST:PORT/NAME, with any @ in the password as %40."
    )
