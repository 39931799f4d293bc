"""Pages as Chromium lays them out. Another page frames and measures them, since they run no script themselves."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest

BROWSER = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
needs_browser = pytest.mark.skipif(BROWSER is None, reason="needs Chromium or Chrome on the PATH")
_FLAGS = [
    "--headless",
    "--disable-gpu",
    "--allow-file-access-from-files",
    "--disable-background-networking",
    "--disable-component-update",
    "--host-resolver-rules=MAP * ~NOTFOUND",
]


def measure(folder, script, widths):
    """For each file in `widths`, what the function `script` returns for its document at that width."""
    frames = "".join(f"<iframe src={name} width={width}></iframe>" for name, width in widths.items())
    (folder / "measure.html").write_text(
        f"<!doctype html><meta charset=utf-8>{frames}<pre id=facts></pre><script>onload = () => facts.textContent = "
        f"JSON.stringify(Array.from(frames, each => ({script})(each.document)))</script>"
    )
    unconfined = ["--no-sandbox"] if os.geteuid() == 0 or os.environ.get("CI") else []
    page = (folder / "measure.html").as_uri()
    command = [BROWSER, *_FLAGS, *unconfined, f"--user-data-dir={folder}/profile", "--dump-dom", page]
    dom = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    return json.loads(html.unescape(re.search(r'<pre id="facts">(.*?)</pre>', dom, re.DOTALL)[1]))
