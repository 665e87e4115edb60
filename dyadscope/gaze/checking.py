"""`dyadscope check` for a gaze study."""

from pathlib import Path

import numpy as np

from dyadscope.errors import Problems
from dyadscope.gaze.evaluation.quality import by_group, headcount, quality_notices
from dyadscope.gaze.evaluation.splitting import TEST_SHARE, VAL_SHARE, draw_split
from dyadscope.gaze.loading import read_study
from dyadscope.gaze.preprocessing.encoding import choose_inputs
from dyadscope.reports.blocks import SIMULATED, ReportTable


def check(root: Path, problems: Problems) -> list[str | ReportTable]:
    study = read_study(root, problems)
    whole = not problems.errors
    if not study.participants:
        return []
    summary: list[str | ReportTable] = [f"{SIMULATED}\n"] if study.simulated else []
    summary.append(by_group(study))
    problems.notices += quality_notices(study)
    with problems.collect():
        inputs = choose_inputs(study.sequences, None)
        usable = study.usable_for(inputs)
        problems.notices += usable.notices[len(study.notices) :]
        regions = sorted({name for sequence in study.sequences.values() for name in sequence.region_names})
        summary.append(
            f"Regions: {', '.join(regions)}." if inputs == ["regions"] else "Input: gaze movement."
        )
        if covariates := next(iter(study.participants.values())).covariates:
            summary.append(f"Covariates, checked as confounds: {', '.join(covariates)}.")
        for case in study.cases if whole else ():
            with problems.collect(f"{case.name} against {case.control}"):
                split = draw_split(
                    usable, usable.labels(case), TEST_SHARE, VAL_SHARE, np.random.default_rng(0)
                )
                summary.append(
                    f"{case.name} against {case.control}: "
                    f"{headcount(usable, split.train, noun=True)} to train, "
                    f"{headcount(usable, split.val)} to validate and {headcount(usable, split.test)} to test."
                )
    return summary
