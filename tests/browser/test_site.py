"""The static site, built by the command and served from a subfolder of a plain host."""

import base64
import json
import os
import re
import shutil
import subprocess
import threading
import zipfile
from types import SimpleNamespace
from urllib.parse import unquote

import numpy as np
import pytest
from playwright.sync_api import expect
from scipy.special import log_softmax

import lab
from lab.site.model_card import Recording
from lab.site.model_trial import try_model
from lab.site.recording import record
from lab.site.tours import Scene
from tests.support import site_figures
from tests.support.hosting import SUBFOLDER, build, hosting, load_bare_llama, wait_for_model, workbench_on
from tests.support.jupyter import BROWSER_FLAGS, find_browser
from tests.support.pages import card, enter, open_tab, press
from tests.support.screen import PROJECTOR, assert_on_one_screen, each_tab, serious_violations

pytestmark = pytest.mark.browser

PLUGIN = """
import lab
from tables import COIN

@lab.stage
def second_best(candidates, context):
    return candidates.logits == sorted(candidates.logits)[-2]

coin = lab.Toy(COIN)
"""
PROMPT = "</script> Tromsø lies far to the"


@pytest.fixture(scope="module")
def root(model, tmp_path_factory):
    if not shutil.which("npm") and not os.environ.get("CI"):
        pytest.skip("Building the site needs Node.js and npm")
    root, teacher = tmp_path_factory.mktemp("host"), tmp_path_factory.mktemp("teacher")
    (teacher / "mine.py").write_text(PLUGIN)
    (teacher / "tables.py").write_text('COIN = {"Toss:": {" heads": 0.75, " tails": 0.25}}')
    (teacher / "marks.py").write_text("SECRET = 1")
    build(root, f"--model={model.path}", f"--plugin={teacher / 'mine.py'}")
    return root


@pytest.fixture
def host(root):
    with hosting(root) as server:
        yield server


@pytest.fixture
def student(browser):
    """A browser profile of its own. Any uncaught error, or any request to another host, fails the test."""
    profile, faults = browser.new_context(viewport=PROJECTOR), []
    profile.on("weberror", lambda error: faults.append(str(error.error)))
    is_own = re.compile(r"(blob:)?http://127\.0\.0\.1:|data:").match
    profile.on("request", lambda request: is_own(request.url) or faults.append(request.url))
    yield profile
    profile.close()
    assert faults == []


def visit(student, url):
    page = student.new_page()
    page.goto(url)
    return page, workbench_on(page)


def copy_link(page):
    press(page, "Copy a link")
    expect(page.get_by_label("The link", exact=True)).to_be_visible()
    link = page.get_by_label("The link", exact=True).input_value()
    page.keyboard.press("Escape")
    return link


def parts_asked_for(host):
    return [path for path in host.requests if path.endswith(".bin")]


