"""The report of real sweeps, in a real browser."""

import base64
import io
import json
import re
import shutil
import subprocess
import time
from pathlib import Path

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import pytest
from PIL import Image
from sklearn.datasets import load_digits

import consweep
from results.report import report_page
from results.storage.store import Store
from search_spaces.documents import to_yaml

from browser import LAPTOP, PHONE, draw_every_chart, fits_the_screen, listed, opened, prints_whole
from support import COMMAND, WEAK, blobs, command, run_here, tiny_sweep
from trials import tiny_settings

MARKUP = "<img src=x onerror=alert(1)>"
LABELS = ["</script><b>ash", '<a href="x">%{y}</a>', "2020-01-01"]
SEARCH = {"Best so far against compute", "Learning curves"}
CLUSTERS = {"Sizes", "Map", "The ensemble against the best single trial"}
WITH_LABELS = {"Confusion matrix", "Recall by class size", "The label-free objective against ACC"}
SETTINGS = {"Which settings mattered", "Two settings together", "Each setting against modularity"}

FAILING_METHOD = f"""
from consweep.plugin import Method

class Failing(Method):
    def __init__(self, settings, problem):
        super().__init__(settings, problem)
        raise ValueError(f"{MARKUP} at a rate of {{settings.learning_rate:f}}")

    def forward(self, batch, moment):
        raise NotImplementedError
"""


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    folder, digits = tmp_path_factory.mktemp("images"), load_digits(n_class=4)
    (folder / "digits").mkdir()
    for number, pixels in enumerate(digits.images[:200]):
        Image.fromarray((pixels * 15).astype("u1")).save(
            folder / f'digits/{number:03}"{MARKUP}.png'
        )
    sweep = tiny_sweep(folder / "digits", pruning=False)
    return run_here(sweep, clusters=4, out=folder / "out")


def survey():
    x, groups = blobs(300)
    x += np.random.default_rng(1).normal(size=x.shape)
    frame = pd.DataFrame(10 * x + 100, columns=[MARKUP, "height", "weight", "d", "e", "f"])
    frame = frame.assign(id=[f"<i>{n}" for n in range(300)], kind=np.array(LABELS)[groups])
    frame["site"] = np.where(groups == 2, "north", "south")
    return frame


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    # All of these rates are too low.
    search = {"learning_rate": {"log": [1e-5, 2e-3]}, "num_transforms": {"int": [2, 9]}}
    sweep = tiny_sweep(search=search, settings=WEAK, pruning={"grace": 0.5, "keep": 0.7})
    out = tmp_path_factory.mktemp("table") / "it's out"
    return run_here(sweep, data=survey(), labels="kind", trials=12, out=out)


@pytest.fixture(scope="module")
def classifier(tmp_path_factory):
    (x, groups), out = blobs(), tmp_path_factory.mktemp("classifier") / "out"
    search = {"learning_rate": {"log": [0.01, 0.1]}}
    sweep = {"methods": {"score": {"settings": tiny_settings("score", epochs=6), "search": search}}}
    sweep["methods"]["score"]["settings"].pop("learning_rate", None)
    labels = np.array(LABELS)[groups]
    return run_here(sweep, data=x, labels=labels, trials=2, out=out)


def report_of(result):
    return Path(result.out, "report.html")


def first_screen(page):
    return page.locator(".verdict").first.inner_text()


def test_an_image_sweep_shows_each_clusters_own_images(images):
    with opened(report_of(images)) as page:
        assert draw_every_chart(page) >= SEARCH | CLUSTERS | {
            "Agreement between members",
            "concurl",
        }
        assert "Chosen without labels" in first_screen(page)
        assert page.locator("h2", has_text="Labels").count() == 0
        assert page.locator("h4", has_text="transform_nmi_mean").count() == 1
        assert page.evaluate("() => [...document.images].every(image => image.naturalWidth === 8)")
        shown = [
            (number, image.get_attribute("alt"), image.get_attribute("src"))
            for number, card in enumerate(page.locator("article").all())
            for image in card.locator("img").all()
        ]
    clusters = images.predictions.set_index("id")["cluster"]
    examples = images.samples.merge(images.predictions, on="row")
    assert len(shown) == 4 * 8 + len(examples.query("example == 'doubtful' and confidence < 0.95"))
    for number, name, source in shown:
        assert clusters[name] == number
        thumbnail = Image.open(io.BytesIO(base64.b64decode(source.partition(",")[2])))
        original = Image.open(Path(images.out).with_name("digits") / name)
        np.testing.assert_array_equal(thumbnail.convert("L"), original)


