"""Takes a picture of every page on public data, and checks the leaderboard's page against the published rates.

python -m benchmarks.screenshots FOLDER    # --readme also rewrites docs/dashboard.png
"""

import argparse
import json
import shutil
from pathlib import Path

from benchmarks import showcase
from benchmarks.showcase import BC_BENCH, SWE_BENCH
from tests.support.browser import Served, chromium, overflows, watched
from tests.support.evals import an_eval, held_at
from tests.support.processes import Shell

ROOT = Path(__file__).parents[1]
LOOKS = {
    "light": {"viewport": {"width": 1440, "height": 1240}},
    "dark": {"viewport": {"width": 1366, "height": 900}, "color_scheme": "dark"},
    "phone": {"viewport": {"width": 390, "height": 844}},
}
FOR_THE_README = "compare"


def addresses(served: Served, cards: dict[str, str]) -> dict[str, str]:
    def run(name: str, place: int = 0) -> str:
        return list(served.client.results(cards[name], place + 1))[place].run_id

    tau, opus = cards["openai_chat_tau_airline.jsonl"], cards["copilot/claude-opus-4-6@0.5.0"]
    trace = served.client.request("GET", "/workspace/trace-sources/everdict/traces")["items"][3]["traceId"]
    sample = f"source=everdict&trace={trace}"
    return {
        "list": "scorecards",
        "detail": f"scorecards/{opus}",
        "detail-errors": f"scorecards/{cards['Nemotron-3-Nano']}",
        "detail-failures": f"scorecards/{cards['175b_finetuning']}?outcome=failed",
        "detail-judged": f"scorecards/{tau}",
        "causes": f"scorecards/{cards['175b_finetuning']}/groups",
        "detail-live": f"scorecards/{cards['live']}",
        "run": f"runs/{run('openai_chat_tau_airline.jsonl', 5)}",
        "run-claude": f"runs/{run('claude_stream_explore_count_files.jsonl')}",
        "run-repo": f"runs/{run('fix-a-bug')}",
        "compare": f"scorecards/compare?baseline={cards['175b_verification']}&candidate={cards['175b_finetuning']}",
        "compare-trials": f"scorecards/compare?baseline={opus}&candidate={cards['copilot/gpt-5-6-luna@0.8.0']}",
        "compare-confounded": f"scorecards/compare?baseline={tau}&candidate={opus}",
        "compare-empty": "scorecards/compare",
        "calibration": f"scorecards/{tau}/calibration",
        "revision": f"scorecards/{tau}/revisions/1",
        "new-dataset": "datasets/new",
        "new": "scorecards/new",
        "new-upload": "scorecards/new?mode=upload",
        "new-traces": "scorecards/new?mode=traces",
        "ingest": "scorecards/ingest",
        "ingest-pull": "scorecards/ingest?mode=pull",
        "activity": "runs",
        "attempts": f"runs?scorecardId={tau}",
        "traces": "traces",
        "trace": f"traces/view?{sample}",
        "harness": f"harnesses/new?{sample}",
        "wizard": f"judges/new?{sample}",
        "leaderboard": f"leaderboard?dataset={BC_BENCH}",
        "leaderboard-cost": f"leaderboard?dataset={SWE_BENCH}",
        "health": f"health?dataset={SWE_BENCH}",
        "trend": f"trend?dataset={BC_BENCH}",
        "flakes": f"flakes?dataset={BC_BENCH}",
        "pivot": f"pivot?dataset={BC_BENCH}&by=model&pivotBy=harness",
        "pivot-line": "pivot?viz=line&by=dataset",
        "operations": "operations",
        "datasets": "library/datasets",
        "dataset": "library/datasets/gsm8k",
        "judge": "library/judges/no-handover",
        "keys": "settings/keys",
        "secrets": "settings/secrets",
        "sign-in": "login",
    }


def check_leaderboards(page, served: Served, data: Path, cards: dict[str, str]) -> None:
    published = showcase.rows_of(data / "trials/published.csv")
    for name in (BC_BENCH, SWE_BENCH):
        page.goto(f"{served.url}/dashboard/leaderboard?dataset={name}")
        for row in (row for row in published if row["file"] == f"{name}.csv"):
            cells = page.locator(f"tr:has(a[href$='{cards[row['system']]}']) td").all_inner_texts()
            shown = cells[0 if row["metric"] == "pass^1" else 3].split()[0]
            if shown != f"{float(row['published']):.1%}":
                raise SystemExit(f"{row['system']} shows {shown} for {row['metric']}, not {row['published']}")
    print(f"The leaderboard's page shows all {len(published)} published rates.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="gets the pictures, and the data, which a second call reuses")
    parser.add_argument("--data", type=Path, default=ROOT.parent / "shared/data")
    parser.add_argument("--only", nargs="+", help="these pages")
    parser.add_argument("--looks", nargs="+", choices=LOOKS, default=list(LOOKS))
    parser.add_argument("--readme", action="store_true")
    options = parser.parse_args()
    shell = Shell(folder := options.folder.resolve(), LOGNAME="local")
    try:
        served, loaded = Served(shell), folder / "scorecards.json"
        if not loaded.exists():
            loaded.write_text(json.dumps(showcase.load(served, options.data)))
        live = served.client.request("POST", "/scorecards", an_eval(held_at(folder / "never", 7), 12, trials=3))["id"]
        photograph(served, json.loads(loaded.read_text()) | {"live": live}, folder, options)
        served.client.cancel(live)
    finally:
        shell.close()
    if options.readme:
        shutil.copy(folder / f"{FOR_THE_README}-light.png", ROOT / "docs/dashboard.png")


def photograph(served: Served, cards: dict[str, str], folder: Path, options: argparse.Namespace) -> None:
    urls = {name: f"{served.url}/dashboard/{path}" for name, path in addresses(served, cards).items()}
    with (report := folder / "report.html").open("wb") as file:
        served.client.download(f"/scorecards/{cards['175b_finetuning']}/report", file)
    urls["report"] = report.as_uri()
    with chromium() as browser:
        first = browser.new_page()
        first.goto(served.link)
        check_leaderboards(first, served, options.data, cards)
        for look in options.looks:
            page = browser.new_page(storage_state=first.context.storage_state(), **LOOKS[look])
            complaints = watched(page)
            for name in options.only or urls:
                page.goto(urls[name])
                if name == "wizard":
                    page.get_by_label("Rubric").fill("Pass only if the answer agrees with what the tools returned.")
                    page.locator("#prompt").wait_for()
                page.screenshot(path=folder / f"{name}-{look}.png")
                complaints += [f"{name} is wider than the window"] * overflows(page)
            print(f"{look}: {len(options.only or urls)} pages", *complaints, sep="\n  ")


if __name__ == "__main__":
    main()
