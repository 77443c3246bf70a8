"""From all the records of a folder to its tables and its report."""

from collections.abc import Callable

from tougda_fast.data import Domain
from tougda_fast.files import write_result
from tougda_fast.reports.study_report import study_report
from tougda_fast.study import formats, tables
from tougda_fast.study.folder import Record, StudyFolder, row_of


def _maker(record: Record) -> tuple[str, ...]:
    return record["versions"]["tougda_fast"], record["backend"], record["device"].partition(":")[0]


def publish(
    folder: StudyFolder, domains: dict[str, Domain], asked: list[Record], say: Callable[[str], None]
) -> None:
    """A row shows the runs of one definition: the one just `asked` for, or else its newest."""
    with folder.lock("folder"):  # so that the last to write has seen every record
        found = folder.records()
        current = {row_of(record): record["definition"] for record in found + asked}
        records = [record for record in found if current[row_of(record)] == record["definition"]]
        # A variation is only worth showing beside a base that the same code and hardware made.
        bases = {r["label"]: _maker(r) for r in records if not r["variation"]}
        records = [r for r in records if bases.get(r["label"], _maker(r)) == _maker(r)]
        if stale := len(found) - len(records):
            say(f"The tables leave out {stale} records made with other settings, code or hardware.")
        failures = [
            failure
            for failure in folder.failures()
            if current.get(row_of(failure), failure["definition"]) == failure["definition"]
        ]
        results = tables.Results(records, folder.domains)
        shown = [table for group in results.tables().values() for table in group]
        texts = {
            "results.csv": formats.csv(*results.flat()),
            "results.md": "\n".join(map(formats.markdown, shown)),
            "results.tex": "\n".join(map(formats.latex, shown)),
            "report.html": study_report(results, folder, domains, failures),
        }
        for name, text in texts.items():
            path = folder.path / name
            if (written := write_result(path, text.encode(), or_beside=True)) != path:
                say(f"{path} is not as the study wrote it, so it stays. The new one is {written}.")
