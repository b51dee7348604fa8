"""Ways to start a POSIX shell on a machine."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from ..system.errors import InputError

# ssh pastes both names into the user's ProxyCommand and Match exec, which a shell runs. So a name
# that means anything to a shell cannot be passed on as text, however we quote it.
_ADDRESS = re.compile(
    r"ssh://(?:(?P<user>\w[\w.@+-]*)@)?(?:(?P<host>\w[\w.+-]*)|\[(?P<ip>[\da-fA-F:.]+(?:%\w[\w.-]*)?)\])"
    r"(?::(?P<port>\d{1,5}))?/?"
)
_SSH_OPTIONS = (
    "ConnectTimeout=6",  # for each address, and a name often has two
    "ConnectionAttempts=1",
    "ServerAliveInterval=5",
    "ServerAliveCountMax=6",
    "RemoteCommand=none",
)


class Transport(Protocol):
    @property
    def label(self) -> str: ...

    def shell_command(self) -> list[str]:
        """Starts a shell that reads its commands from standard input."""


@dataclass(frozen=True)
class Local:
    label: str = "this machine"

    def shell_command(self) -> list[str]:
        return ["/bin/sh"]


@dataclass(frozen=True)
class Ssh:
    """The system's ssh, so the user's config, agent, jump hosts and host-key checks all apply."""

    label: str
    host: str
    user: str | None = None
    port: str | None = None
    config: Path | None = None

    def shell_command(self) -> list[str]:
        given = [
            ("-F", self.config),
            ("-l", self.user),
            ("-p", self.port),
            *(("-o", o) for o in _SSH_OPTIONS),
        ]
        options = [word for flag, value in given if value for word in (flag, str(value))]
        return ["ssh", "-T", *options, "--", self.host, "/bin/sh"]


def ssh_transport(address: str, config: Path | None = None) -> Ssh:
    parts = _ADDRESS.fullmatch(address)
    if not parts or not 0 < int(parts["port"] or 22) < 65536:
        raise InputError(
            f"{address!r}: is not ssh://[USER@]HOST[:PORT] with names of letters, digits, '.', '_' and '-'"
        )
    if config and not config.exists():
        raise InputError(f"{config}: no such file")
    return Ssh(
        address, parts["host"] or parts["ip"], parts["user"], parts["port"], config and config.absolute()
    )
