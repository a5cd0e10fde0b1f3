"""Adds up the stages of scripts/test. One with no report of its own counts as one test."""
import pathlib
import sys
import xml.etree.ElementTree as ElementTree


def main(results: pathlib.Path) -> int:
    passed = failed = skipped = 0
    for status in sorted(results.glob("*.status")):
        report = status.with_suffix(".xml")
        cases = list(ElementTree.parse(report).iter("testcase")) if report.exists() else []
        outcomes = [{child.tag for child in case} for case in cases]
        bad = sum(bool(outcome & {"failure", "error"}) for outcome in outcomes)
        left_out = sum("skipped" in outcome for outcome in outcomes)
        succeeded = status.read_text().strip() == "0"
        passed += len(cases) - bad - left_out if cases else succeeded
        failed += bad if succeeded else max(bad, 1)
        skipped += left_out
        if not succeeded:
            print(f"failed: {status.stem}")
    print(f"{passed} passed, {failed} failed, {skipped} skipped")
    return 1 if failed or not passed else 0


if __name__ == "__main__":
    sys.exit(main(pathlib.Path(sys.argv[1])))
