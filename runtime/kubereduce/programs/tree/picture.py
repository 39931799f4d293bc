"""A model as an SVG picture. It grows to the right, a leaf a line, so that labels never overlap however wide it is."""

from collections import defaultdict
from html import escape
from itertools import accumulate
from unicodedata import bidirectional, category, east_asian_width

from kubereduce.programs.tree.model import Model
from kubereduce.programs.tree.text import branches, leaf_texts, printable

LINE = 28
CHARACTER = 7.3  # The width of one, in 12-pixel monospace.
WIDE_CHARACTER = 13  # Chinese, Japanese, Korean and emoji are square.
PADDING = 8
STYLE = (
    "text{font:12px monospace;fill:#1f2328;white-space:pre}path{fill:none;stroke:#8c959f}"
    "rect{stroke:#8c959f}.answer{fill:#57606a}.title{font-weight:bold}"
)


def svg(model: Model) -> str:
    depths, answers, boxes, is_leaf = [0], [""], [leaf_texts(model)[0]], [True]
    children: dict[int, list[int]] = defaultdict(list)
    path = [0]
    for node, branch in enumerate(branches(model), 1):
        parent = path[branch.depth]
        path[branch.depth + 1 :] = [node]
        children[parent].append(node)
        boxes[parent], is_leaf[parent] = branch.attribute, False
        depths.append(branch.depth + 1)
        answers.append(f"{branch.relation} {branch.value}")
        boxes.append(branch.leaf or "")
        is_leaf.append(True)

    # Columns alternate: the answers that lead to a level, then its boxes.
    widths = [0.0] * (2 * max(depths) + 2)
    for depth, answer, box in zip(depths, answers, boxes, strict=True):
        widths[2 * depth] = max(widths[2 * depth], _width(answer))
        widths[2 * depth + 1] = max(widths[2 * depth + 1], _width(box) + PADDING)
    edges = [0.0, *accumulate(widths)]
    y = [float(LINE * (line + 1)) for line in accumulate(is_leaf)]
    for node in sorted(children, reverse=True):
        y[node] = (y[children[node][0]] + y[children[node][-1]]) / 2

    hues = {printable(name): (210 + 137 * index) % 360 for index, name in enumerate(model.schema.classes)}
    title = f"Predicts {printable(model.schema.label)}"
    shapes = [_text(2 * PADDING, LINE - 6, title, ' class="title"')]
    for node, (depth, box) in enumerate(zip(depths, boxes, strict=True)):
        x, fork = edges[2 * depth + 1], edges[2 * depth + 2]
        for child in children.get(node, ()):
            shapes.append(f'<path d="M{x:.0f} {y[node]:.0f}H{fork:.0f}V{y[child]:.0f}H{edges[2 * depth + 3]:.0f}"/>')
            shapes.append(_text(fork + PADDING, y[child] - 4, answers[child], ' class="answer"'))
        fill = f"hsl({hues[box.rpartition(' (')[0]]},70%,88%)" if is_leaf[node] else "#f6f8fa"
        size = f'width="{_width(box):.0f}" height="20"'
        shapes.append(f'<rect x="{x:.0f}" y="{y[node] - 10:.0f}" {size} rx="4" fill="{fill}"/>')
        shapes.append(_text(x + PADDING, y[node] + 4, box))
    size = f'width="{max(edges[-1], _width(title)) + PADDING:.0f}" height="{max(y) + LINE:.0f}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} style="background:#fff"><style>{STYLE}</style>'
    return "\n".join([head, *shapes, "</svg>\n"])


def _width(text: str) -> float:
    spacing = (each for each in text if category(each) not in ("Mn", "Me"))
    return sum(WIDE_CHARACTER if east_asian_width(each) in "WF" else CHARACTER for each in spacing) + 2 * PADDING


def _text(x: float, y: float, text: str, attributes: str = "") -> str:
    if not text.isascii():  # The viewer picks a font for these, so they are told how much room they have.
        attributes += f' textLength="{_width(text) - 2 * PADDING:.0f}" lengthAdjust="spacingAndGlyphs"'
        if any(bidirectional(each) in ("R", "AL", "AN") for each in text):
            text = text.replace(" (", "\N{LEFT-TO-RIGHT MARK} (")  # Or a leaf's weights would move before its class.
    return f'<text x="{x:.0f}" y="{y:.0f}"{attributes}>{escape(text)}</text>'
