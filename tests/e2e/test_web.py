"""The page: what its server refuses, and each view and action in a real browser."""

import http.client
import json
import signal
import urllib.parse

from fake_hardware import FakeHost
from support import BINARY, PATIENCE, ROOT, Background, needs_root, once, wait_for
from team_rig import HOSTILE, Team, keep_busy

ENTER, ESCAPE, TAB = "\ue007", "\ue00c", "\ue004"
SHOWN = """<img src=x onerror="document.title='owned'">"""


def start_web(harrier, *flags):
    web = harrier.start("web", "--listen", "127.0.0.1:0", *flags)
    web.wait_for_output("\n")
    return web.output().strip()


def request(address, method, path, body=None, **headers):
    connection = http.client.HTTPConnection(urllib.parse.urlsplit(address).netloc, timeout=PATIENCE)
    connection.request(method, path, body, headers)
    reply = connection.getresponse()
    return reply.status, reply.read().decode()


def test_without_the_token_or_from_elsewhere_nothing_is_told_or_changed(harrier, hub):
    team = Team(harrier, hub)
    team.run(name="a private name")
    address = start_web(harrier, "--host", "wall.example")
    token = address.partition("token=")[2]
    right = {"Authorization": f"Bearer {token}"}
    (job,) = team.jobs()
    paths = ["/", *(f"/api/{name}?id={job['id']}" for name in ("now", "timeline", "jobs", "job", "log", "usage"))]
    for path in paths:
        for wrong in (
            {},
            {"Authorization": "Bearer "},
            {"Authorization": f"Bearer {token[:-1]}"},
            {"Cookie": f"token={token}"},
        ):
            status, text = request(address, "GET", path, **wrong)
            assert status == 401 and "acme" not in text and "private" not in text
        assert (
            request(address, "GET", path, **right)[0]
            == request(address, "GET", path, Host="wall.example:80", **right)[0]
            == 200
        )
    for method, body, headers, expected in (
        ("POST", "{}", {}, 401),
        ("POST", "{}", {"Origin": "http://elsewhere.invalid", **right}, 403),
        ("POST", "{}", {"Origin": "http://127.0.0.1:1", **right}, 403),
        ("POST", "{}", {"Origin": "null", **right}, 403),
        ("POST", "{}", {"Host": "127.0.0.1.elsewhere.invalid", **right}, 403),
        ("POST", "{", right, 400),
        ("GET", None, right, 405),
    ):
        assert request(address, method, f"/api/drain?token={token}", body, **headers)[0] == expected, headers
    assert (
        request(address, "GET", "/api/log?id=../../page-token", **right)[0]
        == request(address, "GET", "/page/../x", **right)[0]
        == 404
    )
    harrier.wait_for_states("idle")

    running = team.start_waiting()
    stale = json.dumps({"runner": job["runner"], "job": job["id"]})
    assert (
        "has another now" in request(address, "POST", "/api/cancel", stale, **right)[1]
        and running.process.poll() is None
    )
    assert token not in start_web(harrier, "--new-token") and request(address, "GET", "/api/now", **right)[0] == 401


def test_the_daemon_serves_the_page_as_a_reload_says_and_logs_no_token(harrier, hub):
    team = Team(harrier, hub)
    without = team.config.read_text()
    team.config.write_text(without + '[web]\nlisten = "127.0.0.1:0"')
    harrier.call("reload")
    team.daemon.wait_for_output("serving the page")
    address = harrier.call("web").stdout.strip()
    token = address.partition("token=")[2]
    assert request(address, "GET", f"/?token={token}")[0] == 200 and token not in team.daemon.output()
    assert (harrier.state / "page-token.json").stat().st_mode & 0o077 == 0


