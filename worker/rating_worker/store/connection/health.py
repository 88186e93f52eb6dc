"""What the server's own settings and memory mean for a realm. It needs no CONFIG."""

from dataclasses import dataclass

from rating_worker.store.connection.server import Server


@dataclass(frozen=True)
class Health:
    """Where INFO is disabled or denied, nothing is known and nothing is warned of."""

    info: dict[str, str]
    # Redis replays its append-only file as the user `default`, and skips what that one may not do.
    restart_drops_commits: bool = False

    @classmethod
    def of(cls, server: Server) -> "Health":
        lines = (server.ask("INFO") or b"").decode(errors="replace").splitlines()
        info = dict(line.split(":", 1) for line in lines if ":" in line)
        return cls(info, info.get("aof_enabled") == "1" and _default_user_is_barred(server))

    @property
    def used_bytes(self) -> int | None:
        return int(self.info.get("used_memory", 0)) or None

    @property
    def limit_bytes(self) -> int | None:
        return int(self.info.get("maxmemory", 0)) or None

    @property
    def free_bytes(self) -> int | None:
        limit = self.limit_bytes or int(self.info.get("total_system_memory", 0))
        return max(limit - self.used_bytes, 0) if limit and self.used_bytes else None

    @property
    def eviction_warning(self) -> str | None:
        policy = self.info.get("maxmemory_policy", "")
        if not policy.startswith("allkeys-"):
            return None
        return (
            f"Redis's maxmemory-policy is {policy}, which deletes ratings and the log when memory "
            "runs short. Set it to noeviction."
        )

    @property
    def warnings(self) -> list[str]:
        found = [self.eviction_warning] if self.eviction_warning else []
        if self.info.get("aof_enabled") == "0":
            found.append(
                "Redis's append-only persistence is off, so a restart loses all games since its "
                "last snapshot, if it has one. Turn it on while Redis runs, since a restart with "
                'only the config file changed starts empty. See "Persistence is off" in '
                "docs/runbook.md."
            )
        if self.restart_drops_commits:
            found.append(
                "Redis's user `default` may not write this realm, so a restart can drop every "
                "commit in the append-only file. Give it the rule `~* &* +@all`, in the ACL file "
                "too. It can stay off."
            )
        if self.limit_bytes and (self.used_bytes or 0) > 0.8 * self.limit_bytes:
            found.append(
                "Redis uses over 80% of its maxmemory. "
                "Raise it, or run `rating-worker archive DIR --trim`."
            )
        return found


def _default_user_is_barred(server: Server) -> bool:
    """False too where we may not ask."""
    key = server.any_key
    for write in (("HSET", key, 0, 0), ("ZADD", key, 0, 0), ("XADD", key, "*", 0, 0)):
        if (verdict := server.ask("ACL", "DRYRUN", "default", *write)) != b"OK":
            return verdict is not None
    return False
