"""The port where a Router waits for the stages' replicas to connect."""

import asyncio
import ipaddress
import secrets
from collections.abc import Awaitable, Callable
from contextlib import closing, suppress

from serve_app.deployments.link import READ_AHEAD_BYTES, Invitation, Link

Taker = Callable[[Link], Awaitable[None]]

_TICKET_BYTES = 32
_TICKET_S = 10


class Switchboard:
    def __init__(self, node_ip: str) -> None:
        self._node_ip = node_ip
        self._takers: dict[bytes, Taker] = {}

    async def open(self) -> None:
        address = ipaddress.ip_address(self._node_ip)
        # As with Ray's own ports, since behind a NAT a node's address is on none of its interfaces.
        host = address if address.is_loopback else type(address)(0)
        self._server = await asyncio.start_server(self._answer, str(host), 0, limit=READ_AHEAD_BYTES)

    def close(self) -> None:
        self._server.close()

    def invitation(self, take: Taker) -> Invitation:
        """Each replica that accepts it is passed to `take`."""
        ticket = secrets.token_bytes(_TICKET_BYTES)
        self._takers[ticket] = take
        return Invitation(self._node_ip, self._server.sockets[0].getsockname()[1], ticket)

    async def _answer(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(EOFError, OSError):
            shown = await asyncio.wait_for(reader.readexactly(_TICKET_BYTES), _TICKET_S)
            for ticket, take in self._takers.items():
                if secrets.compare_digest(shown, ticket):
                    await take(Link(reader, writer))
