import math

from gaze_studies import rows_of

from experiments.paper_tables import PaperTable, Spread, write_tables


def test_labels_stay_text_and_undefined_figures_stay_undefined(tmp_path):
    label = "=a|b <i>\\input{x} 5%"
    spreads = [Spread.of([0.2, None, 0.4]), Spread.of([math.nan]), Spread.of([0.5])]
    table = PaperTable("Table 1", "Scores.", ["x", "y", "z"], {(label, "rnn_128"): spreads}, "behaviour", 2)
    markdown = write_tables(tmp_path, [table], ["Simulated."])

    row = markdown.splitlines()[-1]
    assert [cell.strip() for cell in row.split(" | ")[1:]] == [
        "rnn_128",
        "0.30 ± 0.14",
        "undefined",
        "0.50 |",
    ]
    assert r"=a\|b \<i\>\\input{x} 5%" in row
    latex = (tmp_path / "tables.tex").read_text()
    assert r"=a\textbar{}b \textless{}i\textgreater{}\textbackslash{}input\{x\} 5\% & rnn\_128" in latex
    assert r"0.30 $\pm$ 0.14" in latex and "Simulated." in latex
    rows = rows_of(tmp_path / "tables.csv")
    assert [(row["behaviour"], row["n"], row["note"]) for row in rows] == [
        (f"'{label}", n, "Simulated.") for n in "201"
    ]
    assert rows[1]["mean"] == ""