def test_doubtful_examples_are_the_least_confident_of_their_cluster(images):
    known = images.predictions.merge(images.samples, how="left", on="row")
    for _, members in known.groupby("cluster"):
        doubtful = members.query("example == 'doubtful'")["confidence"]
        assert sorted(doubtful) == pytest.approx(sorted(members["confidence"])[:8], abs=0.01)
        assert members.query("example == 'typical'")["confidence"].min() >= doubtful.max()


def test_a_table_sweep_has_every_section_and_its_text_stays_text(table):
    with opened(report_of(table)) as page:
        assert draw_every_chart(page) >= SEARCH | CLUSTERS | WITH_LABELS | SETTINGS
        assert page.locator("img, main i, main b, svg a").count() == 0
        assert MARKUP in page.locator(".features td").all_text_contents()
        confusion = page.locator(".block", has_text="Confusion matrix")
        assert sorted(confusion.locator(".ytick text").all_text_contents()) == sorted(LABELS)
        assert "pruned" in page.locator(".block", has_text="Learning curves").inner_text()
        bounds = page.locator(".warnings").bounding_box()
        assert bounds["y"] + bounds["height"] < LAPTOP["height"]
        said = first_screen(page)
    assert "300 samples fall into 3 clusters" in said
    assert "only score the result" in said
    assert "k-means has a better modularity" in said
    assert re.search(r"best learning_rate, \S+ is at the upper edge", said)


def test_the_setting_that_decides_is_found_to_matter_most(table):
    (chart,) = [f for f in figures_in(table) if "share within" in str(f["layout"]["xaxis"])]
    assert chart["layout"]["yaxis"]["ticktext"][0] == "learning_rate"
    assert chart["data"][0]["x"][0] > 0.7


def test_features_are_told_in_the_datas_own_units(table):
    given = pd.get_dummies(survey(), columns=["site"], prefix_sep="=")
    assert len(table.features) == 3 * 8
    for row in table.features.itertuples():
        values, inside = given[row.feature], table.predictions["cluster"] == row.cluster
        here, elsewhere = values[inside].mean(), values[~inside].mean()
        expected = (here, elsewhere, (here - elsewhere) / values.std(ddof=0))
        assert (row.mean, row.mean_elsewhere, row.difference) == pytest.approx(expected, abs=1e-3)


def test_the_leaderboard_sorts_by_number(table):
    with opened(report_of(table)) as page:
        board = page.locator(".block", has_text="Leaderboard")
        for expected in (range(11, -1, -1), range(12)):
            board.get_by_role("button", name="trial").click()
            assert board.locator("td:first-child").all_text_contents() == list(map(str, expected))


def test_a_grid_is_compared_and_each_condition_can_be_shown(grid_sweep):
    with opened(report_of(grid_sweep)) as page:
        assert "4 conditions compared by method and imbalance_ratio" in first_screen(page)
        assert re.search(r"At imbalance_ratio=1: .*against method=concurl", first_screen(page))
        answers = page.locator("#grid .block", has_text="Each condition's answer")
        assert answers.locator("tbody tr", has_text="±").count() == 4
        assert (
            page.locator(".block", has_text="The winners side by side").locator("tbody tr").count()
            == 4
        )
        assert draw_every_chart(page) >= SEARCH | CLUSTERS | {"Across the conditions"}
        assert page.locator(".condition:visible").count() == 1
        assert "--condition 3" in page.locator(".condition:visible").inner_text()


def test_a_grids_first_screen_leads_with_the_condition_that_has_no_answer():
    sweep = tiny_sweep(grid={"learning_rate": [0.01, 1e30]})
    (x, labels), shared = blobs(), "5 of the test samples are also training samples"
    test = {"test": np.vstack([x[:5], blobs(25, seed=1)[0]]), "test_labels": labels[:30]}
    with pytest.raises(consweep.SweepFailed):
        run_here(sweep, data=x, labels=labels, **test, trials=1, out="out")
    with opened("out/report.html") as page:
        draw_every_chart(page)
        warnings = page.locator(".warnings").first.locator("li").all_text_contents()
    assert warnings[0] == "No trial gave a usable answer at learning_rate=1e+30."
    assert sum(shared in warning for warning in warnings) == 1


def test_a_classifier_says_that_labels_chose_it(classifier):
    with opened(report_of(classifier)) as page:
        assert draw_every_chart(page) >= {"Confusion matrix", "Recall by class size", "Map"}
        assert page.locator("main b, svg a").count() == 0
        titles = page.locator("article h4").all_text_contents()
        said = first_screen(page)
        page.locator(".largest .pick", has_text="2020").click()
        assert set(listed(page, "class")) == {"2020-01-01"}
        assert page.locator(".download").count() == 0
        assert prints_whole(page)
    assert sorted(titles) == sorted(f"Class {label}" for label in LABELS)
    assert "Labels chose the winner" in said
    assert "Not tested" in said


