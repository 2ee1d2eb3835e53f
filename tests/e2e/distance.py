"""Puts a hub at a distance: a relay that delays each byte, and gives all connections one link's bandwidth.

A connection's start takes one more round trip, as TCP's does, and it has at most Linux's largest send buffer on its
way. Slow start and loss are left out.
"""

import asyncio
import sys
import time
import urllib.parse

from support import Background

WINDOW = 4 << 20
PIECE = 256 << 10


class Distance:
    """Stands for `hub` in a runner's configuration. Its `run_flags` and calls still go straight there."""

    def __init__(self, harrier, hub, milliseconds=80, megabits=0, listen="127.0.0.1:0"):
        self.hub = hub
        url = urllib.parse.urlsplit(hub.url)
        command = [sys.executable, __file__, listen, f"{url.hostname}:{url.port or 443}", milliseconds, megabits]
        self.process = Background(list(map(str, command)), harrier.scratch / f"distance-{len(harrier.started)}.log")
        # First, so that it is stopped last.
        harrier.started.insert(0, self.process)
        self.process.wait_for_output("\n")
        self.url = "https://" + self.process.output().split()[0].removesuffix(":443")

    def __getattr__(self, name):
        return getattr(self.hub, name)

    def connections(self):
        return self.process.output().count("opened")

    def bytes_to_runners(self):
        """Of the connections that have ended."""
        return sum(int(line.split()[1]) for line in self.process.output().splitlines() if line.startswith("closed"))


class Link:
    """One direction."""

    def __init__(self, delay, bytes_a_second):
        self.delay, self.speed, self.free_at = delay, bytes_a_second, 0
        self.piece = int(min(PIECE, bytes_a_second / 200)) if bytes_a_second else PIECE

    async def carry(self, reader, writer, not_before):
        """Until the reader ends. Returns how many bytes that was."""
        queue, unconfirmed, carried = asyncio.Queue(), [], 0
        delivery = asyncio.create_task(self.deliver(queue, writer))
        while piece := await self.read(reader):
            carried += len(piece)
            sent = time.monotonic()
            if self.speed:
                sent = self.free_at = max(sent, self.free_at) + len(piece) / self.speed
            sent = max(sent, not_before)
            queue.put_nowait((sent + self.delay, piece))
            unconfirmed = [
                *(each for each in unconfirmed if each[0] > time.monotonic()),
                (sent + 2 * self.delay, len(piece)),
            ]
            # Waiting for its turn on the link keeps one connection from getting far ahead of the others.
            is_full = sum(size for _, size in unconfirmed) > WINDOW
            await asyncio.sleep((unconfirmed[0][0] if is_full else sent - 0.01) - time.monotonic())
        queue.put_nowait((max(time.monotonic(), not_before) + self.delay, b""))
        await delivery
        return carried

    async def read(self, reader):
        try:
            return await reader.read(self.piece)
        except OSError:
            return b""

    @staticmethod
    async def deliver(queue, writer):
        piece = True
        while piece:
            due, piece = await queue.get()
            await asyncio.sleep(due - time.monotonic())
            if not writer.is_closing():
                writer.write(piece)
        writer.close()


async def relay(listen, target, milliseconds, megabits):
    delay = float(milliseconds) / 2000
    up, down = (Link(delay, float(megabits) * 125_000) for _ in range(2))

    async def connect(reader, writer):
        print("opened", flush=True)
        ready = time.monotonic() + 2 * delay
        hub_reader, hub_writer = await asyncio.open_connection(*target.rsplit(":", 1), limit=PIECE)
        _, size = await asyncio.gather(up.carry(reader, hub_writer, ready), down.carry(hub_reader, writer, 0))
        print("closed", size, flush=True)

    server = await asyncio.start_server(connect, *listen.rsplit(":", 1), limit=PIECE, backlog=1024)
    print("{}:{}".format(*server.sockets[0].getsockname()), flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(relay(*sys.argv[1:]))
