"""Times the Studio in real JupyterLab: python tests/benchmarks/studio.py

Each time runs from the user's action until the browser shows its effect. Learners are compiled beforehand,
which is not timed, and takes some minutes on a cold cache.
"""

import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from playwright.sync_api import expect

import skewstream as ss
from platform_core.registry import get_default_registry
from support import browser

LEARNERS = [
    entry.component.name
    for entry in get_default_registry().iter_entries("learner")
    if "survey" in getattr(entry.component, "presets", ())
]
CELLS = [
    "import skewstream as ss\nstudio = ss.Studio()\nstudio",
    "from platform_core.runner.experiment import Experiment\n"
    f"studio.experiment = Experiment(streams='sea(ratios=[9, 1])', learners={LEARNERS}, seeds=50)",
]


def measure_seconds(action: Callable[[], object], page, condition: str) -> float:
    start_time = time.perf_counter()
    action()
    page.wait_for_function(condition, polling=10)
    return time.perf_counter() - start_time


def format_text_condition(selector: str, text: str = "") -> str:
    return f"[...document.querySelectorAll({selector!r})].some((node) => node.textContent.includes({text!r}))"


def report_times(title: str, times: list[float], target: str = "") -> None:
    worst = f"worst of {len(times)}: {max(times):.2f} s" if len(times) > 1 else ""
    print(f"{title:<52}{statistics.median(times):6.2f} s  {worst:<22}{target}", flush=True)


def main() -> None:
    ss.run("sea(length=1000, ratios=[9, 1])", LEARNERS)
    with (
        tempfile.TemporaryDirectory() as directory,
        browser.open_page() as page,
        browser.serve_jupyterlab(Path(directory), CELLS) as address,
    ):
        browser.open_notebook(page, address)
        studio = page.locator(".ss-studio")
        startup_seconds = measure_seconds(
            lambda: browser.run_cell(page, 0), page, format_text_condition(".ss-catalog .ss-row")
        )
        report_times("The Studio appears, imports included", [startup_seconds], "target 3 s")
        report_times(
            "The preview is drawn",
            [startup_seconds + measure_seconds(lambda: None, page, format_text_condition("svg.marks"))],
        )
        load_seconds = measure_seconds(
            lambda: browser.run_cell(page, 1),
            page,
            format_text_condition(".ss-plan", f"{len(LEARNERS)} learners"),
        )
        report_times(f"{len(LEARNERS)} learners are loaded and checked", [load_seconds])

        def open_forms() -> list[float]:
            browser.open_tab(studio, "Learners")
            rows = studio.locator(".ss-learners .ss-selection .ss-row-body")
            clicks = [(rows.nth(index), LEARNERS[index]) for index in range(1, len(LEARNERS), 3)]
            return [
                measure_seconds(
                    lambda row=row: row.dispatch_event("click"),
                    page,
                    format_text_condition(".ss-learners .ss-name", name),
                )
                for row, name in clicks
            ]

        report_times("A learner's form opens", open_forms())
        cancel_seconds = []
        for attempt in range(3):
            studio.get_by_role("button", name="Run", exact=True).click()
            expect(studio.locator(".ss-status")).to_contain_text("left")
            if attempt == 0:
                expect(studio.locator(".ss-run .mark-line path").nth(5)).to_be_attached()
                report_times("A learner's form opens during the run", open_forms())
            cancel = studio.get_by_role("button", name="Cancel")
            cancel_seconds.append(
                measure_seconds(
                    lambda c=cancel: c.dispatch_event("click"),
                    page,
                    format_text_condition(".ss-status", "Cancelled"),
                )
            )
        report_times("Cancel has stopped the workers", cancel_seconds, "target 1 s")


if __name__ == "__main__":
    main()
