"""Keeps the monitor page open in headless Chromium, on a desktop and a phone, in both themes.

Its argument is the page's URL. Each line of its input is a JSON request, which it answers with a line:

- {"selector": S, "text": T} waits until S shows T in every view, and gives what each then shows.
  With "picture", a path that holds {view}, it takes screenshots too.
- {"select": S} selects the text of S and scrolls, waits for a refresh, and gives what that disturbed.

No page is ever loaded again, so all that changes is the page's own doing.
"""

import json
import shutil
import sys
from typing import Literal, TypedDict

from playwright.sync_api import Browser, Page, expect, sync_playwright

# Playwright's own flags turn off most of Chromium's traffic, and the resolver rule the rest.
FLAGS = ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
PATIENCE_MS = 120_000
SCREENS = {"desktop": (1360, 940), "phone": (390, 844)}
Theme = Literal["light", "dark"]
THEMES: list[Theme] = ["light", "dark"]

MEASURE = """() => {
  const all = (selector) => [...document.querySelectorAll(selector)];
  const luminance = (color) => {
    const [r, g, b] = color.match(/[\\d.]+/g).map((part) => ((part / 255 + 0.055) / 1.055) ** 2.4);
    return 0.2126 * r + 0.7152 * g + 0.0722 * b;
  };
  const ground = (element) => {
    const color = getComputedStyle(element).backgroundColor;
    return color === "rgba(0, 0, 0, 0)" ? ground(element.parentElement) : luminance(color);
  };
  const contrast = (element) => {
    const style = getComputedStyle(element);
    const pair = [luminance(element instanceof SVGElement ? style.fill : style.color), ground(element)];
    return (Math.max(...pair) + 0.05) / (Math.min(...pair) + 0.05);
  };
  const hasText = (element) => [...element.childNodes].some((node) => node.nodeValue?.trim());
  const steps = all(".step").map((step) => step.getBoundingClientRect());
  const overlap = (a, b) => a !== b && a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
  return {
    title: document.title,
    html: document.documentElement.outerHTML,
    text: document.body.innerText,
    overflow: document.documentElement.scrollWidth - document.documentElement.clientWidth,
    isDark: ground(document.body) < 0.2,
    leastContrast: Math.min(...all("body *").filter(hasText).map(contrast)),
    narrowestCause: Math.min(innerWidth, ...all(".cause, #rejects li p").map((cause) => cause.clientWidth)),
    narrowestStep: Math.min(innerWidth, ...steps.map((step) => step.width)),
    steps: steps.length,
    overlaps: steps.filter((a) => steps.some((b) => overlap(a, b))).length,
    charts: all("figure svg").filter((chart) => chart.getBBox().width > 100).length,
    injected: all("body img, body b, body script").length,
  };
}"""

SELECT = """(selector) => {
  getSelection().selectAllChildren(document.querySelector(selector));
  document.querySelector("details").open = true;
  document.querySelector("#graph .scrolls").scrollLeft = 60;
  document.querySelector("#charts").scrollIntoView();
}"""

PLACE = """() => ({
  selection: getSelection().toString(),
  details: document.querySelector("details").open,
  graph: document.querySelector("#graph .scrolls").scrollLeft,
  view: Math.round(document.querySelector("#charts").getBoundingClientRect().top / 10),
})"""


class Request(TypedDict, total=False):
    selector: str
    text: str
    picture: str
    select: str


class View:
    """One open page, and what has gone wrong in it."""

    def __init__(self, browser: Browser, url: str, screen: str, theme: Theme) -> None:
        width, height = SCREENS[screen]
        self.name = f"{screen}-{theme}"
        self.faults: list[str] = []
        self.page: Page = browser.new_page(viewport={"width": width, "height": height}, color_scheme=theme)
        self.page.set_default_timeout(PATIENCE_MS)
        self.page.on("pageerror", lambda error: self.faults.append(error.message))
        self.page.on("request", lambda request: self.note_request(request.url, url))
        self.page.goto(url)

    def note_request(self, address: str, own: str) -> None:
        if not address.startswith(own):
            self.faults.append(f"requested {address}")

    def look(self, request: Request) -> dict[str, object]:
        expect(self.page.locator(request["selector"])).to_contain_text(
            request["text"], use_inner_text=True, timeout=PATIENCE_MS
        )
        shown: dict[str, object] = self.page.evaluate(MEASURE)
        if picture := request.get("picture"):
            self.page.screenshot(path=picture.format(view=self.name), full_page=True)
        return shown | {"view": self.name, "faults": self.faults}

    def disturbed_by_refresh(self, selector: str) -> list[str]:
        self.page.evaluate(SELECT, selector)
        before: dict[str, object] = self.page.evaluate(PLACE)
        clock = self.page.locator("nav time")
        expect(clock).not_to_have_text(clock.inner_text(), timeout=PATIENCE_MS)
        after: dict[str, object] = self.page.evaluate(PLACE)
        self.page.evaluate("getSelection().empty()")
        return [f"{what}: {was} became {after[what]}" for what, was in before.items() if after[what] != was]


def main() -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)
        views = [View(browser, sys.argv[1], screen, theme) for screen in SCREENS for theme in THEMES]
        for line in sys.stdin:
            request: Request = json.loads(line)
            if "select" in request:
                print(json.dumps(views[-1].disturbed_by_refresh(request["select"])), flush=True)
            else:
                print(json.dumps([view.look(request) for view in views]), flush=True)
        browser.close()


if __name__ == "__main__":
    main()
