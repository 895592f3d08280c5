"""Students rate texts on a ballot, opened as a file."""

import json

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

import lab
from tests.support.pages import press
from tests.support.toy import ToyModel

pytestmark = pytest.mark.browser
BEST, WORST = "<b>$x$</script>&amp;", "c"


@pytest.fixture(scope="module")
def result():
    texts = {"good": [BEST] * 12, "fair": ["bb"] * 12, "poor": [WORST] * 12}
    return lab.score(ToyModel(), texts, [[token] for token in range(1, 13)], progress=False)


def shown(page):
    return [page.locator(f"#{part}").text_content() for part in ("prompt", "left", "right")]


def vote(page):
    _, left, right = seen = shown(page)
    press(page, "Text A" if len(left) > len(right) else "Text B")
    return seen


def save(page, folder):
    with page.expect_download() as download:
        press(page, "Save my votes")
    download.value.save_as(path := folder / download.value.suggested_filename)
    return path


def test_two_students_share_a_computer(page, result, tmp_path):
    result.ballot(tmp_path / "rate.html", pairs=30, question="Which is <i>longer</i>?")
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto((tmp_path / "rate.html").as_uri())
    expect(page.locator("h1")).to_have_text("Which is <i>longer</i>?")
    assert Axe().run(page).violations_count == 0
    first = [vote(page) for _ in range(3)]
    fourth = shown(page)
    page.reload()
    expect(page.locator("#count")).to_have_text("Pair 4 of 30")
    assert shown(page) == fourth
    page.get_by_role("button", name="No preference").dblclick()
    expect(page.locator("#count")).to_have_text("Pair 5 of 30")
    press(page, "Back")
    expect(page.get_by_role("button", name="No preference")).to_have_attribute("aria-pressed", "true")
    page.get_by_label("Your name").press_sequentially("Zoë 1/2")
    first += [vote(page) for _ in range(27)]
    assert save(page, tmp_path).name.startswith("votes-Zoë-1-2-")

    press(page, "New rater")
    second = []
    for _ in range(30):
        _, left, right = seen = shown(page)
        page.keyboard.press("1" if len(left) > len(right) else "3")
        second.append(seen)
    save(page, tmp_path)
    assert first != second
    assert len({(prompt, frozenset(texts)) for prompt, *texts in first}) == 30
    assert BEST in {left for _, left, _ in first + second} & {right for _, _, right in first + second}
    table = result.ratings(tmp_path)
    assert table.index.tolist() == ["good", "fair", "poor"]
    assert (table["wins"].sum(), table["losses"]["good"], table["ties"].sum(), table["raters"].min()) == (
        60,
        0,
        0,
        2,
    )
    assert len(requests) == 2


def test_unsaved_votes_are_never_lost_in_silence(page, result, tmp_path):
    result.ballot(tmp_path / "rate.html")
    page.goto((tmp_path / "rate.html").as_uri())
    vote(page)
    page.once("dialog", lambda dialog: dialog.dismiss())
    press(page, "New rater")
    expect(page.locator("#count")).to_have_text("Pair 2 of 20")
    page.add_init_script("Object.defineProperty(window, 'localStorage', { get() { throw new Error() } })")
    page.reload()
    expect(page.get_by_role("alert")).to_contain_text("a reload would lose them")
    vote(page)
    assert len(json.loads(save(page, tmp_path).read_text("utf-8"))["votes"]) == 1
