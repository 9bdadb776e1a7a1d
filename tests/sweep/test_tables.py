"""Designs from tables, as spreadsheets save them."""

import csv

import numpy as np
import pytest
from support import assert_close
from sweeps import DROP, height

CLEAN = "name,restitution,x[0][0],tangential_loss\n007,0.5,-1.25,0\nGröße,0.625,1000,0\n"
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")
TABLES = {
    "semicolons and decimal commas": SEMICOLONS,
    "semicolons and decimal points": CLEAN.replace(",", ";"),
    "a byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR alone, and none at the end": CLEAN.replace("\n", "\r")[:-1],
    "tabs in UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "Windows-1252": SEMICOLONS.encode("cp1252"),
    "a header that is a comment": "# " + CLEAN,
    "a title": "Restitution;;;\nmade by A, B and C\ngravity;-9,81\n;;;\n" + SEMICOLONS,
    "a title with quotation marks": '"Drop, bounce" of a 5" ball\n' + CLEAN,
    "every cell quoted, and no line end": "\r\n".join(
        '"' + line.replace(",", '", "') + '"' for line in CLEAN.splitlines()
    ),
    "spaces around commas": CLEAN.replace(",", " , "),
    "spaces around bars": CLEAN.replace(",", " | "),
    "columns aligned by spaces": "".join(f"  {line.replace(',', '   ')} \n" for line in CLEAN.splitlines()),
    "Excel's own line": "sep=;\n" + SEMICOLONS,
    "empty rows": "\n,,,\n" + CLEAN.replace("\n", "\n\n , ,,\n"),
    "spaces and capitals": CLEAN.replace(
        "restitution,x[0][0],tangential_loss", ' RESTITUTION ," X [0, 0]",Tangential Loss'
    ),
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "quoted decimal commas": CLEAN.replace("0.5", '"0,5"')
    .replace("-1.25", '"\u22121,25"')
    .replace("0.625", '"6,25E-1"'),
}


def sweep(cli, table, **options):
    return cli.sweep(DROP, "--designs", cli.write("designs.csv", table), **options)


@pytest.mark.parametrize("table", TABLES.values(), ids=TABLES)
def test_it_reads_as_the_clean_table(cli, table):
    results = sweep(cli, table)
    assert [result["labels"] for result in results] == [{"name": "007"}, {"name": "Größe"}]
    assert_close(
        [result["outputs"]["x"] for result in results], [[[[-1.25, height(0.5)]]], [[[1000, height(0.625)]]]]
    )
    sweep(cli, CLEAN, out="clean")
    assert cli.lines() == cli.lines("clean")


def test_a_cell_of_windows_1252_that_is_also_utf_8_reads_as_its_file_does(cli):
    results = sweep(cli, "name,restitution\nGruß“,0.5\nGröße,0.9\n".encode("cp1252"))
    assert [result["labels"]["name"] for result in results] == ["Gruß“", "Größe"]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("name", ["café", "5 µm", "5 €", "and so on…"])
def test_one_character_is_enough_to_tell_the_encoding(cli, name, encoding):
    results = sweep(cli, f"name,restitution\n{'a' * 70_000},0.5\n{name},0.9\n".encode(encoding))
    assert results[1]["labels"] == {"name": name}


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_a_quotation_mark_in_a_label_swallows_no_row(cli, line_end):
    table = 'name,note,restitution\n"Big" ball,,0.5\npipe 5","a, b",0.5\n"two\nlines",5" pipe,"0.5"\n'
    assert [result["labels"] for result in sweep(cli, table.replace("\n", line_end))] == [
        {"name": '"Big" ball', "note": ""},
        {"name": 'pipe 5"', "note": "a, b"},
        {"name": f"two{line_end}lines", "note": '5" pipe'},
    ]


def test_an_empty_quoted_cell_between_spaces_keeps_its_column(cli):
    results = sweep(cli, '"name" "restitution"\n"low" 0.5\n"" 0.9\n')
    assert [(result["labels"]["name"], result["design"]["restitution"]) for result in results] == [
        ("low", 0.5),
        ("", 0.9),
    ]


@pytest.mark.parametrize("shift", range(4))
def test_a_long_table_in_utf_8_keeps_every_character(cli, shift):
    name = "a" * shift + "\U0001f3c0" * 40
    results = sweep(cli, "name,restitution\n" + f"{name},0.5\n" * 500)
    assert [result["labels"]["name"] for result in results] == [name] * 500


@pytest.mark.parametrize("delimiter", [",", " ", "\t", ";"])
@pytest.mark.parametrize("between_names", [", ", " ", "\t", ";"])
@pytest.mark.parametrize("names", [["restitution", "x[0][0]"], ["restitution"]])
def test_a_table_of_numpy_sets_every_column(cli, delimiter, between_names, names):
    rows = np.array([[0.5, -1.25], [0.625, 1000]])[:, : len(names)]
    np.savetxt(
        cli.folder / "designs.csv",
        rows,
        delimiter=delimiter,
        header=between_names.join(names),
        footer="The end",
    )
    results = cli.sweep(DROP, "--designs", "designs.csv")
    assert [result["design"] for result in results] == [dict(zip(names, row, strict=True)) for row in rows]


@pytest.mark.parametrize(
    "table", ["name restitution\nlow 0.5\n#2 0.9\n", "# name,restitution\nlow,0.5\n# 2,0.9\n"]
)
def test_labels_may_stand_between_spaces_or_look_like_comments(cli, table):
    results = cli.sweep(DROP, "--designs", cli.write("designs.csv", table))
    assert [result["design"] for result in results] == [{"restitution": 0.5}, {"restitution": 0.9}]


