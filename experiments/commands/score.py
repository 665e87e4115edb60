"""Compare two codings, by a model or a person: AP, kappa, ICC and bias.

Each is a study, an ActivityNet JSON file, or any file that `dyadscope events` reads.
With no OTHER, a study's second coder is compared with its first. A model is scored only on people whom it
was not trained on.
"""

from pathlib import Path

from dyadscope.io.storage import to_json
from experiments.arguments import command_parser
from experiments.scoring import ScoreOptions, score_codings, score_tables


def main(args: list[str]) -> None:
    parser = command_parser("score", __doc__)
    parser.add_argument("truth", type=Path, metavar="TRUTH")
    parser.add_argument("other", type=Path, nargs="?", metavar="OTHER")
    parser.add_argument("--json", action="store_true", help="print JSON, with null for an undefined metric")
    ScoreOptions.add_to(parser)
    options = parser.parse_args(args)
    result = score_codings(options.truth, options.other, ScoreOptions.of(options))
    print(to_json(result) if options.json else "\n".join(map(str, score_tables(result))), end="")
