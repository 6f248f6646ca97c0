"""Files as people save them give the clean result, or one line that names the cause."""

import csv
import gzip
import io
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mechsparse import Graph, files
from mechsparse.files import Roles, formats

CLEAN = """\
run,t,temp,load,dose,drug
007,0,20.5,1200.25,0.5,none
007,1,-3.125,1310.5,1.5,café
7,0,19.5,980.75,0,NA
NA,-1,18.75,1500,2,café
"""
ROLES = Roles(actions=["dose", "drug"], episode="run", time="t")
EXPECTED = {
    "run": ["007", "007", "7", "NA"],
    "t": [0, 1, 0, -1],
    "temp": [20.5, -3.125, 19.5, 18.75],
    "load": [1200.25, 1310.5, 980.75, 1500],
    "dose": [0.5, 1.5, 0, 2],
    "drug": ["none", "café", "NA", "café"],
}
HEADER, BODY = CLEAN.split("\n", 1)
SEMICOLONS = CLEAN.replace(",", ";")


@pytest.fixture
def save(tmp_path):
    def write(content, name="data.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return write


def with_column(name, cells, text=CLEAN):
    lines = zip([name, *cells], text.splitlines(), strict=True)
    return "".join(f"{cell},{line}\n" for cell, line in lines)


SAME = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "windows": CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": SEMICOLONS,
    "decimal commas": SEMICOLONS.replace(".", ","),
    "sep line": "sep=;\n" + SEMICOLONS,
    "spaces": CLEAN.replace(",", " , "),
    "quotes": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "quotes after spaces": CLEAN.replace(",drug", ', "drug"').replace(",café", ', "café"'),
    "empty rows": "\n,,,,,\n" + CLEAN.replace("\n7,", "\n\n  \n7,") + ",,,,,\n,,\n\n",
    "empty last columns": CLEAN.replace("\n", ",,\n"),
    "separator after the data only": f"{HEADER}\n" + BODY.replace("\n", ",\n"),
    "separator after the names only": f"{HEADER},\n{BODY}",
    "pandas' index": with_column("", [0, 1, 5, 3]),
    "pandas' index twice": with_column("", range(4), with_column("Unnamed: 0", [3, 9, 4, 1])),
    "row names": with_column("", "abcd"),
    "split accent": CLEAN.replace("café", "cafe\u0301", 1),
    "exponent": CLEAN.replace("20.5", "+2.05E+01"),
    "minus sign": CLEAN.replace("-", "−"),
    "bars": CLEAN.replace(",", "|"),
    "thousands": CLEAN.replace("1310.5", '"1,310.5"').replace("1500", '"1,500"'),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "spaces as separators": CLEAN.replace(",", " "),
    "aligned columns": "".join(f"  {line.replace(',', '   ')} \r\n" for line in CLEAN.split()),
}
NOTED = {
    "Windows-1252": (CLEAN.encode("cp1252"), "read as windows-1252"),
    "title": ("My data\n\n" + CLEAN, "took row 3 for the names"),
    "padded title": ("My data,,,,,\n" + CLEAN, "took row 2 for the names"),
    "details": ("run,first, of two\n# a; b\n" + SEMICOLONS, "took row 3 for the names"),
    "names in a comment": ("# run t dose drug\n" + CLEAN.replace(",", " "), "took row 2"),
    "comments": (f"{HEADER}\n# warm, dry\n{BODY}#end\n", "start with #, 2 in all"),
    "total": (CLEAN + "Total,0,55,4991,4,\n", "skipped row 6, which is marked as a summary"),
    "long preamble": ("# Free for any use, with credit.\n" * 40 + SEMICOLONS, "took row 41"),
    "units": (f"{HEADER}\n,s,K,N,mg,\n{BODY}", "skipped row 2, which has no numbers"),
}


@pytest.mark.parametrize("form", SAME)
def test_ordinary_files_give_the_clean_table(save, form):
    table = files.read_table(save(SAME[form]), ROLES)
    assert table.frame.to_dict("list") == EXPECTED
    assert bool(table.notes) == ("index" in form or "row names" in form)


@pytest.mark.parametrize("form", NOTED)
def test_what_is_skipped_or_assumed_is_noted(save, form):
    content, expected = NOTED[form]
    table = files.read_table(save(content), ROLES)
    assert table.frame.to_dict("list") == EXPECTED
    assert len(table.notes) == 1 and expected in table.notes[0]
    later, _ = files.read_observations(save(content), ["temp"], ["run", "t"])
    assert (later.temp.tolist(), later.attrs["notes"]) == (EXPECTED["temp"], table.notes)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
