"""What the server's own settings and memory mean for a realm. It needs no CONFIG."""

from dataclasses import dataclass

from rating_worker.store.connection.server import Server


@dataclass(frozen=True)
class Health:
    """Where INFO is disabled or denied, nothing is known and nothing is warned of."""

    info: dict[str, str]

    @classmethod
    def of(cls, server: Server) -> "Health":
        lines = (server.ask("INFO") or b"").decode(errors="replace").splitlines()
        return cls(dict(line.split(":", 1) for line in lines if ":" in line))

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
            f"Redis's maxmemory-policy is {policy}, which deletes ratings and waiting games when "
            "memory runs short. Set it to noeviction."
        )

    @property
    def warnings(self) -> list[str]:
        found = [self.eviction_warning] if self.eviction_warning else []
        if self.limit_bytes and (self.used_bytes or 0) > 0.8 * self.limit_bytes:
            found.append(
                "Redis uses over 80% of its maxmemory. Raise it, or give the workers --keep-days."
            )
        return found
