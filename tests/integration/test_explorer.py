"""The report's table of samples, in a real browser."""

import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import consweep
from results.report import report_page
from results.storage.store import Store

from browser import LAPTOP, listed, opened
from support import blobs, command, run_here

KMEANS = {"methods": {"kmeans": {}}}
MARKUP = "&amp; <img src=x onerror=alert(1)> </script>"
TOPICS = ["refund invoice payment", "password login account", "parcel delivery courier"]


@pytest.fixture(scope="module")
def tickets(tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("tickets"), np.random.default_rng(0)
    texts = [f"{' '.join(random.choice(TOPICS[n % 3].split(), 6))} secret{n}z" for n in range(150)]
    frame = pd.DataFrame({"id": [f"=case-{n}" for n in range(150)], "text": texts})
    frame.loc[7, "text"] += f" {MARKUP}"
    frame.assign(mail=[f"private{n}@x.org" for n in range(150)]).to_csv(
        folder / "t.csv", index=False
    )
    overrides = {"data.text": ["text"], "data.ignore": ["mail"]}
    return run_here(
        KMEANS, data=folder / "t.csv", clusters=3, trials=2, overrides=overrides, out=folder / "out"
    )


def report_of(result):
    return Path(result.out, "report.html")


def test_the_first_screen_has_the_titles_and_the_trust(tickets):
    assert {frozenset(title.split(", ")) for title in tickets.clusters["title"]} == {
        frozenset(topic.split()) for topic in TOPICS
    }
    with opened(report_of(tickets)) as page:
        glance = page.locator(".at-a-glance")
        assert all(title in glance.inner_text() for title in [*tickets.clusters["title"], "Trust"])
        assert glance.bounding_box()["y"] + glance.bounding_box()["height"] < LAPTOP["height"] / 2
        assert "case-" in page.locator("article figcaption").first.inner_text()
    assert tickets.clusters["title"][0] in tickets._repr_html_()


def test_samples_are_searched_filtered_and_sorted_and_their_text_stays_text(tickets):
    rows = tickets.predictions.set_index("id")
    with opened(report_of(tickets)) as page:
        search = page.locator(".search")
        assert listed(page, "id") == consweep.ask(tickets)["id"].tolist()
        search.fill("=CASE-1")
        assert listed(page, "id")[0] == "=case-1"
        search.fill("onerror password")
        assert [MARKUP in text for text in listed(page, "sample")] == [True]
        search.fill("")
        page.select_option(".filter", "2")
        assert set(rows["cluster"][listed(page, "id")]) == {2}
        for column, end in (("confidence", min), ("novelty", max)):
            page.locator(".explorer th", has_text=column).click()
            expected = end(rows.query("cluster == 2")[column])
            assert float(listed(page, column)[0]) == pytest.approx(expected, abs=0.06)
        assert page.locator("img").count() == 0
    assert "private7" not in report_of(tickets).read_text(encoding="utf-8")


def test_a_click_on_a_cluster_a_node_or_the_map_fills_the_table(tickets):
    def count():
        return int(page.locator(".dt-info").inner_text().split()[-1])

    with opened(report_of(tickets)) as page:
        page.locator("article .pick").nth(1).click()
        assert ({name[0] for name in listed(page, "cluster")}, count()) == ({"1"}, 50)
        page.locator(".nodes summary:has(.cluster)").first.click(position={"x": 3, "y": 8})
        node = page.locator(".nodes .cluster").first.locator("xpath=../../ul/li[1]")
        node.locator(".pick").first.click()
        assert count() == int(node.locator(".caption").first.inner_text()) < 50
        plot = page.locator(".block", has=page.locator("h3", has_text="Map")).locator(".plot")
        plot.scroll_into_view_if_needed()
        page.mouse.move(
            *(corner := [plot.locator(".point").first.bounding_box()[k] + 3 for k in "xy"])
        )
        note = plot.locator(".hovertext").text_content()
        page.mouse.click(*corner)
        page.wait_for_function("() => document.querySelector('.dt-info').innerText.endsWith(' 50')")
        assert note.startswith(f"{listed(page, 'id')[0]}:")


def test_labels_survive_a_reload_and_the_shown_command_applies_them(tickets):
    result = consweep.Result(shutil.copytree(tickets, "out"))
    names = ['=sum, "all"', "Zugang ✓"]
    with opened(result.write_report()) as page:
        given = dict(zip(listed(page, "id"), names, strict=False))
        for field, name in zip(page.locator(".label").all(), names, strict=False):
            field.fill(name)
        page.reload()
        assert page.locator(".label").nth(1).input_value() == names[1]
        with page.expect_download() as download:
            page.locator(".download").click()
        download.value.save_as(download.value.suggested_filename)
        shown = page.locator(".explorer code").inner_text()
    assert command(*shlex.split(shown)[1:], "--address", "none").status == 0
    assert result.predictions.set_index("id")["hint"].dropna().to_dict() == given


def test_without_samples_no_id_and_no_text_is_in_the_file(tickets):
    assert command("report", tickets.out, "--no-samples", "--out", "shared.html").status == 0
    whole, shared = (
        Path(f).read_text(encoding="utf-8") for f in (report_of(tickets), "shared.html")
    )
    for content in ("secret7z", "=case-", "onerror=alert"):
        assert (content in whole, content in shared) == (True, False)
    assert not any(f"secret{n}z" in shared for n in range(150))
    with opened("shared.html") as page:
        assert tickets.clusters["title"][0] in page.locator(".largest").inner_text()
        page.locator(".largest .pick").first.click()


def test_what_does_not_fit_is_said_and_hinted_rows_are_kept(monkeypatch):
    monkeypatch.setattr("results.report.explorer.MAX_ROWS", 150)
    hints = {str(row): "ab"[row % 3] for row in (0, 1, 399, 397)}
    result = run_here(KMEANS, data=blobs(400)[0], clusters=3, trials=1, hints=hints)
    Path("few.html").write_text(report_page(Store(result)), encoding="utf-8")
    with opened("few.html") as page:
        assert "Of 400 samples, 150 are here" in page.locator(".explorer").inner_text()
        page.locator(".search").fill("399")
        assert page.locator(".label").first.input_value() == "a"
