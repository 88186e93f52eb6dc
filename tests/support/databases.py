"""History databases for tests: a SQLite file, or a real PostgreSQL on a free loopback port."""

import os
import shutil
import signal
import sqlite3
import subprocess
import tempfile
from contextlib import closing, contextmanager, suppress
from itertools import count
from pathlib import Path

import psycopg

from rating_worker import Client
from rating_worker.store.state.realm import Realm
from tests.support.ports import unused_port
from tests.support.servers import ROOT, until
from tests.support.site import Site

PASSWORD = "hunter2-of-the-database"


def program(name):
    folders = [*sorted(Path("/usr/lib/postgresql").glob("*/bin")), ROOT / ".tools/postgresql/bin"]
    found = shutil.which(name) or shutil.which(name, path=os.pathsep.join(map(str, folders)))
    assert found, "PostgreSQL is not installed. `make test` installs it."
    return found


class PostgresServer:
    def __init__(self, *settings):
        self._directory = tempfile.TemporaryDirectory()
        self.directory, self.port = Path(self._directory.name), unused_port()
        self._settings = [f"--{setting}" for setting in ("unix_socket_directories=", *settings)]
        self._numbers = count(1)
        (self.directory / "password").write_text(PASSWORD)
        self._how = {"cwd": self.directory, "stdout": subprocess.DEVNULL}
        # PostgreSQL refuses to run as root.
        if os.getuid() == 0:
            self._how["user"] = "nobody"
            shutil.chown(self.directory, "nobody")
        options = (
            "--encoding=UTF8",
            "--username=ratings",
            "--pwfile=password",
            "--auth=md5",
            "--no-sync",
            "--no-locale",
        )
        subprocess.run([program("initdb"), "data", *options], check=True, **self._how)
        self.start()

    def url(self, name="postgres"):
        return f"postgresql://ratings:{PASSWORD}@127.0.0.1:{self.port}/{name}"

    def execute(self, statement, name="postgres"):
        with psycopg.connect(self.url(name), autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else []

    def new_database(self, like="template0"):
        name = f"history{next(self._numbers)}"
        self.execute(f"CREATE DATABASE {name} TEMPLATE {like}")
        return name

    def start(self):
        command = [program("postgres"), "-D", "data", "-h", "127.0.0.1", "-p", str(self.port)]
        with (self.directory / "server.log").open("a") as log:
            self.process = subprocess.Popen(
                [*command, *self._settings], stderr=log, start_new_session=True, **self._how
            )

        def answers():
            assert self.process.poll() is None, (self.directory / "server.log").read_text()
            with suppress(psycopg.OperationalError):
                return self.execute("SELECT 1")

        until(answers, 120, "PostgreSQL to start")

    def kill(self):
        """With no head, so that the next start is a recovery from a crash."""
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait()

    @contextmanager
    def frozen(self):
        """It still accepts TCP connections, and answers nothing."""
        others = "SELECT pid FROM pg_stat_activity WHERE usename = 'ratings'"
        found = self.execute(f"{others} AND pid <> pg_backend_pid()")
        processes = [self.process.pid, *(pid for (pid,) in found)]

        def send(number):
            for pid in processes:
                with suppress(ProcessLookupError):
                    os.kill(pid, number)

        send(signal.SIGSTOP)
        try:
            yield
        finally:
            send(signal.SIGCONT)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
        self._directory.cleanup()


class Postgres:
    def __init__(self, server):
        self.server, self.name = server, server.new_database()
        self.url = server.url(self.name)

    def execute(self, statement):
        return self.server.execute(statement, self.name)

    def tables(self):
        return [name for (name,) in self.execute("SELECT relname FROM pg_stat_user_tables")]

    def size(self):
        query = "SELECT sum(pg_total_relation_size(relid)) FROM pg_stat_user_tables"
        return int(self.execute(query)[0][0])

    def back_up(self):
        self.disconnect()
        return self.server.new_database(like=self.name)

    def put_back(self, backup):
        self.server.execute(f"DROP DATABASE {self.name} WITH (FORCE)")
        self.server.execute(f"ALTER DATABASE {backup} RENAME TO {self.name}")

    def go_down(self):
        self.server.execute(f"ALTER DATABASE {self.name} ALLOW_CONNECTIONS false")
        self.disconnect()

    def come_back(self):
        self.server.execute(f"ALTER DATABASE {self.name} ALLOW_CONNECTIONS true")

    def disconnect(self):
        sessions = f"pg_stat_activity WHERE datname = '{self.name}'"
        self.server.execute(f"SELECT pg_terminate_backend(pid, 5000) FROM {sessions}")


class Sqlite:
    def __init__(self, folder):
        self.file = folder / "history.db"
        self.url = f"sqlite:///{self.file}"

    def execute(self, statement):
        with closing(sqlite3.connect(self.file, isolation_level=None)) as connection:
            return connection.execute(statement).fetchall()

    def tables(self):
        return [
            name for (name,) in self.execute("SELECT name FROM sqlite_master WHERE type='table'")
        ]

    def size(self):
        self.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        return self.file.stat().st_size

    def back_up(self):
        backup = self.file.with_name("backup.db")
        self.execute(f"VACUUM INTO '{backup}'")
        return backup

    def put_back(self, backup):
        with closing(sqlite3.connect(backup)) as source, closing(sqlite3.connect(self.file)) as own:
            source.backup(own)

    def go_down(self):
        """For writers."""
        self._holder = sqlite3.connect(self.file, isolation_level=None, timeout=30)
        self._holder.execute("BEGIN IMMEDIATE")

    def come_back(self):
        self._holder.close()


class SiteWithDatabase(Site):
    def __init__(self, server, database, url=None, realm="default"):
        super().__init__(server, url, realm)
        self.database, self.database_url = database, database.url
        self.realm = Realm(self.url, realm, database=database.url)
        self.client = Client(self.url, realm, database=database.url)
        self.where = [*self.where, "--database", database.url]

    def __exit__(self, *_):
        self.realm.close()
        self.client.close()

    def lose_database(self):
        self.realm.databases.remembered = None
        for name in self.database.tables():
            self.database.execute(f"DROP TABLE {name}")

    def offload(self, days=0, *more, status=0):
        return self.cli("offload", "--older-than", days, "--json", *more, status=status)