def test_a_lone_column_may_have_decimal_commas_and_come_from_a_pipe(cli):
    results = cli.sweep(DROP, "--designs", "/dev/stdin", input="restitution\n0,5\n1\n")
    assert [result["design"] for result in results] == [{"restitution": 0.5}, {"restitution": 1}]


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ("", "none is a header that names an input"),
        ("restitution\n", "row 1: the header has no designs"),
        ("name,restitution\na,0.5\n\nb,\n", "row 4: restitution is empty"),
        ('name,restitution\r\n"a\r\nb",0.5\r\n\r\nb,\r\n', "row 4: restitution is empty"),
        ("restitution\n0.5\n50%\n", "row 3: restitution is `50%`"),
        ("restitution\nnan\n", "row 2: restitution is `nan`"),
        ("restitution,x[0][0]\n0,5,1\n", "row 2: it has 3 cells, but the header has 2"),
        ("restitution;x[0][0]\n0,5;1.000\n", "row 2: x[0][0] is `1.000`, but `0,5` in row 2"),
        (
            "restitution;x[0][0]\n1;30.000\n",
            "row 2: `30.000` may have a decimal mark or one between thousands",
        ),
        ('restitution,x[0][0]\n1,"1,250"\n', "row 2: `1,250` may have"),
        ("restitution;x[0][0]\n1;1.000,5\n", "no mark between thousands"),
        ("restitution,Restitution\n1,1\n", "row 1: two columns are called `restitution`"),
        ("x[0][0],restitutoin\n1,1\n", "row 2: the column `restitutoin` is much like the input restitution"),
        ("restitutoin\n1\n", "row 1: `restitutoin` is no input; the nearest is restitution"),
        ("x[0][0],restitution (%)\n1,50\n", "is much like the input restitution"),
        ("restitution,dt\n1,\n1,1\n", "row 3: the column `dt` names the setting dt"),
        ("restitution,tangential_loss (%)\n1,10%\n", "is much like the input tangential_loss"),
        ("name\tx[0][1]\na\t1.250\nb\t900\n", "row 2: `1.250` may have"),
        ("name,restitution\na,0.2\nb,0.3\nTotal:,0.5\n", "row 4: it looks like a total"),
        ('restitution,name\n1,"a\n1,b\n1,"c\n', "row 2: a quotation mark is closed only"),
        ("restitution,pos[0][1]\n1,1\n", "has an index, but names none of the inputs"),
        ("x[2][0]\n1\n", "in the header row, a column is x[2][0]"),
        ('restitution,name\n1,a\n1,"b\n', "row 3: a quotation mark is never closed"),
        (b"restitution,name\n1,\x81\n", "row 2: its text is not UTF-8"),
        ("name,colour\na,1\n", "none is a header that names an input"),
        (b"PK\3\4", "it is a workbook"),
    ],
)
def test_a_fault_is_refused_with_its_row_and_cause(cli, table, words):
    message = cli.refusal(
        "sweep", cli.write("scene.yaml", DROP), "--designs", cli.write("designs.csv", table), "--out", "out"
    )
    assert message.startswith("pullback: designs.csv: ") and words in message


@pytest.mark.parametrize(("start", "words"), [("", "it is longer than 16 MiB"), ('"', "never closed")])
def test_a_row_has_a_bounded_length(cli, start, words):
    table = cli.write("designs.csv", f"restitution,name\n1,a\n1,b\n1,{start}" + "c" * (16 << 20))
    message = cli.refusal("sweep", cli.write("scene.yaml", DROP), "--designs", table, "--out", "out")
    assert "row 4: " in message and words in message


def test_labels_stay_text(cli):
    labels = ["007", "1e3", '=HYPERLINK("x")', "-5", 'a, "b"\nc', ""]
    with open(cli.folder / "designs.csv", "w", newline="") as file:
        csv.writer(file).writerows(
            [("", "status", "restitution"), *((i, label, 0.5) for i, label in enumerate(labels))]
        )
    results = cli.sweep({**DROP, "sweep": {"table": "designs.csv"}})
    assert [result["labels"] for result in results] == [
        {"column 1": str(i), "status": label} for i, label in enumerate(labels)
    ]
    cli.run("report", "out", "--csv", "results.csv")
    with open(cli.folder / "results.csv", newline="") as file:
        rows = list(csv.DictReader(file, quoting=csv.QUOTE_NONNUMERIC))
    assert [row["labels.status"] for row in rows] == [
        "'" * label.startswith(("=", "-")) + label for label in labels
    ]
    assert [(row["status"], row["restitution"]) for row in rows] == [("OK", 0.5)] * len(labels)


def test_a_reports_rows_can_be_run_again_and_it_replaces_no_other_table(cli):
    first = sweep(cli, CLEAN)
    assert "table of designs" in cli.refusal("report", "out", "--csv", "designs.csv")
    (cli.folder / "other.csv").write_bytes((cli.folder / "designs.csv").read_bytes())
    assert "no report wrote" in cli.refusal("report", "out", "--csv", "other.csv")
    for _ in range(2):
        cli.run("report", "out", "--csv", "results.csv")
    again = cli.sweep(DROP, "--designs", "results.csv", out="again")
    assert [result["outputs"] for result in again] == [result["outputs"] for result in first]
