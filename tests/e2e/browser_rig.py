"""A real Chromium, which can reach nothing but loopback."""

import shutil

import pytest

from support import wait_for

FLAGS = """--headless --no-sandbox --disable-gpu --disable-quic --no-first-run --no-proxy-server --disable-dev-shm-usage
    --disable-background-networking --disable-component-update --disable-sync"""


class Browser:
    def __init__(self, folder):
        webdriver = pytest.importorskip("selenium.webdriver", reason="needs python3-selenium")
        if not shutil.which("chromedriver"):
            pytest.skip("needs chromium and chromium-driver")
        options = webdriver.ChromeOptions()
        for flag in (
            *FLAGS.split(),
            f"--user-data-dir={folder}",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        ):
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        self.driver = webdriver.Chrome(
            service=webdriver.chrome.service.Service(shutil.which("chromedriver")), options=options
        )
        self.look(1440, 900)

    def look(self, width, height, scheme="light"):
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
        self.driver.execute_cdp_cmd(
            "Emulation.setEmulatedMedia", {"features": [{"name": "prefers-color-scheme", "value": scheme}]}
        )

    def evaluate(self, expression, *arguments):
        return self.driver.execute_script(f"return {expression}", *arguments)

    def go(self, route):
        self.evaluate("location.hash = arguments[0]", route)

    def texts(self, selector):
        return self.evaluate("[...document.querySelectorAll(arguments[0])].map((each) => each.innerText)", selector)

    def wait_for(self, text, selector="body"):
        wait_for(lambda: any(text in each for each in self.texts(selector)), f"{text!r} in {selector}")

    def find(self, selector):
        return wait_for(lambda: self.driver.find_elements("css selector", selector), selector)[0]

    def press(self, keys):
        self.driver.switch_to.active_element.send_keys(keys)

    def act(self, label):
        """Presses the button with that label, and confirms."""
        self.find(f'button[aria-label^="{label}"]').click()
        self.find("dialog[open] #confirm-yes").click()
        wait_for(lambda: not self.texts("dialog[open]"), "the dialog's end")

    def complaints(self):
        """Of scripts and of the content security policy. Refused requests are part of the tests."""
        return [each for each in self.driver.get_log("browser") if each["source"] != "network"]


@pytest.fixture
def browser(scratch):
    opened = Browser(scratch / "browser")
    try:
        yield opened
        assert opened.complaints() == []
    finally:
        opened.driver.quit()
