"""Finds rows, their contenders and studies by file name, without importing any framework."""

from pathlib import Path

from harness.contract import PULLBACK

ROWS_FOLDER = Path(__file__).resolve().parent.parent / "rows"
STUDIES_FOLDER = ROWS_FOLDER.with_name("studies")


def row_names() -> list[str]:
    return sorted(path.parent.name.replace("_", "-") for path in ROWS_FOLDER.glob("*/with_pullback.py"))


def program_row_names() -> list[str]:
    return [row for row in row_names() if (ROWS_FOLDER / _package(row) / "program.py").is_file()]


def peer_names(row: str) -> list[str]:
    return sorted(path.stem.removeprefix("peer_") for path in (ROWS_FOLDER / _package(row)).glob("peer_*.py"))


def module_name(row: str, contender: str) -> str:
    stem = "with_pullback" if contender == PULLBACK else f"peer_{contender}"
    return f"rows.{_package(row)}.{stem}"


def study_names() -> list[str]:
    return sorted(path.stem.replace("_", "-") for path in STUDIES_FOLDER.glob("[!_]*.py"))


def study_module_name(study: str) -> str:
    return f"studies.{_package(study)}"


def _package(row: str) -> str:
    return row.replace("-", "_")