def test_an_unfinished_sweep_shows_what_there_is_so_far():
    np.save("x.npy", blobs()[0])
    Path("sweep.yaml").write_text(to_yaml(tiny_sweep("x.npy", budget={"trials": 10_000})))
    driver = subprocess.Popen([COMMAND, "run", "sweep.yaml", "--out", "out", "--address", "none"])
    try:
        while len(list(Path("out/trials").glob("trial-*"))) < 3:
            assert driver.poll() is None
            time.sleep(0.2)
        assert command("report", "out", "--out", "running.html").status == 0
        assert consweep.query("out", "SELECT count(*) AS n FROM trials")["n"].item() >= 3
    finally:
        driver.terminate()
        driver.wait()
    assert command("report", "out").status == 0
    for file, state in (("running.html", "running"), ("out/report.html", "interrupted")):
        with opened(file) as page:
            assert draw_every_chart(page) >= SEARCH | {"Sizes"}
            assert "No final answer yet" in first_screen(page)
            assert f"The sweep is {state}" in first_screen(page)


def test_a_sweep_in_which_every_trial_failed_gets_a_report_of_the_cause():
    Path("failing_method.py").write_text(FAILING_METHOD)
    entry = {"method": "failing_method:Failing", "search": {"learning_rate": {"log": [0.01, 1]}}}
    with pytest.raises(consweep.SweepFailed, match=r"report\.html"):
        run_here({"methods": {"mine": entry}}, data=blobs()[0], clusters=3, trials=3, out="out")
    with opened("out/report.html") as page:
        assert "every trial failed" in first_screen(page)
        (cause,) = page.locator(".block", has_text="Failures").locator("tbody tr").all()
        assert cause.locator("td").first.inner_text() == "3"
        assert f"ValueError: {MARKUP}" in cause.inner_text()
        assert page.locator("img").count() == 0
        assert prints_whole(page)


@pytest.mark.parametrize("sweep", ["images", "table", "grid_sweep"])
def test_it_fits_a_phone(sweep, request):
    with opened(report_of(request.getfixturevalue(sweep)), PHONE) as page:
        assert page.locator(".plot .main-svg").count()
        assert fits_the_screen(page)


def figures_in(result):
    page = report_of(result).read_text(encoding="utf-8")
    return [json.loads(text) for text in re.findall(r'application/json">(.*?)</script>', page)]


@pytest.mark.parametrize("sweep", ["table", "grid_sweep"])
def test_plotly_knows_every_option_of_every_chart(sweep, request):
    assert len(list(map(go.Figure, figures_in(request.getfixturevalue(sweep))))) > 15


def test_a_page_that_would_be_too_large_is_thinned(table):
    limit = len(report_page(Store(table)).encode()) - 5000
    assert len(report_page(Store(table), limit).encode()) < limit


def test_a_report_replaces_no_other_kind_of_file_and_names_what_is_damaged(table):
    shutil.copytree(table, "out")
    assert "must end in .html" in command("report", "out", "--out", "new.json").err
    assert "belongs to the sweep" in command("report", "out", "--out", "out/manifest.json").err
    Path("out/sweep.yaml").write_text("[")
    before, outcome = Path("out/report.html").read_bytes(), command("report", "out")
    assert (outcome.status, "sweep.yaml is missing or damaged" in outcome.err) == (2, True)
    assert Path("out/report.html").read_bytes() == before


def test_the_menu_the_address_and_the_content_agree_on_the_condition(grid_sweep):
    def shows(number):
        page.wait_for_function(f"() => !document.querySelector('#condition-{number}').hidden")
        assert page.locator(".condition:visible").count() == 1
        return page.evaluate("() => document.querySelector('#condition').selectedIndex") == number

    with opened(report_of(grid_sweep)) as page:
        assert "3 clusters" in first_screen(page)
        page.select_option("#condition", index=1)
        page.reload()
        assert shows(1)
        page.locator("nav:visible").get_by_text("Search").click()
        page.select_option("#condition", index=2)
        assert page.url.endswith("#condition-2")
        menu = page.locator("#grid .chart-choice").first
        menu.select_option(index=1)
        page.go_back()
        assert shows(1)
        assert menu.evaluate(
            "m => !m.parentNode.querySelectorAll('.choice')[m.selectedIndex].hidden"
        )
        assert page.url.endswith("#search-1")
        page.goto(f"{page.url.partition('#')[0]}#clusters-3")
        assert shows(3)