@pytest.mark.parametrize("name", ["T °C", "µm ±½", "à l'été €", "Depth, m", "two\nlines"])
def test_names_keep_their_letters(save, name, encoding):
    path = save(f't;"{name}"\n0;1,5\n1;2,5\n'.encode(encoding))
    assert files.read_table(path, Roles(time="t")).frame[name].tolist() == [1.5, 2.5]


@pytest.mark.parametrize("separator", ",;\t")
def test_a_cell_that_repeats_a_name_is_not_the_header(save, separator):
    path = save("#,drug,x\n1,none,0.5\n5,drug,1.5\n".replace(",", separator))
    for roles in (Roles(actions=["drug"]), Roles(categorical=["DRUG"])):
        assert files.read_table(path, roles).frame.x.tolist() == [0.5, 1.5]


@pytest.mark.parametrize("separator", ",\t ")
@pytest.mark.parametrize("header", ["t x", "x t"])
def test_numpy_writes_its_names_as_a_comment(tmp_path, separator, header):
    header, path = header.replace(" ", separator), tmp_path / "data.dat"
    np.savetxt(path, [[0, 0], [1.5, 1.5]], delimiter=separator, header=f"by hand\n{header}")
    frame = files.read_table(path, Roles(time="t")).frame
    assert frame.to_numpy().tolist() == [[0, 0], [1.5, 1.5]]
    assert files.read_observations(path, ["x"], ["t"])[0].x.tolist() == [0, 1.5]


def test_empty_columns_and_rows_of_totals_are_left_out_with_notes(save):
    text = with_column("spare", ["", "NA", "", ""]) + ",Total,0,55,4991,4,\n,Mean,0,14,1248,1,\n"
    table = files.read_table(save(text), ROLES)
    assert table.frame.to_dict("list") == EXPECTED
    assert [note.split(",")[0] for note in table.notes] == [
        "skipped row 7",
        "skipped row 6",
        "left out the column 'spare'",
    ]


@pytest.mark.parametrize("slip", ["North", "north.", "ｎｏｒｔｈ"])
def test_episodes_that_are_spelled_nearly_alike_are_pointed_out(save, slip):
    path = save(f"run,x\nnorth,0.5\nsouth,1.5\n{slip},2.5\n")
    notes = files.read_table(path, Roles(episode="run")).notes
    assert notes == [f"took 'north' and {slip!r} for two episodes"]


def test_a_file_may_be_read_with_no_roles(save):
    table = files.read_table(save("sep=;\na, m;b\n1,5;2\n"), Roles())
    assert table.frame.to_dict("list") == {"a, m": [1.5], "b": [2]}


def test_packed_text_and_workbooks_give_the_clean_table(save, tmp_path):
    packed = save(gzip.compress(CLEAN.encode()), "data.csv.gz")
    assert files.read_table(packed, ROLES).frame.to_dict("list") == EXPECTED
    more = {"day": pd.date_range("2024-01-30", periods=4), "third": [1 / 3] * 4}
    with pd.ExcelWriter(tmp_path / "data.xlsx") as book:
        pd.DataFrame(EXPECTED | more).to_excel(book, index=False, startrow=2)
        pd.DataFrame({"old": [1]}).to_excel(book, sheet_name="old")
    table = files.read_table(tmp_path / "data.xlsx", ROLES._replace(time="day"))
    assert table.frame.to_dict("list") == EXPECTED | {k: list(v) for k, v in more.items()}
    assert table.frame.index.tolist() == [4, 5, 6, 7]
    assert table.notes[0] == "the sheet 'old' was not read"


def test_true_and_false_are_numbers_if_observed_and_categories_if_done(save):
    path = save("open,push,id\nTrue,True,\nFALSE,False,7\n")
    frame = files.read_table(path, Roles(actions=["push"], ignore=["id"])).frame
    assert frame.to_dict("list") == {"open": [1, 0], "push": ["True", "False"]}


