"""Real JupyterLab in chromium: one server, page and kernel, which a file's browser tests share."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import nbformat
import pytest
from playwright.sync_api import expect, sync_playwright

PATIENCE_SECONDS = int(os.environ.get("WORKBENCH_BROWSER_PATIENCE", 120))
QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
]
SETTINGS = {
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    "notebook-extension/tracker": {"windowingMode": "none"},
    "docmanager-extension/plugin": {"autosave": False},
}
# Resolves to what the code printed.
EXECUTE = """async (code) => {
  const future = jupyterapp.shell.currentWidget.sessionContext.session.kernel
    .requestExecute({ code, store_history: false });
  let printed = "";
  future.onIOPub = ({ content }) => { if (content.name === "stdout") printed += content.text; };
  const { content } = await future.done;
  if (content.status !== "ok") throw new Error(content.traceback.join("\\n"));
  return printed;
}"""
READY = """() => {
  const kernel = window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel;
  return kernel?.status === "idle" && kernel.connectionStatus === "connected";
}"""


class Notebook:
    """An open notebook. Requests for anything but its own server are blocked, and noted."""

    def __init__(self, page, folder, server):
        self.page, self.folder = page, folder
        self.outside, self.errors = [], []
        page.on("pageerror", lambda error: self.errors.append(error.stack or error.message))
        page.context.route(lambda url: urlsplit(url).netloc != server, self._block)

    def _block(self, route):
        self.outside.append(route.request.url)
        route.abort()

    def show(self, code):
        """Run code that ends in a widget as the only cell, and return that widget's locator."""
        self.page.evaluate(
            """async (code) => {
              const cell = jupyterapp.shell.currentWidget.content.widgets[0];
              cell.model.sharedModel.setSource(code);
              await jupyterapp.commands.execute("notebook:clear-all-cell-outputs");
              await jupyterapp.commands.execute("notebook:run-all-cells");
            }""",
            code,
        )
        output = self.page.locator(".wb, .jp-RenderedText[data-mime-type$=stderr]").first
        output.wait_for()
        assert "wb" in output.get_attribute("class").split(), output.inner_text()
        return self.page.locator(".wb")

    def settle(self):
        """Wait until Python has answered every click."""
        expect(self.page.locator('.wb[aria-busy="true"]')).to_have_count(0)

    def value(self, expression):
        """A Python expression's value in the kernel, through JSON."""
        self.settle()
        code = f"import json; print(json.dumps({expression}, default=list))"
        return json.loads(self.execute(code))

    def execute(self, code):
        """Run code in the kernel, even while a click is at work, and return what it printed."""
        return self.page.evaluate(EXECUTE, code)

    def restart(self):
        self.page.evaluate("() => jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
        self.page.wait_for_function(READY)

    def switch(self, name):
        """Close this notebook and end its kernel, then open a blank one of that name."""
        _write_blank(self.folder / name)
        self.page.evaluate(
            """async (path) => {
              const old = jupyterapp.shell.currentWidget;
              await old.sessionContext.shutdown();
              old.dispose();
              await jupyterapp.commands.execute("docmanager:open", { path });
            }""",
            name,
        )
        self.page.wait_for_function(READY)

    def theme(self, name):
        """Switch to "Light" or "Dark"."""
        theme = f"JupyterLab {name}"
        self.page.evaluate(
            "(theme) => jupyterapp.commands.execute('apputils:change-theme', { theme })", theme
        )
        self.page.wait_for_selector(f'body[data-jp-theme-name="{theme}"]', state="attached")
        expect(self.page.locator("#jupyterlab-splash")).to_have_count(0)


@contextmanager
def open_notebook(folder: Path, **page_options):
    chromium = next(filter(None, map(shutil.which, ("chromium", "chromium-browser"))), None)
    if chromium is None:
        required = os.environ.get("WORKBENCH_REQUIRE_BROWSER") == "1"
        (pytest.fail if required else pytest.skip)("chromium is not installed")
    _write_blank(folder / "work.ipynb")
    with _server(folder) as (address, token), sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET)
        page = browser.new_page(**{"viewport": {"width": 1440, "height": 800}} | page_options)
        page.set_default_timeout(1000 * PATIENCE_SECONDS)
        expect.set_options(timeout=1000 * PATIENCE_SECONDS)
        notebook = Notebook(page, folder, address)
        page.goto(f"http://{address}/lab/tree/work.ipynb?token={token}")
        page.wait_for_function(READY)
        page.evaluate("async () => { await jupyterapp.restored; jupyterapp.shell.collapseLeft(); }")
        yield notebook
        browser.close()


def _write_blank(path):
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    blank = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell()])
    blank.metadata.kernelspec = kernel
    nbformat.write(blank, path)


@contextmanager
def _server(folder):
    home, token = folder / ".jupyter", secrets.token_hex(16)
    for plugin, settings in SETTINGS.items():
        file = home / "settings" / "@jupyterlab" / f"{plugin}.jupyterlab-settings"
        file.parent.mkdir(parents=True)
        file.write_text(json.dumps(settings))
    folders = {
        "JUPYTER_CONFIG_DIR": "config",
        "JUPYTER_DATA_DIR": "data",
        "JUPYTER_RUNTIME_DIR": "runtime",
        "JUPYTERLAB_SETTINGS_DIR": "settings",
        "JUPYTERLAB_WORKSPACES_DIR": "workspaces",
        "IPYTHONDIR": "ipython",
    }
    environment = os.environ | {name: str(home / part) for name, part in folders.items()}
    environment["PYTHONPATH"] = str(Path(__file__).parents[2])  # so that cells can import tests
    flags = [
        "--no-browser",
        "--allow-root",
        "--ip=127.0.0.1",
        "--port=0",
        "--expose-app-in-browser",
        f"--IdentityProvider.token={token}",
        "--LabApp.extension_manager=readonly",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--LanguageServerManager.autodetect=False",
    ]
    with (home / "log").open("w") as log:
        command = [sys.executable, "-m", "jupyterlab", *flags]
        server = subprocess.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log)
    try:
        yield f"127.0.0.1:{_port(server, home)}", token
    finally:
        server.terminate()
        try:
            server.wait(30)
        except subprocess.TimeoutExpired:
            server.kill()


def _port(server, home):
    for _ in range(10 * PATIENCE_SECONDS):
        for file in (home / "runtime").glob("jpserver-*.json"):
            if (text := file.read_text()).rstrip().endswith("}"):
                return json.loads(text)["port"]
        if server.poll() is not None:
            break
        time.sleep(0.1)
    raise AssertionError(f"JupyterLab did not start:\n{(home / 'log').read_text()}")