def test_a_student_works_and_hands_in_a_link(student, host, model, tmp_path):
    page, bench = visit(student, host.url)
    wait_for_model(page)
    assert_on_one_screen(bench)
    bench.get_by_label("Prompt", exact=True).fill(PROMPT)
    expect(bench.locator(".sl-text .sl-prompt")).to_have_text(PROMPT)
    press(bench, "Step")
    expect(bench.locator(".sl-token")).to_have_count(1)

    open_tab(bench, "Table")
    card(bench, "TopK").get_by_role("slider").press("Home")
    card(bench, "TopK").get_by_role("slider").press("ArrowRight")
    expect(bench.get_by_label("Chain as text")).not_to_have_value(re.compile(r"TopK\((40|0)\)"))
    k = re.search(r"TopK\((\d+)\)", bench.get_by_label("Chain as text").input_value())[1]
    expect(bench.locator(".sl-kept td").nth(1)).to_have_text(k)

    open_tab(bench, "Grammar")
    bench.get_by_role("combobox", name="Grammar", exact=True).select_option("json")
    expect(bench.get_by_label("Grammar source")).to_have_value(re.compile("root"))
    bench.get_by_label("Grammar source").fill('root ::= ", by " [0-9]{3} " km"')
    press(bench, "Apply")
    expect(bench.get_by_label("Chain as text")).to_have_value(re.compile("km"))
    press(bench, "Run")
    expect(bench.locator(".sl-status")).to_contain_text("ended")
    expect(bench.locator(".sl-tokens")).to_contain_text(re.compile(r", by \d{3} km"))
    enter(bench.get_by_label("Seed", exact=True), "7")
    bench.locator(".sl-token").nth(1).click()
    open_tab(bench, "Table")
    expect(bench.locator(".sl-inspected")).to_contain_text("Grammar")
    chain, link = bench.get_by_label("Chain as text").input_value(), copy_link(page)
    text, table = (bench.locator(part).inner_text() for part in (".sl-tokens", ".sl-step"))

    def assert_shows_the_scene(bench):
        expect(bench.locator(".sl-tokens")).to_have_text(text, use_inner_text=True)
        expect(bench.locator(".sl-step")).to_have_text(table, use_inner_text=True)
        expect(bench.get_by_label("Prompt", exact=True)).to_have_value(PROMPT)
        expect(bench.get_by_label("Chain as text")).to_have_value(chain)
        expect(bench.get_by_label("Seed", exact=True)).to_have_value("7")

    # A run goes to the installed lab, which agrees with the browser's figures.
    open_tab(bench, "Share")
    with page.expect_download() as saved:
        press(bench, "Save the run")
    theirs, ours = lab.Run.load(saved.value.path()), lab.Run.load(saved.value.path(), model)
    assert ours.prompt_tokens == lab.Run(model, PROMPT).prompt_tokens
    for in_browser, native in zip(theirs.steps, ours.steps, strict=True):
        assert in_browser.surprise == pytest.approx(native.surprise, abs=0.5)
    with page.expect_download() as exported:
        press(bench, "Export a page")
    assert b"plotly.js" in exported.value.path().read_bytes()
    open_tab(bench, "Table")
    copy_link(page)  # the tab has been saved once this is answered

    downloaded = parts_asked_for(host)
    page.reload()
    assert_shows_the_scene(workbench_on(page))
    other, opened = visit(student, link)
    assert_shows_the_scene(opened)
    expect(other).to_have_url(host.url)  # so that a reload keeps later work
    assert parts_asked_for(host) == downloaded
    assert not [
        path for path in host.requests if "?" in path or not unquote(path).startswith(f"/{SUBFOLDER}/")
    ]

    # A run comes from the installed lab. The first tab's work is still there.
    run = lab.generate(model, lab.Chat("Hello"), lab.Mirostat2(3), max_tokens=3)
    run.save(tmp_path / "run.json")
    open_tab(opened, "Share")
    opened.locator("input[type=file]").set_input_files(tmp_path / "run.json")
    expect(opened.locator(".sl-tokens")).to_contain_text(run.text)
    press(other, "Earlier work")
    other.locator(".site-entries > div", has_text="Tromsø").first.get_by_text("Open").click()
    assert_shows_the_scene(opened)

    # A new tab goes on with a copy of the latest work, and so leaves that as it was.
    copy_link(other)
    before = set(other.evaluate("Object.values(localStorage)"))
    third, fresh = visit(student, host.url)
    assert_shows_the_scene(fresh)
    enter(fresh.get_by_label("Seed", exact=True), "8")
    expect(fresh.get_by_role("button", name="Undo")).to_be_enabled()
    copy_link(third)
    assert before < set(third.evaluate("Object.values(localStorage)"))
    third.close()

    for _ in each_tab(opened):
        expect(opened.locator(".sl-error:visible")).to_have_count(0)
    assert serious_violations(other) == []


