"""Builds the page as a tree. No markup is ever made by joining strings, so a user's text can only be text."""

from collections.abc import Iterable, Sequence
from xml.etree.ElementTree import Element

Content = Element | str


def tag(name: str, /, *content: Content, **attributes: str) -> Element:
    """An element. `class_` and `aria_label` spell `class` and `aria-label`."""
    element = Element(name, {key.rstrip("_").replace("_", "-"): value for key, value in attributes.items()})
    for item in content:
        if isinstance(item, Element):
            element.append(item)
        elif len(element):
            element[-1].tail = (element[-1].tail or "") + item
        else:
            element.text = (element.text or "") + item
    return element


def section(title: str, *content: Content) -> Element:
    return tag("section", tag("h2", title), *content, id=title.lower().replace(" ", "-"))


def table(headings: Sequence[str], rows: Iterable[Sequence[Content]], text_columns: int = 1) -> Element:
    """Columns after the first `text_columns` hold numbers."""

    def row(cell: str, values: Sequence[Content]) -> Element:
        kinds = ["text"] * text_columns + ["number"] * (len(values) - text_columns)
        return tag("tr", *(tag(cell, value, class_=kind) for value, kind in zip(values, kinds, strict=True)))

    body = tag("tbody", *(row("td", values) for values in rows))
    return tag("div", tag("table", tag("thead", row("th", headings)), body), class_="scrolls")
