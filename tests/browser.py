"""Opens a report in headless Chromium, and notes all that goes wrong."""

import contextlib
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
LAPTOP, PHONE = {"width": 1280, "height": 800}, {"width": 375, "height": 740}
_QUIET = ["--host-resolver-rules=MAP * ~NOTFOUND", "--no-proxy-server", "--disable-quic"]
_MARKS = ".point, .js-line, .hm image"


@contextlib.contextmanager
def opened(file, viewport=LAPTOP):
    """Fails if the page logs an error, opens a dialog or asks for anything but itself."""
    if not CHROMIUM:
        pytest.skip("needs chromium on the PATH")
    address, troubles = Path(file).resolve().as_uri(), []

    def note_request(request):
        if request.url.partition("#")[0] != address and not request.url.startswith(
            ("data:", "blob:")
        ):
            troubles.append(request.url)

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=_QUIET)
        page = browser.new_page(viewport=viewport)
        page.on("console", lambda said: said.type == "error" and troubles.append(said.text))
        page.on("pageerror", lambda error: troubles.append(error))
        page.on("dialog", lambda dialog: (troubles.append(dialog.message), dialog.dismiss()))
        page.on("request", note_request)
        page.goto(address)
        yield page
        browser.close()
    assert troubles == []


def draw_every_chart(page):
    """Go through all menus as a reader would. Return the titles of the blocks that have charts."""
    for number, condition in enumerate(page.locator(".condition").all()):
        if number:
            page.select_option("#condition", index=number)
        assert condition.is_visible()
        for menu in page.locator(".chart-choice:visible").all():
            for choice in reversed(range(menu.locator("option").count())):
                menu.select_option(index=choice)
    page.wait_for_function(
        f"() => [...document.querySelectorAll('.plot')].every(p => p.querySelector('{_MARKS}'))"
    )
    return set(page.locator(".block:has(.plot) > h3").all_text_contents())


def fits_the_screen(page):
    return page.evaluate("() => document.documentElement.scrollWidth <= window.innerWidth")


def listed(page, column):
    """The cells of the table of samples under a heading."""
    table = page.locator(".explorer:visible")
    table.locator("tbody tr").first.wait_for()
    place = table.locator("th").all_inner_texts().index(column) + 1
    return table.locator(f"tbody td:nth-child({place})").all_text_contents()


def prints_whole(page):
    """On a sheet's width, with no chance for the charts to be drawn again."""
    page.emulate_media(media="print")
    return page.evaluate(
        """() => {
            document.body.style.width = "700px";
            const shown = (k) => [...document.querySelectorAll(k)].filter(e => e.offsetWidth);
            const boxes = shown(".scrolls");
            const marks = shown(".plot").flatMap(plot => [...plot.querySelectorAll(".point")]);
            const fits = b => b.scrollWidth <= b.clientWidth && b.scrollHeight <= b.clientHeight;
            return boxes.every(fits)
                && marks.every(mark => mark.getBoundingClientRect().left < 700);
        }"""
    )
