"""The page as Chromium lays it out."""

import re

import pytest

from kubereduce.base.progress import AttemptRecord, Failure, Spot
from kubereduce.report import render
from tests.support.browser import measure, needs_browser
from tests.support.histories import history, stage, troubled

MARKUP = """</title></style></pre>"'><b id=x onclick=1>&amp;</b><script>document.title=1</script><img src=x><!--"""
MIXED = "('שלום עולם', 12) 34, 'مرحبا': 56 \u202e78 \u2069\u2067 90"
MEASURING = """page => ({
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
  marks: [...page.querySelectorAll("#stages mark, .badge")].map(mark => [
    mark.innerText, mark.closest("tr").cells[0].innerText, page.defaultView.getComputedStyle(mark).backgroundColor,
  ]),
  periods: [...page.querySelectorAll(".track b")].map(bar =>
    [bar.offsetLeft, bar.offsetWidth].map(pixels => pixels / bar.parentNode.offsetWidth)),
  reordered: [...page.querySelectorAll("h1, h3, p, li, td, pre")].filter(block => {
    const walker = page.createTreeWalker(block, NodeFilter.SHOW_TEXT), range = page.createRange();
    let last = null;
    while (walker.nextNode()) for (const {index} of walker.currentNode.data.matchAll(/[!-~]/g)) {
      range.setStart(walker.currentNode, index);
      range.setEnd(walker.currentNode, index + 1);
      const box = range.getBoundingClientRect();
      if (last && Math.abs(box.top - last.top) < 5 && box.left < last.left) return true;
      last = box;
    }
  }).map(block => block.innerText),
})"""

pytestmark = needs_browser


def failed_late():
    """Four seconds of start-up, a quick round, a slow one, and one that fails."""
    slow = stage(durations=[5] * 4, started=6, round=2, steps=["clean (job.py:3)", "score (job.py:8)"])
    slow.spots = [Spot("clean (job.py:3)", "job.py:4", 2), Spot("score (job.py:8)", "job.py:11", 15)]
    attempts = [AttemptRecord(0, "map-0", 16, 17, "won"), AttemptRecord(1, "map-1", 16, 20, "failed")]
    stages = stage(started=4, steps=["parse (job.py:1)"]), slow, stage(started=16, ended=20, round=3, attempts=attempts)
    stages[0].started, stages[2].done = 0, 1
    error = Failure("Exception", "ValueError", command="kubereduce run job.py -i 'שם' --split=a:0-9 --debug")
    return history(*stages, phase="Failed", error=error)


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("browser")
    widths = {"plain.html": 1200, "marked.html": 360, "mixed.html": 1200, "failed.html": 1200}
    for name, job in zip(widths, [troubled("USERTEXT"), troubled(MARKUP), troubled(MIXED), failed_late()], strict=True):
        (folder / name).write_text(render(job))
    return measure(folder, MEASURING, widths)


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
    plain, marked, *_ = pages
    assert marked["elements"] == plain["elements"]
    assert marked["title"] == f"{MARKUP}: kubereduce report"
    in_the_result_as_json = 2
    assert marked["text"].count(MARKUP) == plain["text"].count("USERTEXT") - in_the_result_as_json


def test_right_to_left_text_reorders_nothing_around_it(pages):
    assert "'שלום עולם', 12" in pages[2]["text"]
    assert pages[2]["reordered"] == pages[3]["reordered"] == []


def test_the_slowest_step_and_the_interrupted_stage_are_marked(pages):
    marks = pages[3]["marks"]
    assert [mark[:2] for mark in marks] == [["score (job.py:8)", "2"], ["slowest", "2"], ["interrupted", "3"]]
    assert "rgba(0, 0, 0, 0)" not in [colour for *_, colour in marks]
    assert "score (job.py:8), with 75% of its tasks' time, most of all at job.py:11" in pages[3]["text"]


def test_start_up_is_apart_from_the_first_round(pages):
    start_up, slowest = pages[3]["periods"]
    assert [*start_up, *slowest] == pytest.approx([0, 0.2, 0.3, 0.5], abs=0.002)
    assert re.search(r"Start-up listing[^\d]*4\.0 s\s*1\s*map\s*parse \(job.py:1\)\s*4\s*2\.0 s", pages[3]["text"])


def test_a_debug_command_can_be_copied_as_it_is(pages):
    assert failed_late().progress.error.command in pages[3]["text"].splitlines()


def test_the_page_loads_nothing_and_fits_a_phone(pages):
    for page in pages:
        assert not [element for element in page["elements"] if re.search("SCRIPT|LINK| src| href", element)]
        assert page["overflow"] == 0
