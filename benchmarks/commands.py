"""Time every dyadscope command at four sizes, and print Markdown tables. See docs/benchmarks.md."""

import argparse
import os
import re
import shutil
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import groupby
from pathlib import Path

from cases import CASES, SIZES, START_UP, Case, Input
from processes import DYADSCOPE, Failed, Usage, measure
from tabulate import tabulate

from experiments.cli import COMMANDS

START_UP_REPEATS = 5
START_UP_SHARE = 0.25


class Bench:
    """Inputs and results of one size, in a folder."""

    def __init__(self, folder: Path, size: str) -> None:
        self.folder, self.size = folder / size, size

    def command(self, case: Case) -> list[object]:
        """The command line, with all that it reads in place and nothing of its own from an earlier run."""
        count, seconds = case.input.shape(self.size)
        fields = {"input": self._written(case.input), "out": self._out(case.name), "seconds": seconds}
        fields |= {"count": count, "children": count // 2}
        if case.after:
            fields["before"] = self._out(case.after)
            if not self._out(case.after).exists():
                measure(self.command(next(other for other in CASES if other.name == case.after)))
        shutil.rmtree(self._out(case.name), ignore_errors=True)
        for pattern in ("cache", "files/recordings.csv", "files/study.yaml"):
            for path in self._written(case.input).glob(pattern):
                shutil.rmtree(path) if path.is_dir() else path.unlink()
        words: list[object] = [DYADSCOPE, case.command]
        for word in case.arguments.split():
            filled = Path(word.format_map(fields))
            words += sorted(filled.parent.glob(filled.name)) if "*" in word else [filled]
        return words

    def _out(self, name: str) -> Path:
        return self.folder / "-".join(re.findall(r"\w+", name))

    def _written(self, source: Input) -> Path:
        count, seconds = source.shape(self.size)
        path = self.folder / f"{source.write and source.write.__name__}-{count}-{seconds}"
        if source.write and not path.exists():
            with ProcessPoolExecutor(1) as apart:  # so that this process stays small
                apart.submit(source.write, partial := path.with_name("partial"), count, seconds).result()
            partial.rename(path)
        return path


def time_cases(cases: list[Case], sizes: list[str], folder: Path, keep: bool) -> dict[tuple[str, str], Usage]:
    """A case that fails is left out, and the others go on."""
    usages = {}
    for _, alike in groupby(cases, lambda case: case.input):
        group = list(alike)
        for size in sizes:
            bench = Bench(folder, size)
            for case in group:
                try:
                    usages[case.name, size] = said = measure(bench.command(case))
                except Failed as failure:
                    print(failure, file=sys.stderr)
                else:
                    print(f"{case.name}, {SIZES[size]}: {said}", file=sys.stderr, flush=True)
            if not keep:
                shutil.rmtree(bench.folder)
    return usages


def sizes_table(cases: list[Case], sizes: list[str], usages: dict[tuple[str, str], Usage]) -> str:
    grown = [size for size in ("more", "longer") if {size, "base"} <= set(sizes)]
    rows = []
    for case in cases:
        (count, seconds), base = case.input.base, usages.get((case.name, "base"))
        row = [case.name, f"{count} × {seconds:g} s" + " †" * case.input.reduced]
        row += [str(usages.get((case.name, size), "failed")) for size in sizes]
        rows.append(row + [_growth(base, usages.get((case.name, size))) for size in grown])
    columns = [
        "Command",
        "Input at 1×",
        *(SIZES[size] for size in sizes),
        *(f"Growth, {SIZES[size][4:]}" for size in grown),
    ]
    return (
        "Each size gives wall seconds / CPU seconds / peak MB. Growth gives CPU time / memory, "
        "from 1× to 10×.\n† marks an input smaller than the paper's.\n\n" + _markdown(rows, columns)
    )


def _growth(base: Usage | None, large: Usage | None) -> str:
    if not (base and large):
        return ""
    return f"{large.cpu_s / base.cpu_s:.1f}× / {large.peak_mb / base.peak_mb:.1f}×"


def start_up_table(folder: Path) -> str:
    """The commands take turns, so that a slow spell of the machine falls on all alike."""
    bench = Bench(folder, "small")
    commands: dict[str, list[object]] = {"import lightning": [sys.executable, "-c", "import lightning"]}
    commands["--help"] = [DYADSCOPE, "--help"]
    commands |= {case.name: bench.command(case) for case in START_UP}
    rounds = [[measure(command).wall_s for command in commands.values()] for _ in range(START_UP_REPEATS)]
    seconds = [min(times) for times in zip(*rounds, strict=True)]
    rows = [
        [name, f"{one:.2f}", f"{one / seconds[0]:.0%}"] for name, one in zip(commands, seconds, strict=True)
    ]
    return (
        f"Start-up: the whole command on its small input, best of {START_UP_REPEATS}. "
        f"The target is under {START_UP_SHARE:.0%}.\n\n"
        + _markdown(rows, ["Command", "Seconds", "Share of `import lightning`"])
    )


def _markdown(rows: list[list[str]], columns: list[str]) -> str:
    return tabulate(rows, columns, tablefmt="github", disable_numparse=True)


def main() -> None:
    if missing := COMMANDS.keys() - {case.command for case in CASES}:
        sys.exit(f"No benchmark for: {', '.join(sorted(missing))}. Add a case to benchmarks/cases.py.")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=[*COMMANDS, "start-up"], default=[*COMMANDS, "start-up"])
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    parser.add_argument("--keep", type=Path, help="a folder in which inputs and results stay, for profiling")
    options = parser.parse_args()
    os.environ.setdefault("DYADSCOPE_MODELS", str(Path(__file__).parents[1] / ".models"))  # never download
    cases, started = [case for case in CASES if case.command in options.only], time.perf_counter()
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        usages = time_cases(cases, options.sizes, folder, bool(options.keep))
        if cases:
            print(sizes_table(cases, options.sizes, usages), flush=True)
        if "start-up" in options.only:
            print(f"\n{start_up_table(folder)}")
    print(f"Done in {(time.perf_counter() - started) / 60:.1f} minutes.", file=sys.stderr)
    if failed := len(cases) * len(set(options.sizes)) - len(usages):
        sys.exit(f"Cases that failed: {failed}.")


if __name__ == "__main__":
    main()
