"""Using a workbench in a browser."""


def press(bench, name):
    bench.get_by_role("button", name=name, exact=True).click()


def open_tab(bench, name):
    bench.get_by_role("tab", name=name).click()


def enter(field, text):
    field.fill(text)
    field.press("Enter")


def card(bench, name):
    return bench.locator(f".sl-card[data-name={name}]")


def chart_data(bench, name):
    return bench.locator(f"[data-chart={name}]").evaluate("node => node.data")


def run_cell(page, code):
    """In a new cell at the end, which it returns."""
    page.get_by_text("Click to add a cell.").click()
    cell = page.locator(".jp-CodeCell").nth(page.locator(".jp-CodeCell").count() - 1)
    cell.locator(".cm-content").fill(code)
    cell.locator(".cm-content").press("Control+Enter")
    return cell


def choose_theme(page, name):
    page.get_by_role("menuitem", name="Settings", exact=True).click()
    for item in ("Theme", f"JupyterLab {name}"):
        page.locator(".lm-Menu").get_by_text(item, exact=True).click()
    page.locator(f"body[data-jp-theme-name='JupyterLab {name}']").wait_for(state="attached")
    page.locator("#jupyterlab-splash").wait_for(state="detached")


def run_all(page):
    """Every cell of the notebook that is being opened, once its kernel is ready."""
    page.locator(".jp-Notebook-ExecutionIndicator[data-status=idle]").wait_for(timeout=180_000)
    page.locator("#jupyterlab-splash").wait_for(state="detached")
    page.get_by_role("menuitem", name="Run", exact=True).click()
    page.locator(".lm-Menu").get_by_text("Run All Cells", exact=True).click()