REFUSED = [
    ("", "it is empty"),
    (HEADER, "no rows of data"),
    (BODY, "no column 'dose' among '007', '0'"),
    (CLEAN.replace("dose", "doses"), "no column 'dose'.*did you mean 'doses'"),
    (CLEAN.replace("load", "temp"), "columns 3 and 4 are both named 'temp'"),
    (f"{HEADER}\n{CLEAN}", "row 2, column 'temp': 'temp' is"),
    (CLEAN + "#8,0,17\n", "row 6 has 3 cells"),
    (CLEAN + "\n \nNA,0,17\n", "row 8 has 3 cells where 6 are named"),
    (CLEAN.replace("19.5", "19,5"), "row 4 has 7 cells"),
    (CLEAN.replace("1.5,café", '1.5,"café'), "row 3, column 'drug'.* runs on"),
    (CLEAN.replace("19.5", "#DIV/0!"), "row 4, column 'temp': '#DIV/0!' is not a plain number"),
    (CLEAN.replace("1310.5", '"13,10.5"'), "row 3, column 'load': '13,10.5' is not a plain"),
    (SEMICOLONS.replace(".", ",").replace("1500", "1.500"), "row 5, column 'load': '1.500'"),
    (CLEAN.replace(",1.5,", ",1.5 mg,"), "row 3, column 'dose'.*--categorical"),
    (
        CLEAN.replace("2,café", "2,Café"),
        "row 5, column 'drug': 'Café' is nearly 'café'",
    ),
    (with_column("note", ["", "ok", "", "bad"]), "row 3, column 'note': 'ok' is not.*--ignore"),
    ("run,t,temp,dose,drug\n1,0,0.5,,a\n1,1,1.5,,b\n", "column 'dose' is empty.*--ignore"),
    (with_column("", [0.1, 0.7, 0.2, 0.4]), "row 2.*no name.*--ignore 'Unnamed: 0'"),
    (CLEAN.replace("load", ""), "row 2.*no name.*--ignore 'Unnamed: 3'"),
]


@pytest.mark.parametrize(("content", "cause"), REFUSED, ids=[cause for _, cause in REFUSED])
def test_other_files_get_one_line_with_the_cause(save, content, cause):
    with pytest.raises(ValueError, match=cause) as caught:
        files.read_table(save(content), ROLES)
    assert "\n" not in str(caught.value)


def test_rows_have_the_numbers_that_a_spreadsheet_shows(save):
    text = '\nt,x,note\n0,1.5,"two\nlines"\n\n  \n1,2.5,\n,,\n2,,ok\n'
    frame = files.read_table(save(text), Roles(time="t", ignore=["note"])).frame
    assert list(frame) == ["t", "x"]
    assert frame.index.tolist() == [3, 6, 8]
    assert frame.x.isna().tolist() == [False, False, True]


def test_a_point_between_commas_is_a_decimal_point(save):
    table = files.read_table(save("t,x\n0,998\n1,1.002\n"), Roles(time="t"))
    assert table.frame.x.tolist() == [998, 1.002]


@pytest.mark.parametrize(
    ("cell", "mark", "separator"),
    [*(('"1,234"', ",", s) for s in ",;\t"), *(("1.234", ".", s) for s in ";\t")],
)
def test_a_number_that_may_be_thousands_needs_the_decimal_mark(save, cell, mark, separator):
    path, roles = save(f"t;x\n0;12\n1;{cell}\n".replace(";", separator)), Roles(time="t")
    with pytest.raises(ValueError, match="row 3, column 'x'.*--decimal"):
        files.read_observations(path, ["x"], ["t"])
    with pytest.raises(ValueError, match="row 3, column 'x'.*--decimal"):
        files.read_table(path, roles)
    assert files.read_table(path, roles, mark).frame.x.tolist() == [12, 1.234]


@pytest.mark.parametrize("sure", ["0.123", "1234.567", "1.5", "-.125", "1.002e3"])
def test_one_sure_fraction_settles_the_whole_file(save, sure):
    path = save(f"t\tx\ty\n0\t998\t1.002\n1\t1.010\t{sure}\n")
    assert files.read_table(path, Roles(time="t")).frame.x.tolist() == [998, 1.01]