def test_it_works_before_the_model_arrives_and_after_a_failed_download(student, host, model):
    release = threading.Event()
    host.refuses = lambda path: path.endswith(".bin") and len(parts_asked_for(host)) > 4 and release.wait(300)
    page, bench = visit(student, f"{host.url}#tour=order")
    expect(page.locator(".site-model")).to_contain_text(
        re.compile(r"Downloading the model: [1-9]\d* of 145 MB")
    )
    expect(page.locator(".site-tour")).to_contain_text("Order matters, 1 of 3")
    open_tab(bench, "Table")
    step = lab.Run(model, "My favourite animal is the", "MinP(0.1)").peek()
    expect(bench.locator(".sl-kept td").last).to_have_text(str(step.kept))
    press(page, "Show the answer")
    expect(page.locator(".site-answer")).to_contain_text("Heat can only")

    # The teacher's stage and toy, a student's toy, schemas, and what a browser lacks.
    chain = bench.get_by_label("Chain as text")
    enter(
        chain,
        'Grammar(schema={"type": "object", "properties": {"site": {"type": "string", "format": "uri"}}})',
    )
    expect(card(bench, "Grammar")).to_be_visible()
    for needs_more in ('FormatEnforcer(regex="a")', 'Contrast("gpt2")', r'Grammar(regex="\\p{L}")'):
        enter(chain, "second_best()")
        expect(bench.locator(".sl-error:visible")).to_have_count(0)
        enter(chain, needs_more)
        expect(bench.locator(".sl-error:visible")).to_contain_text("is not available in the browser")
    enter(chain, "second_best()")
    bench.get_by_label("Model", exact=True).select_option(label="coin")
    expect(bench.get_by_label("Prompt", exact=True)).to_have_value("Toss:")
    press(bench, "Step")
    expect(bench.locator(".sl-token")).to_have_text([" tails"])
    press(page, "Write a toy")
    page.get_by_label("The toy's table").fill('{"I": {" ran": 0.9, " sat": 0.3}}')
    press(page, "Use this toy")
    expect(page.locator("dialog[open] .sl-error")).to_contain_text("1.2")
    page.get_by_label("The toy's table").fill('{"I": {" ran": 0.7, " sat": 0.3}}')
    press(page, "Use this toy")
    expect(bench.get_by_label("Prompt", exact=True)).to_have_value("I")

    page.evaluate("link => location.hash = link", copy_link(page).partition("#")[2][:-9])
    expect(bench.locator(".sl-error:visible")).to_contain_text("The link can't be opened. It was cut short")

    press(page, "Once upon a time")
    expect(bench.locator(".sl-text .sl-prompt")).to_have_text("Once upon a time")
    bench.get_by_label("Prompt", exact=True).fill("Unrecorded words")
    expect(bench.locator(".sl-error:visible")).to_contain_text("The model has not arrived yet")
    release.set()
    expect(page.locator(".site-model")).to_contain_text("The download of the model failed")
    arrived, host.refuses = parts_asked_for(host)[:2], lambda path: False
    press(page, "Try again")
    wait_for_model(page)
    expect(bench.locator(".sl-text .sl-prompt")).to_have_text("Unrecorded words")
    assert [parts_asked_for(host).count(part) for part in arrived] == [1, 1]


@pytest.mark.parametrize(
    ("script", "refused", "message"),
    [
        ("delete window.WebAssembly", "nothing", "WebAssembly is missing"),
        ("", "python.zip", "The download of the lab failed"),
        ("", "page.js", "The download of the lab failed"),
    ],
)
def test_a_lab_that_cannot_start_says_why(student, host, script, refused, message):
    host.refuses = lambda path: path.endswith(refused)
    page = student.new_page()
    page.add_init_script(script)
    page.goto(host.url)
    expect(page.locator("#starting")).to_contain_text(message, timeout=120_000)


def test_too_little_memory_is_named(browser, host):
    """V8 is told to give a WebAssembly module 160 MiB: enough for Python, and not for the model."""
    path = find_browser(SimpleNamespace(chromium=browser.browser_type))
    flags = [*BROWSER_FLAGS, "--js-flags=--wasm-max-mem-pages=2560"]
    with browser.browser_type.launch(executable_path=path, args=flags) as small:
        page, bench = visit(small, host.url)
        expect(page.locator(".site-model")).to_contain_text(
            "too little memory for the model", timeout=180_000
        )
        press(bench, "Step")
        expect(bench.locator(".sl-token")).to_have_count(1)


def test_the_site_holds_nothing_large_or_private(root, model):
    files = [path for path in (root / SUBFOLDER).rglob("*") if path.is_file()]
    assert max(path.stat().st_size for path in files) < 25_000_000
    (code,) = (root / SUBFOLDER / "lab").iterdir()
    (parts,) = json.loads((code / "site.json").read_text())["files"]
    assert (
        b"".join((root / SUBFOLDER / part["path"]).read_bytes() for part in parts) == model.path.read_bytes()
    )
    with zipfile.ZipFile(code / "python.zip") as archive:
        plugins = {
            name.rpartition("/")[2] for name in archive.namelist() if re.match(r"data/plugin.*\.py$", name)
        }
        assert plugins == {"mine.py", "tables.py"}
        assert str(model.path.parent) not in archive.read("data/model.json").decode()