@once
@needs_root
def test_each_view_shows_a_hostile_job_as_text_on_a_wall_and_on_a_phone(harrier, hub, browser, meeting):
    gpus = FakeHost(harrier).add_nvidia(4)
    team = Team(harrier, hub, "devices = 1", gpus, runners=2)
    team.run("false", repository="acme/site", name="Failed one", expect=1)
    script = f"{keep_busy(gpus, 63, 5 << 30)}; echo ::add-mask::hush-$((6 * 7)); echo '<b>first</b>' hush-$((6 * 7))"
    script += f"; until [ -e {meeting}/go ]; do sleep 0.05; done; echo later-$((6 * 7)); {keep_busy(gpus, 0)}"
    job = team.start(steps=[{"name": HOSTILE, "run": script}], name=HOSTILE)
    address = start_web(harrier)
    browser.driver.get(address.partition("?")[0])
    browser.wait_for("This page needs its token")
    browser.driver.get(address)
    for text in SHOWN, "63%", "5 GiB of 80 GiB":
        browser.wait_for(text, ".card.active")
    assert len(browser.texts(".card")) == 4 and "token" not in browser.driver.current_url

    browser.find(".card.active .tenant a").click()
    browser.wait_for("<b>first</b> ***", "#log")
    browser.wait_for(SHOWN, ".steps li")
    link = browser.driver.current_url
    (meeting / "go").touch()
    browser.wait_for("later-42", "#log")
    browser.wait_for("succeeded", "main > .row")
    assert job.wait() == 0 and "hush-42" not in browser.texts("body")[0]
    assert browser.texts("#log")[0].count("later-42") == 1 and "63%" in browser.texts("table")[0]

    for span in "1h", "1d", "7d", "10m":
        browser.go(f"#/timeline?span={span}")
        browser.find(f'a[href$="={span}"][aria-current]')
        assert len(browser.texts(".lane[role=group]")) == 4 and browser.texts(".bar")
    assert "100% idle" in browser.texts(".lane[aria-label=gpu3]")[0] and len(browser.texts(".bar.bad")) == 1

    browser.go("#/history")
    browser.wait_for(SHOWN, "tbody tr")
    browser.find("input[name=failed]").click()
    browser.find("input[name=repository]").send_keys("acme/*" + ENTER)
    wait_for(lambda: len(browser.texts("tbody tr")) == 1, "the filter")
    browser.driver.refresh()
    browser.wait_for("Failed one", "tbody")
    assert (
        len(browser.texts("tbody tr")) == 1 and browser.find("input[name=repository]").get_property("value") == "acme/*"
    )

    browser.go("#/usage")
    browser.wait_for("% busy", ".chart")
    assert browser.texts(".chart a") == ["acme/kernels", "acme/site"]
    browser.find('.choices a[href*="by=device"]').click()
    browser.wait_for("gpu", ".chart")

    backgrounds = set()
    for width, scheme in (360, "dark"), (1920, "light"):
        browser.look(width, 800, scheme)
        for route, part in (
            ("#/now", ".card"),
            ("#/timeline", ".bar"),
            ("#/history", ".jobs"),
            ("#/usage", ".chart"),
            (link.partition("#")[2], "#log div"),
        ):
            browser.go(route)
            browser.find(part)
            assert browser.evaluate("document.documentElement.scrollWidth") <= width, route
            assert browser.texts("main img, main b") == [] and "owned" not in browser.driver.title
        backgrounds.add(browser.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(backgrounds) == 2
    loaded = browser.evaluate("performance.getEntriesByType('resource').map((each) => new URL(each.name).origin)")
    assert set(loaded) == {address.partition("/?")[0]}


@once
@needs_root
def test_each_action_is_confirmed_works_by_keyboard_and_the_daemons_absence_is_told(harrier, hub, browser):
    team = Team(
        harrier,
        hub,
        'devices = 1\nhold_on_failure = "1h"\n[web]\nlisten = "127.0.0.1:0"',
        FakeHost(harrier).add_nvidia(2),
    )
    browser.driver.get(start_web(harrier))
    browser.find('[aria-label="Drain gpu1"]').send_keys(ENTER)
    browser.wait_for("Drain gpu1?", "dialog[open]")
    browser.press(ESCAPE)
    shown_at = browser.texts("#clock")
    wait_for(lambda: browser.texts("#clock") != shown_at, "an update")
    assert harrier.status()["devices"][1]["state"] != "drained"
    # The focus has outlasted the update.
    for key in ENTER, TAB, ENTER:
        browser.press(key)
    browser.wait_for("Drained by the operator", "[data-device=gpu1]")
    browser.act("Resume gpu1")
    browser.wait_for("Free, and healthy", "[data-device=gpu1]")
    for subject, reason in ("the pool p", "its pool is drained"), ("the host", "the host is drained"):
        browser.act(f"Drain {subject}")
        browser.wait_for(reason, "[data-pool=p]")
        browser.act(f"Resume {subject}")
        browser.wait_for("Listening for jobs")

    job = team.start_waiting(name=HOSTILE)
    browser.find('[aria-label^="Cancel the job"]').click()
    browser.wait_for(SHOWN, "dialog[open]")
    browser.find("#confirm-yes").click()
    assert job.wait() == 1 and "operator has cancelled" in job.output()
    team.run("false", expect=1)
    browser.act("Release the job")
    harrier.wait_for_states("idle")

    browser.go("#/timeline?span=10m")
    browser.find(".outage.drain")
    browser.go("#/history")
    browser.wait_for("device gpu1", "main")
    team.daemon.stop()
    browser.wait_for("The daemon is away", "#trouble")
    assert len(browser.texts(".jobs tbody tr")) == 2
    team.serve()
    wait_for(lambda: browser.texts("#trouble:not([hidden])") == [], "the daemon's return")

    browser.driver.get(harrier.call("web").stdout.strip())
    browser.wait_for("Listening for jobs")
    team.daemon.stop(signal.SIGKILL)
    browser.wait_for("This is how things stood at", "#trouble")


@once
def test_the_demo_shows_eight_stand_ins_with_jobs_and_leaves_nothing(harrier, browser, scratch):
    command = [ROOT / "examples/web-demo.sh", BINARY, BINARY.parent / "libfake_nvml.so", "127.0.0.1:0"]
    demo = Background(command, scratch / "demo.log", env={**harrier.environment, "TMPDIR": str(scratch)})
    harrier.started.append(demo)
    demo.wait_for_output("token=")
    browser.driver.get(demo.output().split()[-1])
    browser.wait_for("stand-ins", "#notice")
    browser.wait_for("acme/kernels", ".card.active")
    assert len(browser.texts(".card")) == 8
    demo.stop()
    assert not list(scratch.glob("tmp.*"))
