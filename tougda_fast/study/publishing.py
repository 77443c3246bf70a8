"""From all the records of a folder to its tables, its figures and its report."""

from collections import defaultdict
from collections.abc import Callable

from tougda_fast.data import Domain
from tougda_fast.files import remove_result, write_result
from tougda_fast.reports.study_report import StudyReport
from tougda_fast.study import figures, formats
from tougda_fast.study.folder import Record, StudyFolder, row_of
from tougda_fast.study.tables import Results, pair_name


def publish(
    folder: StudyFolder, domains: dict[str, Domain], asked: list[Record], say: Callable[[str], None]
) -> None:
    """Write the tables, the PDF figures and the report of every run in the folder.

    A row shows the runs of one definition: the one just asked for, or else its newest.

    Args:
        folder: The study's folder.
        domains: Its domains, by name.
        asked: The keys of the runs that this call of the study asked for.
        say: Is told of records that are left out, and of edited files that are kept.
    """
    with folder.lock("folder"):  # so that the last to write has seen every record
        found = folder.records()
        current = {row_of(record): record["definition"] for record in found + asked}
        records = [record for record in found if current[row_of(record)] == record["definition"]]
        # A variation is only worth showing beside a base that the same code and hardware made.
        bases = {r["label"]: _made_with(r) for r in records if not r["variation"]}
        records = [r for r in records if bases.get(r["label"], _made_with(r)) == _made_with(r)]
        if stale := len(found) - len(records):
            say(f"The tables leave out {stale} records made with other settings, code or hardware.")
        failures = [
            failure
            for failure in folder.failures()
            if current.get(row_of(failure), failure["definition"]) == failure["definition"]
        ]
        results = Results(records, folder.domains)
        for name, content in _files(results, _report(results, folder, domains, failures)).items():
            path = folder.path / name
            if content is None:  # an earlier figure would show runs that the tables leave out
                remove_result(path)
            elif (written := write_result(path, content, or_beside=True)) != path:
                say(f"{path} is not as the study wrote it, so it stays. The new one is {written}.")


def _made_with(record: Record) -> tuple[str, ...]:
    return record["versions"]["tougda_fast"], record["backend"], record["device"].partition(":")[0]


def _report(
    results: Results, folder: StudyFolder, domains: dict[str, Domain], failures: list[Record]
) -> StudyReport:
    used: dict[str, set[str]] = defaultdict(set)
    for record in results.records:
        hardware = {name: record[name] for name in ("backend", "device", "threads")}
        for name, value in (record["versions"] | hardware).items():
            used[name].add(str(value))
    embedded_pair, embeddings = figures.embedding_plots(results, folder)
    return StudyReport(
        domains={name: domains[name].describe() for name in folder.domains},
        runs=len(results.records),
        failures=[
            [" ".join(row_of(f)), pair_name((f["source"], f["target"])), f["seed"], f["error"]]
            for f in failures
        ],
        scores=results.tables()["methods"],
        ablations=figures.ablations(results),
        curves=figures.accuracy_curves(results),
        sweeps=figures.beta_sweeps(results),
        embeddings=embeddings,
        embedded_pair=embedded_pair,
        versions={name: ", ".join(sorted(values)) for name, values in used.items()},
    )


def _files(results: Results, report: StudyReport) -> dict[str, bytes | None]:
    """Each file's content by its path in the folder, with None for a figure that is not drawn."""
    tables = [table for group in results.tables().values() for table in group]
    return {
        "results.csv": formats.csv(*results.flat()).encode(),
        "results.md": "\n".join(map(formats.markdown, tables)).encode(),
        "results.tex": "\n".join(map(formats.latex, tables)).encode(),
        "report.html": report.page().encode(),
        **{f"figures/{name}": content for name, content in report.pdfs().items()},
    }
