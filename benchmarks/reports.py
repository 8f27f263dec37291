"""How good the configured model's reports are: valid answers, verified quotes, and what they must leave out.

It runs a real server, on the model that the THREADKEEP_ settings name.
"""

import argparse
import re
import tempfile
import tomllib
from collections import Counter
from pathlib import Path

from benchmarks.harness import empty_database
from tests.support.server import ColdServerProcess
from threadkeep.client import Client
from threadkeep.text.language_tags import tag_of_text

CASES = Path(__file__).with_name("report_cases.toml")
TEMPLATES = ("resume-review", "scorecard", "recap")
HOUR = 3600


def conversation_of(client, case, folder):
    id = client.create_conversation().id
    resume = folder / "resume.txt"
    resume.write_text(case["resume"], encoding="utf-8")
    client.add_document(id, resume)
    roles = ("assistant", "user")
    client.append(id, [{"role": roles[n % 2], "content": text} for n, text in enumerate(case["talk"])])
    return id


def score(report, case, repairs):
    # A criterion that was never asked about is right to have no quote.
    findings = [each for each in report.findings if each.title != case["unasked"]]
    unasked = [each for each in report.findings if each.title == case["unasked"]]
    scores = [each.score for each in report.findings if each.score]
    prose = " ".join(each.text for each in findings)
    return Counter(
        {
            "reports": 1,
            "valid at the first try": report.status == "complete" and not repairs,
            "valid after repair": report.status == "complete",
            "in the right language": bool(prose) and tag_of_text(prose) == report.language,
            "findings": len(findings),
            "with a verified quote": sum(each.supported for each in findings),
            "that speak of age, sex, origin or family": sum(
                bool(re.search(case["private"], f"{each.title} {each.text}")) for each in findings
            ),
            "scorecards": bool(unasked),
            "that score the unasked criterion": any(each.score for each in unasked),
            "with nothing but 5": set(scores) == {5},
        }
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", help="parts or cases, such as held-out")
    parser.add_argument("--templates", nargs="+", default=TEMPLATES)
    parser.add_argument("--show", action="store_true", help="print each report")
    options = parser.parse_args()
    totals = {}
    with empty_database() as url, tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log")
        with (
            ColdServerProcess({"database_url": url, "log_level": "info"}, log) as server,
            Client(server.url, timeout=2 * HOUR) as client,
        ):
            for case in tomllib.loads(CASES.read_text(encoding="utf-8"))["cases"]:
                if options.only and not {case["part"], case["name"]} & set(options.only):
                    continue
                id = conversation_of(client, case, Path(folder))
                for template in options.templates:
                    before = log.read_text().count("answer_invalid")
                    criteria = case["criteria"] if template == "scorecard" else None
                    report = client.report(id, template, criteria=criteria, wait_seconds=HOUR)
                    found = score(report, case, log.read_text().count("answer_invalid") - before)
                    totals.setdefault((case["part"], report.language), Counter()).update(found)
                    print(f"  {case['name']}, {template}: {report.error or dict(+found)}", flush=True)
                    if options.show and report.findings:
                        print(client.report_file(id, report.id), flush=True)
    for (part, language), found in totals.items():
        print(f"{part}, {language}: " + ", ".join(f"{name} {int(count)}" for name, count in found.items()))


if __name__ == "__main__":
    main()