@pytest.mark.parametrize(
    "times",
    [
        ["2024-01-12", "2024-01-13"],
        ["2024/01/12", "2024/01/13"],
        ["12/01/2024", "13/01/2024"],
        ["1/12/2024", "1/13/2024"],
        ["12.01.2024 00:00", "13.01.2024 00:00"],
        ["12 Jan 2024", "13 Jan 2024"],
        ["12-Jan-24", "13-Jan-24"],
        ["12/01/24", "13/01/24"],
        ["1/12/24 0:00", "1/13/24 0:00"],
        ["2024-01-12T01:00+01:00", "2024-01-13T00:00Z"],
    ],
)
def test_dates_are_read_when_they_have_one_reading(save, times):
    table = files.read_table(save(f"t,x\n{times[0]},1\n{times[1]},2\n"), Roles(time="t"))
    assert table.frame.t.tolist() == [pd.Timestamp(2024, 1, 12), pd.Timestamp(2024, 1, 13)]
    assert table.keys.t.tolist() == times


@pytest.mark.parametrize(
    ("times", "expected"),
    [
        (["9:59:59.5", "10:00:00"], [35999.5, 36000]),
        (["1700000000000000001", "1700000000000000002"], [17 * 10**17 + 1, 17 * 10**17 + 2]),
        (["01/02/2024", "02/02/2024"], "row 2.*day or the month first"),
        (["24-01-12", "24-01-13"], "row 2.*day or the year first"),
        (["08:00", "8:01"], [28800, 28860]),
        (["59:59", "1:00:00"], "row 2.*neither a number nor a date"),
        (["2024-01-12", "soon"], "row 3.*neither a number nor a date"),
        (["", "", "", "0.5", "1.5"], [np.nan] * 3 + [0.5, 1.5]),
    ],
)
def test_other_times(save, times, expected):
    path = save("t,x\n" + "".join(f"{time},1\n" for time in times))
    if isinstance(expected, str):
        with pytest.raises(ValueError, match=expected):
            files.read_table(path, Roles(time="t"))
    else:
        np.testing.assert_array_equal(files.read_table(path, Roles(time="t")).frame.t, expected)


@pytest.mark.parametrize(
    ("form", "step"),
    [
        *((form, "D") for form in ["%d %b %Y", "%d %B %Y", "%d-%b-%y", "%d/%m/%y", "%Y-%b-%d"]),
        *((form, "MS") for form in ["%m/%Y", "%m.%Y", "%m-%Y", "%b %Y", "%B %Y"]),
        *(
            (form, "7h")
            for form in ["%m/%d/%y %I:%M %p", "%Y-%m-%d %I:%M:%S %p", "%Y-%m-%d %H:%M UTC"]
        ),
        ("%Y-%m-%d %H:%M:%S,%f", "250ms"),
    ],
)
def test_a_calendar_that_starts_in_may(save, form, step):
    dates = pd.date_range("1999-05-01", periods=366, freq=step)
    path = save("t,x\n" + "".join(f'"{date}",1\n' for date in dates.strftime(form)))
    assert files.read_table(path, Roles(time="t")).frame.t.tolist() == dates.tolist()


def test_categories_may_be_numbers_and_may_differ_in_case_alone(save):
    path = save("x,arm,gene\n0.5,10,Aa\n0.1,2,aa\n0.2,,AA\n")
    table = files.read_table(path, Roles(categorical=["arm", "gene"]))
    assert table.roles.actions == ["arm", "gene"]
    assert table.frame.arm.tolist() == [10, 2, pd.NA]
    assert table.frame.gene.tolist() == ["Aa", "aa", "AA"]


def test_an_action_with_units_is_not_silently_a_set_of_categories(save):
    roles = Roles(actions=["dose"])
    table = files.read_table(save("x,dose\n1,none\n2,5 mg\n"), roles)
    assert table.frame.dose.tolist() == ["none", "5 mg"]
    with pytest.raises(ValueError, match="row 2, column 'dose'.*--categorical"):
        files.read_table(save("x,dose\n1,2 mg\n2,5 mg\n3,\n"), roles)


def test_names_match_in_another_case_and_have_one_role(save):
    path = save(f"{HEADER.upper()}\n{BODY}")
    assert files.read_table(path, ROLES).roles == Roles(["DOSE", "DRUG"], [], "RUN", "T", ())
    with pytest.raises(ValueError, match="'T' is given two roles"):
        files.read_table(path, ROLES._replace(ignore=["t"]))


@pytest.mark.parametrize(
    ("counts", "noted"),
    [([3, 1, 4, 2, 6, 5], True), ([0, 1, 2, 0, 1, 2], True), ([0, 1, 5, 0, 1, 2], False)],
)
def test_a_column_that_counts_rows_is_pointed_out(save, counts, noted):
    rows = "".join(f"{i // 3},{count}\n" for i, count in enumerate(counts))
    notes = files.read_table(save(f"run,id\n{rows}"), Roles(episode="run")).notes
    assert any("'id' only counts rows" in note for note in notes) == noted


