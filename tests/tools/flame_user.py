"""flame_user.py BROWSER: uses the graphs of flamegraph.bats as a person would.

NAME.svg and NAME.folded are in the current directory. Expected figures come from the latter.
"""
import os
import re
import sys

import browser
from browser import wait_for


def open_graph(name, view=""):
    page.open(f"file://{os.getcwd()}/{name}.svg{view}")
    global stacks
    lines = map(str.split, open(f"{name}.folded"))
    stacks = [(fields[0].split(";"), int(fields[-1])) for fields in lines]


def share(event, test, names=lambda stack: stack[1:]):
    mine = [(stack, weight) for stack, weight in stacks if stack[0] == event]
    part = sum(weight for stack, weight in mine if any(map(test, names(stack))))
    return f"{100 * part / sum(weight for _, weight in mine):.2f}%"


def leaf(stack):
    return stack[-1:]


def text(id):
    return page.evaluate(f"byId('{id}').textContent")


def expect(expression, value):
    try:
        wait_for(lambda: page.evaluate(expression) == value, seconds=20)
    except AssertionError:
        sys.exit(f"{expression} is {page.evaluate(expression)!r}, and not {value!r}")


def expect_text(id, value):
    expect(f"byId('{id}').textContent", value)


def bounds(selector):
    return page.evaluate(f"document.querySelector('{selector}').getBoundingClientRect().toJSON()")


def click(selector):
    box = bounds(selector)
    page.point(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2, clicks=True)


def boxes():
    return page.evaluate("chart.boxes.filter((box) => box.width > 2).map((box) => "
                         "({ ...box, depth: chart.tree.depth[box.node], "
                         "name: frames[chart.tree.frame[box.node]].name }))")


def box_of(name):
    return max((box for box in boxes() if box["name"] == name), key=lambda box: box["width"])


def point_at(name, clicks=False):
    box, chart = box_of(name), bounds("#chart")
    page.point(chart["x"] + box["x"] + box["width"] / 2, chart["y"] + box["y"] + 9, clicks)


def colour_of(name):
    box = box_of(name)
    return page.evaluate("[...chart.canvas.getContext('2d').getImageData("
                         f"{int(box['x'] + box['width']) - 3}, {box['y'] + 1}, 1, 1).data]")[:3]


def functions():
    return page.evaluate("[...byId('functions').rows].map((row) => "
                         "[...row.cells].map((cell) => cell.textContent))")


def test_search():
    def matches(test):
        return "Matches " + ", ".join(f"{share(event, test)} of {event}"
                                      for event in ("cpu-clock", "cycles"))

    open_graph("large")
    for words in "[unknown]", "recurse", "f1", "all", "a.c":
        page.press("/", *words, "Enter")
        expect_text("matched", matches(lambda name: words in name))
    page.press("/", *"^F.5$")
    expect_text("matched", "No match")
    click("#regex")
    click("#anycase")
    expect_text("matched", matches(lambda name: re.search("^f.5$", name)))
    page.press("/", "(")
    assert "Matches" not in text("matched") and text("matched") != "No match"
    page.press("Escape")
    expect_text("matched", "")


def test_functions():
    open_graph("large", "#event=cpu-clock")
    assert functions()[0][2] == "scattered"
    for own, total, name in functions()[:20]:
        assert own == share("cpu-clock", name.__eq__, leaf), name
        assert total == share("cpu-clock", name.__eq__), name
    click("#by-total")
    totals = [float(row[1][:-1]) for row in functions()]
    assert totals == sorted(totals, reverse=True)
    assert share("cpu-clock", "recurse".__eq__) in [r[1] for r in functions() if r[2] == "recurse"]
    click("#by-self")
    click("#functions button")
    click("#callers")
    assert text("scope").endswith("callers of scattered")
    assert text("scope").startswith(share("cpu-clock", "scattered".__eq__))
    point_at("recurse")
    calls = share("cpu-clock", ["recurse", "scattered"].__eq__, lambda stack: [stack[-2:]])
    assert f"total {calls}" in text("figures")

    page.evaluate("byId('event').focus()")  # a click would open a menu that WebDriver cannot reach
    page.press("Down")
    expect("view.event.name", "cycles")
    page.press("Escape")
    assert functions()[0][0] == share("cycles", functions()[0][2].__eq__, leaf)


def test_callees():
    def first_call(stack):
        return [stack[stack.index("recurse") + 1:][:1]] if "recurse" in stack else []

    open_graph("large", "#function=recurse")
    click("#callees")
    assert text("scope").startswith(share("cpu-clock", "recurse".__eq__))
    point_at("scattered")
    assert f"total {share('cpu-clock', ['scattered'].__eq__, first_call)}" in text("figures")


