"""The comparisons that study.yaml asks for."""

from collections.abc import Sequence

from dyadscope.errors import require, suggest
from dyadscope.gaze.layouts.roster import MAX_GROUPS, RosterEntry
from dyadscope.gaze.study import Case
from dyadscope.io.spelling import label_key, name_key
from dyadscope.io.study_settings import Settings

KEYS = ("control", "cases")


def read_cases(settings: Settings, entries: Sequence[RosterEntry]) -> list[Case]:
    """The comparisons in `cases`, or by default each other group against the controls."""
    groups = {label_key(entry.group): entry.group for entry in entries}
    names = ", ".join(sorted(groups.values()))
    require(len(groups) > 1, f"participants.csv needs two groups or more to compare, and has only: {names}.")

    def group(name: str) -> str:
        require(
            label_key(name) in groups,
            f"{settings.place}: there is no group {name!r}. {suggest(name, groups.values())}",
        )
        return groups[label_key(name)]

    named = settings.text("control") or groups.get("control")
    require(
        named, f"{settings.place}: name the control group, as in `control: NAME`. The groups are {names}."
    )
    control = group(str(named))
    if isinstance(settings.values.get("cases"), dict):
        listed = settings.section("cases")
    else:
        listed = Settings(f"{settings.place}, cases", dict.fromkeys(map(group, settings.texts("cases"))))
    require(len(listed.values) <= MAX_GROUPS, f"{listed.place}: list {MAX_GROUPS} cases at most.")
    if not listed.values:
        return [Case(name, name, control) for name in sorted(groups.values()) if name != control]

    cases = []
    for name in listed.values:
        section = listed.section(name).folded()
        section.allow(["group", "only", "all_controls"])
        only = _covariate_filter(section.section("only"), entries)
        case = Case(name, group(section.text("group") or name), control, only, section.flag("all_controls"))
        require(case.group != control, f"{section.place}: {control} is the control group. Name another.")
        cases.append(case)
    return cases


def _covariate_filter(section: Settings, entries: Sequence[RosterEntry]) -> dict[str, str]:
    only = {name_key(covariate): section.text(covariate) or "" for covariate in section.values}
    Settings(section.place, only).allow(entries[0].covariates)
    for covariate, value in only.items():
        held = {entry.covariates[covariate] for entry in entries}
        require(
            label_key(value) in map(label_key, held),
            f"{section.place}: nobody's {covariate} is {value!r}. {suggest(value, held)}",
        )
    return only
