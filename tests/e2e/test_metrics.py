"""Metrics, liveness and readiness, as a real Prometheus sees them."""

import json
import re
import socket
import subprocess
import urllib.error
import urllib.parse
import urllib.request

import pytest

from fake_hardware import FakeHost
from support import CACHE, ROOT, Background, needs_root, wait_for

PROGRAMS = CACHE / "unpacked/usr/bin"
MONITORING = ROOT / "packaging/monitoring"
pytestmark = pytest.mark.skipif(
    not (PROGRAMS / "promtool").exists(), reason="needs Prometheus, which ./dev test fetches"
)


def get(url):
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=30) as reply:
            return reply.status, reply.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()
    except OSError:
        return 0, ""


def promtool(*arguments, text=None):
    done = subprocess.run([PROGRAMS / "promtool", *arguments], input=text, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def start_prometheus(harrier, target):
    config = harrier.write(
        "prometheus.yml",
        json.dumps(
            {
                "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
                "rule_files": [str(MONITORING / "alerts.yml")],
                "scrape_configs": [{"job_name": "harrier", "static_configs": [{"targets": [target]}]}],
            }
        ),
        harrier.scratch,
    )
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    harrier.started.append(
        Background(
            [
                PROGRAMS / "prometheus",
                f"--config.file={config}",
                f"--web.listen-address={address}",
                f"--storage.tsdb.path={harrier.scratch}/tsdb",
            ],
            harrier.scratch / "prometheus.log",
        )
    )

    def query(expression):
        status, text = get(f"http://{address}/api/v1/query?query={urllib.parse.quote(expression)}")
        assert status in (0, 200, 503), text
        return json.loads(text)["data"]["result"] if status == 200 else []

    return query


@needs_root
def test_prometheus_scrapes_what_the_dashboard_and_the_alerts_ask_for(harrier, hub, meeting):
    gpus = FakeHost(harrier).add_nvidia(2)
    gpus.write("nvml/1", ecc=1)
    config = gpus.config(
        '[metrics]\nlisten = "127.0.0.1:0"\n[health]\ninterval = "1s"\n[[pool]]\nname = "gpu"\ndevices = 1', hub
    )
    daemon = harrier.start("serve", "--config", config)
    harrier.wait_for_states("idle")
    address = re.search(r"http://(\S+)/metrics", daemon.output())[1]
    query = start_prometheus(harrier, address)
    assert harrier.submit(hub, "true").wait() == 0
    name = 'a "job" \\ with {marks}'
    run = harrier.submit(hub, f"while [ ! -e {meeting}/go ]; do sleep 0.2; done", name=name)

    assert (
        wait_for(lambda: query("harrier_job_start_time_seconds{job_name!='build'}"), "a scrape")[0]["metric"][
            "job_name"
        ]
        == name
    )
    # A scrape that takes over a second makes every series stale until the next.
    assert wait_for(lambda: query('harrier_jobs_total{pool="gpu",result="succeeded"}'))[0]["value"][1] == "1"
    rules = dict(re.findall(r"alert: (\w+)\n +expr: (.*)", (MONITORING / "alerts.yml").read_text()))
    wait_for(
        lambda: [name for name, expression in rules.items() if query(expression) and "Disk" not in name]
        == ["HarrierDeviceQuarantined"],
        "that alert alone",
    )
    text = wait_for(lambda: "device_utilization" in (text := get(f"http://{address}/metrics")[1]) and text, "a reading")
    promtool("check", "metrics", text=text)
    promtool("check", "rules", MONITORING / "alerts.yml")
    dashboard = (MONITORING / "dashboard.json").read_text()
    for panel in json.loads(dashboard)["panels"]:
        for target in panel["targets"]:
            query(target["expr"].replace("$instance", ".*").replace("$__rate_interval", "1m"))
    used = set(re.findall(r"harrier_\w+", dashboard + (MONITORING / "alerts.yml").read_text()))
    assert used and not used - set(re.findall(r"^harrier_\w+", text, re.MULTILINE))

    assert [get(f"http://{address}/{path}")[0] for path in ("healthz", "readyz", "other")] == [200, 200, 404]
    (meeting / "go").touch()
    assert run.wait() == 0
    harrier.call("drain", "--wait")
    assert [get(f"http://{address}/{path}")[0] for path in ("healthz", "readyz")] == [200, 503]
