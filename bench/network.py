#!/usr/bin/python3
"""Measures one TCP stream from a job, with the host's network and with a private one. Needs root and iperf3."""

import json
import tempfile
from pathlib import Path
from typing import Any

from rigs import host_rig, private_network, support

PLACES = {
    "Its own server": "127.0.0.1 -p 5202",
    "A server on the host's loopback": "127.0.0.1",
    "Another machine": "192.0.2.2",
}
OWN_SERVER = "iperf3 -s -p 5202 --forceflush > log &\nuntil grep -q listening log; do sleep 0.05; done\n"


def start_server(harrier: Any, *prefix: str) -> int:
    log = harrier.scratch / f"iperf-{len(harrier.started)}.log"
    server = support.Background([*prefix, "iperf3", "-s", "--forceflush"], log)
    harrier.started.append(server)
    server.wait_for_output("listening")
    return int(server.pid)


def gigabits(host: Any, target: str) -> str:
    """To the server, and from it."""
    runs = [f"echo {name}=$(iperf3 -J -t 3 {flag} -c {target})" for name, flag in (("to", ""), ("from", "-R"))]
    output = host.run(OWN_SERVER + "\n".join(runs))
    rates = [json.loads(host_rig.said(output, name))["end"]["sum_received"] for name in ("to", "from")]
    return " / ".join(f"{rate['bits_per_second'] / 1e9:.1f}" for rate in rates)


def measure(is_private: bool) -> list[str]:
    with private_network.own_network(), tempfile.TemporaryDirectory(prefix="harrier-bench-") as folder:
        Path(folder).chmod(0o755)
        harrier = support.Harrier(Path(folder))
        try:
            start_server(harrier)
            private_network.connect_neighbour(start_server(harrier, "unshare", "-n"))
            settings = f"[isolation]\nprivate_network = {json.dumps(is_private)}"
            host = host_rig.OwnHost(harrier, harrier.start_hub(), settings, runners=1)
            return [gigabits(host, target) for target in PLACES.values()]
        finally:
            for process in reversed(harrier.started):
                process.stop()


def main() -> None:
    print("| Gbit/s to and from | The host's network | A private one |\n|---|---|---|")
    for row in zip(PLACES, measure(False), measure(True)):
        print(f"| {' | '.join(row)} |")


if __name__ == "__main__":
    main()