def test_a_chart_zooms_only_when_asked_and_is_reset(table):
    def drag_over_the_map():
        box = block.locator(".plot").bounding_box()
        page.mouse.move(box["x"] + 100, box["y"] + 100)
        page.mouse.down()
        page.mouse.move(box["x"] + 200, box["y"] + 200, steps=4)
        page.mouse.up()

    span = "(plot => plot._fullLayout.xaxis.range[1] - plot._fullLayout.xaxis.range[0])"
    with opened(report_of(table)) as page:
        block = page.locator(".block", has=page.locator("h3", has_text="Map"))
        block.scroll_into_view_if_needed()
        plot = block.locator(".plot").element_handle()
        whole = plot.evaluate(span)
        drag_over_the_map()
        assert plot.evaluate(span) == whole
        block.locator(".zoom").click()
        drag_over_the_map()
        page.wait_for_function(f"plot => {span}(plot) < {whole / 2}", arg=plot)
        block.locator(".zoom").click()
        page.wait_for_function(f"plot => {span}(plot) > {whole * 0.99}", arg=plot)
        assert plot.evaluate("plot => plot._fullLayout.dragmode") is False


def test_a_wide_table_says_that_it_scrolls_only_where_it_does(table):
    for viewport, is_said in ((PHONE, True), (LAPTOP, False)):
        with opened(report_of(table), viewport) as page:
            board = page.locator(".block", has_text="Leaderboard")
            assert board.locator(".more").is_visible() == is_said


def test_terms_are_explained_and_the_title_names_the_data(images):
    with opened(report_of(images)) as page:
        assert page.title().startswith("digits · ")
        term = page.locator(".verdict abbr", has_text="modularity").first
        assert "near neighbours" in term.get_attribute("title")
        assert "The estimated accuracy is" in first_screen(page)


def test_noise_has_unstable_clusters_that_are_linked_and_importances_that_look_doubtful():
    noise = np.random.default_rng(0).normal(size=(120, 30))
    search = {"probe_epochs": {"int": [1, 500]}}  # It has no effect.
    entry = {"settings": {"restarts": 1}, "search": search}
    sweep = tiny_sweep(methods={"kmeans": entry}, objective="modularity")
    result = run_here(sweep, data=noise, clusters=5, trials=12, out="out")
    unstable = result.clusters.query("stability < 0.6")["cluster"].tolist()
    assert unstable
    with opened(report_of(result)) as page:
        links = page.locator(".warnings a").all()
        assert [link.inner_text() for link in links] == [f"cluster {n}" for n in unstable]
        links[-1].click()
        assert (
            page.locator("article:target h4").inner_text().startswith(f"Cluster {unstable[-1]}: ")
        )
    (chart,) = [f for f in figures_in(result) if "share within" in str(f["layout"]["xaxis"])]
    assert chart["data"][0]["marker"]["color"] == "#fff"


def test_the_counts_of_trials_agree_and_the_named_trial_is_the_closest(table):
    with opened(report_of(table)) as page:
        counts = re.findall(r"(\d+) complete", page.locator("main").inner_text())
        said = first_screen(page)
    assert len(counts) >= 3
    assert set(counts) == {str(len(table.trials.query("state == 'complete' and not collapsed")))}
    named = int(re.search(r"(?:closest to|comes from) trial (\d+)", said)[1])
    agreement = table.ensemble.set_index("trial")["agreement"]
    assert agreement[named] == agreement.max()


@pytest.mark.parametrize("sweep", ["table", "grid_sweep"])
def test_printing_cuts_off_no_chart_and_no_table(sweep, request):
    with opened(report_of(request.getfixturevalue(sweep))) as page:
        assert prints_whole(page)


def test_on_a_phone_a_term_in_a_heading_is_explained_in_sight(grid_sweep):
    with opened(report_of(grid_sweep), PHONE) as page:
        page.locator("#grid th abbr", has_text="tail").first.click()
        note = page.locator("#meaning")
        assert "smallest" in note.inner_text()
        box = note.bounding_box()
        assert box["x"] + box["width"] <= PHONE["width"]
        assert box["y"] + box["height"] <= PHONE["height"]


def test_pictures_can_be_labelled_in_the_table_and_left_out_of_the_report(images):
    with opened(report_of(images)) as page:
        page.wait_for_selector(".explorer img")
        assert page.locator(".explorer tbody img").count() == 20
    page = Path(images.write_report("shared.html", samples=False)).read_text(encoding="utf-8")
    assert "data:image/webp" not in page
    assert "onerror=alert" not in page