def test_observations_are_found_by_name_and_the_rest_is_not_read(save):
    path = save("LOAD,note,note,t,temp\n1.5,a,b,007,2\n")
    table, keys = files.read_observations(path, ["temp", "load"], ["run", "t"])
    assert table.to_dict("split")["data"] == [[2, 1.5]]
    assert (list(table), keys.to_dict("list")) == (["temp", "load"], {"t": ["007"]})
    with pytest.raises(ValueError, match="no column 'Temp'"):  # one column cannot serve both
        files.read_observations(path, ["temp", "Temp"], [])


def test_parquet_gives_the_clean_table(tmp_path):
    table = pd.DataFrame(EXPECTED).astype({"temp": str, "drug": "category"})
    table["load"] = [Decimal(str(value)) for value in table.load]
    for stored in (table.set_index(["run", "t"]), table.set_index("t", drop=False), table):
        stored.to_parquet(tmp_path / "data.parquet")
        frame = files.read_table(tmp_path / "data.parquet", ROLES).frame
        assert frame.to_dict("list") == EXPECTED
        assert frame.index.tolist() == [1, 2, 3, 4]
    table.assign(dose=[[1, 2]] * 4).to_parquet(tmp_path / "data.parquet")
    with pytest.raises(ValueError, match="'dose' holds several values in a cell"):
        files.read_table(tmp_path / "data.parquet", ROLES)


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"arr_0": np.ones(3)}, r"no array 'x', only \['arr_0'\]"),
        ({"x": np.array([[1], [2, 3]], object)}, "never unpickled"),
        ({"x": np.ones(3), "action": np.ones(3)}, "'action' would not be used"),
    ],
)
def test_npz_refusals(tmp_path, arrays, cause):
    np.savez(tmp_path / "data.npz", **arrays)
    with pytest.raises(ValueError, match=cause):
        files.read_npz(tmp_path / "data.npz")


def test_truncated_and_unknown_files(save):
    arrays = io.BytesIO()
    np.savez(arrays, x=np.ones(100))
    with pytest.raises(ValueError, match="damaged, or is not a .npz file"):
        files.read_npz(save(arrays.getvalue()[:-50], "data.npz"))
    with pytest.raises(ValueError, match="damaged, or is not a Parquet file"):
        files.read_table(save(pd.DataFrame(EXPECTED).to_parquet()[:-50], "data.parquet"), ROLES)
    with pytest.raises(ValueError, match="damaged, or is not a gzip file"):
        files.read_table(save(gzip.compress(CLEAN.encode())[:-20], "data.csv.gz"), ROLES)
    with pytest.raises(ValueError, match="damaged, or is not a .xlsx file"):
        files.read_table(save(arrays.getvalue(), "data.xlsx"), ROLES)
    with pytest.raises(ValueError, match="must end in .csv"):
        files.read_table(save(CLEAN, "data.json"), ROLES)


def test_size_limits_count_what_a_file_unpacks_to(save, tmp_path, monkeypatch):
    monkeypatch.setattr(formats, "MAX_BYTES", 10_000)
    np.savez_compressed(tmp_path / "data.npz", x=np.zeros(5000))
    pd.DataFrame({"t": np.zeros(5000)}).to_parquet(tmp_path / "data.parquet")
    with pytest.raises(ValueError, match="bytes in its arrays.*limit"):
        files.read_npz(tmp_path / "data.npz")
    pd.DataFrame({"t": np.zeros(200)}).to_excel(tmp_path / "data.xlsx")
    packed = save(gzip.compress(CLEAN.encode() * 100), "data.csv.gz")
    for path in (tmp_path / "data.parquet", tmp_path / "data.xlsx", packed, save(CLEAN * 100)):
        with pytest.raises(ValueError, match="bytes.*and the limit is 10,000"):
            files.read_table(path, ROLES)


@settings(derandomize=True, max_examples=25, deadline=None)
@given(
    st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=5),
    st.sampled_from([(",", "."), (";", ","), ("\t", "."), ("\t", ","), (",", ",")]),
)
def test_numbers_come_back_exactly(tmp_path_factory, numbers, style):
    path, numbers = tmp_path_factory.getbasetemp() / "exact.csv", [*numbers, 0.5]
    pd.DataFrame({"x": numbers}).to_csv(path, sep=style[0], decimal=style[1], index_label="t")
    assert files.read_table(path, Roles(time="t")).frame.x.tolist() == numbers


