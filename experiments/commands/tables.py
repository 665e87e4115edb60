"""Run a paper's experiments on a study, and write its tables as Markdown, CSV and LaTeX.

tal: Tables 2, 3 and 4 of the localization paper. fxs: Table 1 of the gaze paper.
Each stands beside our default. Repeat the command to resume.
"""

from dyadscope.errors import Problems
from dyadscope.reports.blocks import SIMULATED
from experiments.arguments import command_parser
from experiments.paper_tables import write_tables
from experiments.sweeps import running
from experiments.sweeps.definition import Sweep
from experiments.sweeps.search import Search
from experiments.task import task_named, tasks

_SHORT = "Short form: training is cut far short of the paper's, so these scores do not rank the methods."


def main(args: list[str]) -> None:
    parser = command_parser("tables", __doc__)
    parser.add_argument("task", choices=tasks())
    parser.add_argument("--short", action="store_true", help="few epochs, seeds and splits: minutes on a CPU")
    running.add_options(parser)
    options, passed = parser.parse_known_args(args)
    paper, name = task_named(options.task).paper_tables, f"tables_{options.task}" + "_short" * options.short
    search = Search(Sweep.named(name), None, 0)
    with running.runner_for(search, name.replace("_", "-"), options, passed) as runner:
        trials = runner.run(paper.options_for)
        Problems([f"{trial.folder}: {trial.error}" for trial in trials if not trial.finished]).raise_errors()
        tables, notes = paper.tables([(trial.values, trial.run) for trial in trials])
        notes = [SIMULATED] * trials[0].run.metrics["simulated"] + [_SHORT] * options.short + notes
        print(write_tables(runner.folder.path, tables, notes))
        print(f"Tables: {runner.folder.path / 'tables'}.md, .csv and .tex")