def test_a_model_that_the_browser_lacks_or_reads_otherwise_is_refused(root, tiny_gguf, tmp_path):
    (code,) = (root / SUBFOLDER / "lab").iterdir()
    tiny = lab.load(tiny_gguf)
    recording = record(tiny, Scene("a b", "Greedy"), [])
    try_model(tiny, [tiny_gguf], recording, code, tmp_path)
    (later := tmp_path / "later.gguf").write_bytes(tiny_gguf.read_bytes().replace(b"llama", b"later"))
    reversed_rows = {tokens: 100 * row[::-1] for tokens, row in recording.logits.items()}
    for file, native, message in [
        (later, recording, "unknown model architecture: 'later'"),
        (tiny_gguf, Recording({"a b": [1]}, recording.logits), "splits 'a b' into other tokens"),
        (tiny_gguf, Recording({}, reversed_rows), "other probabilities"),
    ]:
        with pytest.raises(lab.LabError, match=message):
            try_model(tiny, [file], native, code, tmp_path)


IN_PYODIDE = """
const { loadPyodide } = await import("./pyodide.js");
const createPyodideModule = (await import("./pyodide.asm.js")).default;
const env = { PYTHONPATH: "/site" };
const pyodide = await loadPyodide({ indexURL: process.cwd(), createPyodideModule, env });
pyodide.mountNodeFS("/site", "python");
pyodide.pyimport("importlib").invalidate_caches();
console.log(pyodide.pyimport("site_figures").figures("/site/data"));
"""


def test_stages_decoders_and_grammars_give_the_native_numbers_on_32_bits(root, tmp_path):
    (code,) = (root / SUBFOLDER / "lab").iterdir()
    shutil.copytree(code, tmp_path, dirs_exist_ok=True)
    shutil.unpack_archive(code / "python.zip", tmp_path / "python")
    shutil.copy(site_figures.__file__, tmp_path / "python")
    (tmp_path / "package.json").write_text('{"type": "module"}')
    (tmp_path / "figures.js").write_text(IN_PYODIDE)
    theirs = json.loads(subprocess.check_output(["node", "figures.js"], cwd=tmp_path))
    for chain, (exact, numbers) in json.loads(site_figures.figures(tmp_path / "python" / "data")).items():
        assert theirs[chain][0] == exact, chain
        np.testing.assert_allclose(theirs[chain][1], numbers, rtol=1e-5, atol=1e-6, err_msg=chain)


LOGITS = """([tokens, batch]) => {
  llama.truncate(0);
  for (let at = 0; at < tokens.length; at += batch) llama.append(tokens.slice(at, at + batch), true);
  const bytes = new Uint8Array(llama.logits().slice().buffer);
  return btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));
}"""
TEXTS = [
    "def fibonacci(n):",
    "Tromsø ☕ 日本語\n\n  x",
    "<|endoftext|>It was a dark and stormy night, and the",
]


@pytest.mark.parametrize("source", [None, "openai-community/gpt2"])
def test_its_raw_logits_are_the_native_ones_within_quantisation_noise(page, host, root, source):
    """The noise is what separates the 8-bit file from the unquantised one. GPT-2's logits are near -100."""
    native, finer = lab.load(source), lab.load(source, dtype="f32")
    load_bare_llama(page, host, root, native.path)
    divergences, noises = [], []
    for text in TEXTS:
        tokens = native.tokenize(text)
        assert page.evaluate("text => [...llama.tokenize(text)]", text) == tokens
        ours, one_by_one = (page.evaluate(LOGITS, [tokens, batch]) for batch in (16, 1))
        assert ours == one_by_one
        logits, theirs = np.frombuffer(base64.b64decode(ours), np.float32), native.logits(tokens)
        assert logits.max() == pytest.approx(theirs.max(), rel=0.03)  # with their constant
        divergences.append(divergence(theirs, logits))
        noises.append(divergence(finer.logits(tokens), theirs))
    assert np.mean(divergences) < 3 * np.mean(noises)  # two runs, each with that noise, differ by twice it


def divergence(logits, others):
    log_p, log_q = (log_softmax(one.astype(float)) for one in (logits, others))
    return float(np.exp(log_p) @ (log_p - log_q))
