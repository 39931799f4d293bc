"""Builds the page as a tree. No markup is ever made by joining strings, so a user's text can only be text."""

import re
from collections.abc import Iterable, Iterator, Sequence
from xml.etree.ElementTree import Element

Content = Element | str

_LETTERS = "[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc\U00010800-\U00010fff\U0001e800-\U0001efff]+"
_RIGHT_TO_LEFT = re.compile(f"({_LETTERS}(?:[ \u200c\u200d]+{_LETTERS})*)")
_DIRECTIONS = re.compile("[\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069]")


def tag(name: str, /, *content: Content, **attributes: str) -> Element:
    """An element. `class_` and `aria_label` spell `class` and `aria-label`."""
    element = Element(name, {key.rstrip("_").replace("_", "-"): _marked(value) for key, value in attributes.items()})
    for item in _isolated(content, is_plain=name == "title"):
        if isinstance(item, Element):
            element.append(item)
        elif len(element):
            element[-1].tail = (element[-1].tail or "") + item
        else:
            element.text = (element.text or "") + item
    return element


def _isolated(content: Iterable[Content], is_plain: bool) -> Iterator[Content]:
    """Each stretch of right-to-left words is set apart, or it would take the numbers and brackets beside it along."""
    for item in content:
        if isinstance(item, Element):
            yield item
        elif is_plain:
            yield _marked(item)
        else:
            for index, part in enumerate(_RIGHT_TO_LEFT.split(_spelled_out(item))):
                if index % 2:
                    (words := Element("bdi")).text = part
                yield words if index % 2 else part


def _marked(text: str) -> str:
    """The same effect where there can be no elements."""
    return text if text.isascii() else _RIGHT_TO_LEFT.sub("\\1\N{LEFT-TO-RIGHT MARK}", _spelled_out(text))


def _spelled_out(text: str) -> str:
    """Characters that set a direction would reach past any such bounds."""
    return _DIRECTIONS.sub(lambda found: ascii(found[0])[1:-1], text)


def section(title: str, *content: Content) -> Element:
    return tag("section", tag("h2", title), *content, id=title.lower().replace(" ", "-"))


def table(headings: Sequence[str], rows: Iterable[Sequence[Content]], text_columns: int = 1) -> Element:
    """Columns after the first `text_columns` hold numbers."""

    def row(cell: str, values: Sequence[Content]) -> Element:
        kinds = ["text"] * text_columns + ["number"] * (len(values) - text_columns)
        return tag("tr", *(tag(cell, value, class_=kind) for value, kind in zip(values, kinds, strict=True)))

    body = tag("tbody", *(row("td", values) for values in rows))
    return tag("div", tag("table", tag("thead", row("th", headings)), body), class_="scrolls")