@settings(derandomize=True, max_examples=25, deadline=None, database=None)
@given(
    st.lists(st.integers(-(10**12), 10**12), max_size=5),
    st.sampled_from([",.", ".,", "\xa0,", " .", "'.", "\u202f,"]),
    st.sampled_from([1234.5, 1234567]),
)
def test_thousands_may_be_grouped_if_one_number_shows_it(tmp_path_factory, whole, marks, sure):
    path, numbers = tmp_path_factory.getbasetemp() / "grouped.csv", [*whole, sure]
    cells = [f"{number:,}".translate(str.maketrans(",.", marks)) for number in numbers]
    pd.DataFrame({"x": cells, "dose": cells}).to_csv(path, sep=";", index_label="t")
    frame = files.read_table(path, Roles(["dose"], time="t")).frame
    assert frame.x.tolist() == frame.dose.tolist() == numbers


def test_a_wide_file_keeps_every_cell_in_its_place(tmp_path):
    x = np.random.default_rng(0).normal(size=(7, 300))
    x[2, 40] = np.nan
    table = pd.DataFrame(x).add_prefix("x")
    table.to_csv(tmp_path / "data.csv", index_label="t", na_rep="NA")
    frame = files.read_table(tmp_path / "data.csv", Roles(time="t")).frame
    np.testing.assert_array_equal(frame[table.columns], x)
    table.astype(object).mask(x == x[5, 211], "?").to_csv(tmp_path / "data.csv", index_label="t")
    with pytest.raises(ValueError, match="row 7, column 'x211'"):
        files.read_table(tmp_path / "data.csv", Roles(time="t"))


def rows(content):
    return list(csv.reader(io.StringIO(content.decode(), newline="")))


@settings(derandomize=True, max_examples=25, deadline=None, database=None)
@given(st.text('a=2,;" \t\r\n').map("a".__add__))
def test_any_text_is_one_cell(text):
    keys = pd.DataFrame({text: [text], "kind": pd.Categorical([text])})
    latents = files.latents_csv(np.zeros((1, 1)), keys)
    assert rows(latents) == [[text, "kind", "z0"], [text, text, "0"]]
    graph = files.graph_csv(Graph(g_a=[[1]]), [text], temporal=False)
    assert rows(graph)[1:] == [[text, "action", "z0", "1"]]


def test_a_carriage_return_is_quoted_and_lines_end_in_a_line_feed():
    content = files.latents_csv(np.zeros((1, 1)), pd.DataFrame({"run": ["a\r=2+2"]}))
    assert content == b'"run","z0"\n"a\r=2+2",0\n'


def test_plain_keys_get_no_quotes_and_latents_come_back_exactly():
    z = np.random.default_rng(0).normal(size=(3, 1)).astype(np.float32) * [[1], [1e-9], [np.nan]]
    z = z.astype(np.float32)
    for keys in (pd.DataFrame({"run": ["007", None, "a b"]}), None):
        content = files.latents_csv(z, keys)
        assert b'"' not in content
        np.testing.assert_array_equal(
            pd.read_csv(io.BytesIO(content), dtype={"z0": "f4"})[["z0"]], z
        )


def test_keys_stay_text_and_signed_numbers_stay_numbers():
    keys = ["=1+1", "@home", "-a", "+1+1", "-1", "+2.5", "007", "NA", 'a,"b"']
    content = files.latents_csv(np.zeros((9, 1)), pd.DataFrame({"=id": keys}, index=range(5, 14)))
    safe = ["'=id", "'=1+1", "'@home", "'-a", "'+1+1", *keys[4:]]
    assert [row[0] for row in rows(content)] == safe


def test_graph_rows_run_from_parent_to_child():
    graph = Graph(g_z=[[0, 0], [1, 0]], g_a=[[1], [0]])
    table = rows(files.graph_csv(graph, ["=push"], temporal=True))
    assert len(table) == 1 + 6
    assert [row for row in table if row[-1] != "0"] == [
        ["parent", "kind", "child", "edge"],
        ["z0", "latent", "z1", "1"],
        ["'=push", "action", "z0", "1"],
    ]
    assert len(rows(files.graph_csv(Graph(g_a=[[1], [0]]), ["push"], temporal=False))) == 1 + 2
