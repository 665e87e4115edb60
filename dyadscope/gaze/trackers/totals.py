"""Refusing the row of totals or means that a spreadsheet adds below the samples."""

import re
from collections.abc import Sequence

import numpy as np

from dyadscope.errors import require
from dyadscope.io.spelling import name_key
from dyadscope.io.tables import Table

_LABEL = re.compile(r"(.* )?((sub)?totals?|totaal|sum|summe|gesamt|ergebnis|mean|average|avg|median|count):?")


def refuse_totals(
    table: Table, rows: np.ndarray, columns: Sequence[np.ndarray], names: Sequence[str] = ()
) -> None:
    """Refuse the last of `rows` if it sums up the others, or stands alone under a name such as Total.

    `columns` are the times, then x and y if there are points.
    """
    labelled = len(rows) == 1 and any(_LABEL.fullmatch(name_key(name)) for name in names)
    require(
        not (labelled or _sums_up([values[rows] for values in columns])),
        f"{table.place(rows[-1])}: this is a row of totals or means, not a sample. Remove it.",
    )


def _sums_up(columns: Sequence[np.ndarray]) -> bool:
    if len(columns[0]) < 6 or any(np.isnan(values[:-1]).all() for values in columns):
        return False

    def is_near(total: float, last: float) -> bool:
        return bool(last and abs(total - last) <= 1e-3 * abs(last))

    times, *_ = columns
    with np.errstate(over="ignore", invalid="ignore"):  # a placeholder may be the largest number there is
        sums = [is_near(np.nansum(values[:-1]), values[-1]) for values in columns]
        means = [is_near(np.nanmean(values[:-1]), values[-1]) for values in columns]
    # One column can match by chance, and a steady look is its own mean.
    return bool(
        sum(sums) >= 2
        or (sums[0] and times[-1] > 1.5 * times[-2] > 0)
        or (len(means) > 1 and all(means) and times[-1] < times[-2])
    )
