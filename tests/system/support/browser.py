"""Chromium, driven as a user would drive the console: by labels and by what is shown."""
import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from selenium import webdriver
from selenium.common import exceptions
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.keys import Keys

from .local import HOST, free_port, wait_until

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
         "--disable-component-update", "--disable-sync", "--disable-dev-shm-usage", "--no-proxy-server",
         f"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE {HOST}", "--window-size=1280,900", "--lang=en-US"]

# Both look only in the topmost dialog, if there is one.
SCOPE = 'const scope = [...document.querySelectorAll("dialog[open]")].pop() ?? document.body;'
FIND_CONTROL = SCOPE + """
    const label = each => each.labels?.[0] ?? each.querySelector("strong") ?? each;
    const name = each => each.ariaLabel ?? label(each).textContent;
    return [...scope.querySelectorAll(arguments[0])].find(each =>
        each.checkVisibility() && !each.closest("[aria-busy]") && name(each).trim() === arguments[1]);
"""
REDRAWN = exceptions.StaleElementReferenceException, exceptions.ElementClickInterceptedException


class Browser:
    def __init__(self):
        self.dir = Path(tempfile.mkdtemp(prefix="weir-browser-"))
        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which("chromium")
        for flag in FLAGS + [f"--user-data-dir={self.dir}/profile"] + ["--no-sandbox"] * (os.geteuid() == 0):
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
        service = Service(shutil.which("chromedriver"), free_port())
        self.driver = webdriver.Chrome(service=service, options=options)
        self.command("Browser.setDownloadBehavior", behavior="allow", downloadPath=str(self.dir))

    def close(self):
        self.driver.quit()
        shutil.rmtree(self.dir, ignore_errors=True)

    def command(self, name, **arguments):
        return self.driver.execute_cdp_cmd(name, arguments)

    def run(self, script, *arguments):
        return self.driver.execute_script(script, *arguments)

    def run_with(self, module, expression, *arguments):
        """Evaluates the expression with one of the console's files as `module`."""
        return self.run(f"""return import(new URL(arguments[0], document.querySelector("[type=module]").src))
                            .then(module => {expression})""", module, *arguments)

    def resize(self, width, height):
        self.command("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1,
                     mobile=False)

    def sign_in(self, weir, key=None):
        self.driver.get(f"http://{HOST}:{weir.api_port}/")
        self.fill("API key", (key or weir.api.key) + Keys.ENTER)
        self.wait_for("Overview")

    def leave(self):
        """Returns what the page has logged of script errors and breaches of its policy."""
        self.run('sessionStorage.clear(); dispatchEvent(new Event("signout"))')
        self.driver.get("about:blank")
        return [entry["message"] for entry in self.driver.get_log("browser") if entry["source"] != "network"]

    def visit(self, address):
        self.run("""const [hash] = arguments;
                    if (location.hash !== hash) document.querySelector("main").ariaBusy = true;
                    location.hash = hash""", f"#/{address}")
        wait_until(lambda: not self.texts("main[aria-busy]"), f"{address} to load")

    @property
    def text(self):
        return self.run("return document.body.innerText")

    def texts(self, selector):
        return self.run("return [...document.querySelectorAll(arguments[0])].map(each => each.textContent)",
                        selector)

    def wait_for(self, text):
        wait_until(lambda: text in self.text, lambda: f"{text!r} in:\n{self.text}")

    def wait_closed(self):
        wait_until(lambda: not self.texts("dialog"), lambda: f"the dialog to close:\n{self.text}")

    def use(self, selector, name, act):
        def attempt():
            with suppress(*REDRAWN):
                control = self.run(FIND_CONTROL, selector, name)
                return control and [act(control)]
        wait_until(attempt, lambda: f"{name!r} in:\n{self.text}")

    def click(self, *names):
        for name in names:
            self.use("button, a, summary, [type=checkbox]", name, lambda control: control.click())

    def fill(self, label, text):
        """Types over what is there. In a menu it picks the option that starts so."""
        def type_over(control):
            self.run("arguments[0].focus()", control)
            if control.tag_name != "select":
                control.send_keys(Keys.CONTROL, "a")
            self.driver.switch_to.active_element.send_keys(text)
        self.use("input, select, textarea", label, type_over)

    def press(self, *keys):
        self.driver.switch_to.active_element.send_keys(*keys)

    def downloaded(self, name):
        """The file's path, once it is whole. Until then an empty one may hold its name."""
        wait_until(lambda: (self.dir / name).exists() and (self.dir / name).stat().st_size,
                   f"{name} to be downloaded")
        return (self.dir / name).rename(self.dir / f"taken-{name}")
