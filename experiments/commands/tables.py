"""Run a paper's experiments on a study, and write its tables as Markdown, CSV and LaTeX.

tal: Tables 2, 3 and 4 of the localization paper. fxs: Table 1 of the gaze paper.
Each stands beside our default. Repeat the command to resume.
"""

import importlib
import logging

from dyadscope.errors import Problems
from dyadscope.reports.blocks import SIMULATED
from dyadscope.runs import reading
from experiments.arguments import command_parser
from experiments.sweeps import running
from experiments.sweeps.definition import Sweep
from experiments.sweeps.search import Search
from experiments.tables.forecast import in_words, seconds_left
from experiments.tables.writing import write_tables

log = logging.getLogger("dyadscope")

_PAPERS = {"tal": "experiments.tables.behaviour", "fxs": "experiments.tables.gaze"}
_SHORT = "Short form: training is cut far short of the paper's, so these figures do not rank the methods."


def main(args: list[str]) -> None:
    parser = command_parser("tables", __doc__)
    parser.add_argument("task", choices=_PAPERS)
    parser.add_argument("--short", action="store_true", help="few epochs, seeds and splits: minutes on a CPU")
    running.add_options(parser)
    options, passed = parser.parse_known_args(args)
    paper, name = (
        importlib.import_module(_PAPERS[options.task]),
        f"tables_{options.task}" + "_short" * options.short,
    )
    search = Search(Sweep.named(name), None, 0)
    with running.runner_for(search, name.replace("_", "-"), options, passed) as runner:
        log.info("Timing a few steps of each model.")
        log.info(f"Expect this to take roughly {in_words(seconds_left(runner, paper))}.")
        trials = runner.run(paper.options_for)
        Problems([f"{trial.folder}: {trial.error}" for trial in trials if not trial.finished]).raise_errors()
        with reading(runner.ledger.folder):
            tables, notes = paper.tables(trials)
            notes = [SIMULATED] * trials[0].run.metrics["simulated"] + [_SHORT] * options.short + notes
        print(write_tables(runner.ledger.folder, tables, notes))
        print(f"Tables: {runner.ledger.folder / 'tables'}.md, .csv and .tex")
