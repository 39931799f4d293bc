"""The page as Chromium lays it out. A second page frames it and measures it, since the report runs no script."""

import html
import json
import re
import shutil
import subprocess

import pytest

from kubereduce.report import render
from tests.support.histories import troubled

BROWSER = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
MARKUP = """</title></style></pre>"'><b id=x onclick=1>&amp;</b><script>document.title=1</script><img src=x><!--"""
MEASURING_PAGE = """<!doctype html>
<iframe id=plain src=plain.html width=1200></iframe>
<iframe id=marked src=marked.html width=360></iframe>
<pre id=facts></pre>
<script>
const measure = ({contentDocument: page}) => ({
  title: page.title,
  text: page.body.innerText,
  elements: [...page.querySelectorAll("*")].map(each => [each.tagName, ...each.getAttributeNames()].join(" ")),
  overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
  bars: [...page.querySelectorAll(".track i")].map(bar => ({
    title: bar.title,
    left: bar.offsetLeft / bar.parentNode.offsetWidth,
    width: bar.offsetWidth / bar.parentNode.offsetWidth,
    colour: page.defaultView.getComputedStyle(bar).backgroundColor,
  })),
});
onload = () => facts.textContent = JSON.stringify([plain, marked].map(measure));
</script>"""

pytestmark = pytest.mark.skipif(BROWSER is None, reason="needs Chromium or Chrome on the PATH")


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("browser")
    (folder / "plain.html").write_text(render(troubled("USERTEXT")))
    (folder / "marked.html").write_text(render(troubled(MARKUP)))
    (folder / "measure.html").write_text(MEASURING_PAGE)
    offline = ["--disable-background-networking", "--disable-component-update", "--host-resolver-rules=MAP * ~NOTFOUND"]
    command = [BROWSER, "--headless", "--no-sandbox", "--disable-gpu", "--allow-file-access-from-files", *offline]
    command += [f"--user-data-dir={folder}/profile", "--dump-dom", (folder / "measure.html").as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    return json.loads(html.unescape(re.search(r'<pre id="facts">(.*?)</pre>', dom, re.DOTALL)[1]))


def test_every_section_shows(pages):
    lines = pages[0]["text"].splitlines()
    sections = ["Advice", "Timeline", "Stages", "Partition sizes", "Hottest keys", "Latest failures", "Counters"]
    assert set(sections) | {"Read locally", "40%", "USERTEXT\t12,345", "USERTEXT\t300,000\t33.3%"} <= set(lines)


def test_an_attempt_is_drawn_where_it_ran_in_the_colour_of_its_outcome(pages):
    bars = pages[0]["bars"]
    (failed,) = [bar for bar in bars if "failed" in bar["title"]]
    assert (failed["left"], failed["width"]) == pytest.approx((0.5 / 21, 2 / 21), abs=0.002)
    assert len(bars) == 15
    assert len({bar["colour"] for bar in bars}) == 5


def test_a_users_text_stays_text(pages):
    plain, marked = pages
    assert marked["elements"] == plain["elements"]
    assert marked["title"] == f"{MARKUP}: kubereduce report"
    in_the_result_as_json = 2
    assert marked["text"].count(MARKUP) == plain["text"].count("USERTEXT") - in_the_result_as_json


def test_the_page_loads_nothing_and_fits_a_phone(pages):
    for page in pages:
        assert not [element for element in page["elements"] if re.search("SCRIPT|LINK| src| href", element)]
        assert page["overflow"] == 0
