"""Opens the monitor page in headless Chromium, pauses it, and prints what it shows as JSON.

Its arguments are the page's URL and a file for a screenshot.
"""

import json
import shutil
import sys

from playwright.sync_api import sync_playwright

# Playwright's own flags turn off most of Chromium's traffic, and the resolver rule the rest.
FLAGS = ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
PATIENCE_MS = 120_000


def main() -> None:
    url, screenshot = sys.argv[1:]
    requested: list[str] = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)
        page = browser.new_page(viewport={"width": 1360, "height": 940})
        page.set_default_timeout(PATIENCE_MS)
        page.on("request", lambda request: requested.append(request.url))
        page.goto(url)
        page.get_by_role("link", name="pause").click()
        page.wait_for_url("**/?paused")
        page.screenshot(path=screenshot)
        widths = page.eval_on_selector_all("figure svg", "charts => charts.map(chart => chart.getBBox().width)")
        shown = {
            "title": page.title(),
            "state": page.inner_text(".state"),
            "rejects": page.inner_text("#rejects"),
            "charts": sum(width > 100 for width in widths),
            "injected": page.locator("img, b, script").count(),
            "foreign": [address for address in requested if not address.startswith(url)],
        }
        browser.close()
    print(json.dumps(shown))


if __name__ == "__main__":
    main()