def test_recursion():
    """A graph of callers or callees has every call, whichever way the stacks are drawn."""
    def rows():
        return sorted((box["depth"], box["label"]) for box in boxes() if len(box["name"]) < 9)

    for name in "recursive", "recursive-reversed":
        open_graph(name, "#function=walk")
        click("#callers")
        assert rows() == [(0, "walk"), (1, "b"), (1, "visit"), (2, "main"), (2, "walk"),
                          (3, "a"), (3, "app"), (4, "main"), (5, "app")], rows()
        point_at("visit")
        expect_text("figures", "user · total 25.00% (1.00ms) · 25.00% of this view")
        click("#callees")
        assert rows() == [(0, "walk"), (1, "visit"), (2, "walk")], rows()
        point_at(next(box["name"] for box in boxes() if "long" in box["name"]))
        assert "self 75.00%" in text("figures")


def test_shortened_names():
    open_graph("recursive")
    assert [row[2].partition(" · ")[2] for row in functions()[:3]] == ["long", "char", ""]
    page.press("/", *"_Rb_tree::_M_insert")
    expect_text("matched", "Matches 100.00% of cpu-clock")


def test_narrow_frames():
    open_graph("large", "#search=tiny")
    page.press("n", "Enter")
    expect_text("name", "tiny")
    callees = [box for box in boxes() if box["name"].startswith("callee")]
    assert [box["label"] for box in callees] == [f"callee{i:02}" for i in range(12)]
    assert len(boxes()) == 4 + 12


def test_address():
    open_graph("small")
    whole = boxes()
    point_at("parse", clicks=True)
    page.press("/", *"lex")
    zoomed = boxes()
    assert box_of("parse")["width"] == box_of("all")["width"] and len(zoomed) < len(whole)
    matched = "Matches 30.00% of cpu-clock, 75.00% of this view"
    expect_text("matched", matched)
    page.reload()
    expect_text("matched", matched)
    assert boxes() == zoomed
    page.back()
    expect_text("matched", "")
    assert boxes() == zoomed
    click("#reset")
    assert boxes() == whole
    page.back()
    expect("chart.boxes.length", len(zoomed))


def test_names():
    open_graph("small")
    point_at("lex")
    expect_text("figures", "user · total 30.00% (3.00ms) · self 30.00% (3.00ms)")
    long = next(box for box in boxes() if box["name"].startswith("std::"))
    assert long["label"] == "_Rb_tree::_M_insert", long
    point_at(long["name"], clicks=True)
    click("#copy")
    expect_text("copy", "Copied")
    page.press("/")
    page.press("v", holding="Control")
    expect("byId('search').value", long["name"])
    page.press("Escape")

    markup = next(stack[-1] for stack, _ in stacks if "script" in stack[-1])
    point_at(markup, clicks=True)
    expect_text("name", markup)
    expect("document.querySelectorAll('script').length", 1)
    expect("document.title", "<b>&]]>")


def test_keyboard():
    open_graph("small")
    page.press("Up", "Up", "Up", "Up")
    expect_text("name", "parse")
    page.press("Left")
    expect_text("name", "emit")
    page.press("Right", "Enter")
    assert "zoomed to parse" in text("scope")
    page.press("Down", "Enter")
    assert "zoomed to main" in text("scope")
    page.press("Escape")
    for _ in range(5):
        if not page.evaluate("byId('functions').contains(document.activeElement)"):
            page.press("Tab")
    page.press("Down", "Enter")
    expect("view.chosen?.name", functions()[1][2])


def test_baseline():
    open_graph("change")
    assert functions()[:2] == [["+2.00ms", "+2.00ms", "lex"], ["−1.50ms", "−1.50ms", "gone"]]
    (red, _, blue), grey = colour_of("lex"), colour_of("check")
    assert red > blue + 80 and max(grey) - min(grey) < 12
    point_at("lex")
    assert "total 3.00ms, was 1.00ms (+2.00ms, +200.00%)" in text("figures")
    click("#old")
    red, _, blue = colour_of("gone")
    assert blue > red + 80
    page.press("/", *"parse")
    expect_text("matched",
                "Matches 21.05% of cpu-clock, total 4.00ms, was 2.00ms (+2.00ms, +100.00%)")


def test_reversed():
    open_graph("reversed")
    assert ["0.00%", "40.00%", "parse"] in functions()
    assert ["30.00%", "30.00%", "lex"] in functions()


def test_small_window():
    open_graph("large")
    page.resize(500, 450)
    expect("chart.canvas.width < 500 && chart.canvas.height === chart.height", True)
    root, chart = box_of("all"), bounds("#chart")
    assert abs(root["width"] - chart["width"]) < 1 and 0 < root["y"] <= chart["height"] - 17
    parts = [bounds(id) for id in "#heading #legend #finder #reset #chart #details".split()]
    for a in parts:
        assert a["right"] <= 500
        assert all(a is b or a["right"] <= b["left"] or b["right"] <= a["left"]
                   or a["bottom"] <= b["top"] + 1 or b["bottom"] <= a["top"] + 1 for b in parts)


with browser.started(sys.argv[1]) as page:
    page.resize(1300, 800)
    for test in [value for name, value in globals().items() if name.startswith("test_")]:
        page.open("about:blank")
        test()
