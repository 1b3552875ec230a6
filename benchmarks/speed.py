"""Seconds a round for fedseg, the peer and the limit, side by side. --whole: a run against one with no FLARE."""

import json
import subprocess
import sys
import time
from itertools import pairwise
from math import ceil
from pathlib import Path
from statistics import fmean, median
from tempfile import TemporaryDirectory

import torch
import typer
from common import SURGERY_FRAMES, SURGERY_PLAN, Simulated, simulate, synthetic_site

from fedseg.data.site import Site
from fedseg.federation.cores import available_cores
from fedseg.learning.device import has_bfloat16


def script(name: str, *arguments: object) -> tuple[float, str]:
    """Its seconds and its output."""
    began = time.monotonic()
    command = [sys.executable, Path(__file__).with_name(name), *map(str, arguments)]
    output = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    return time.monotonic() - began, output


def row(title: str, seconds: float, rounds: list[float]) -> float:
    """Print a contender's median round. Round 1 counts as start-up, as far as it is the slower."""
    steady = median(rounds[1:])
    spread = f"{min(rounds[1:]):.1f} to {max(rounds[1:]):.1f}"
    print(f"| {title} | {steady:.1f} | {spread} | {seconds - sum(rounds[1:]) - steady:.0f} |", flush=True)
    return steady


def script_row(title: str, name: str, *arguments: object) -> float:
    seconds, output = script(name, *arguments)
    return row(title, seconds, [end - start for start, end in pairwise(json.loads(output))])


def print_breakdown(run: Simulated, sites: int) -> None:
    """The mean site's round. What it did not log, it spent idle until the others and the server were done."""
    timings = run.timings(r"(?!server)\S+")
    names = dict.fromkeys(name for one in timings for name in one)
    parts = {name: fmean(one[name] for one in timings if name in one) for name in names}
    parts["waiting for the other sites and the server"] = fmean(run.rounds[1:]) - sum(parts.values())
    print(
        f"\nA site's round, as the mean of {sites}: "
        + ", ".join(f"{name} {value:.2f} s" for name, value in parts.items())
    )


def compare_rounds(data: Path, work: Path, rounds: int) -> None:
    sites = [Site.read(path) for path in data.iterdir()]
    steps = sum(ceil(len(site.splits["training"]) / 8) for site in sites)
    print("| | Seconds a round | Range | Start-up and end |\n|---|---|---|---|")
    peer = script_row("Peer, float32", "peer.py", data, work / "peer", rounds)
    for precision in ["float32", "bfloat16"] if has_bfloat16(torch.device("cpu")) else ["float32"]:
        ours, runs = {}, {}
        for compiled in ("false", "true"):
            overrides = [*SURGERY_PLAN, f"rounds={rounds}", f"precision={precision}", f"compile={compiled}"]
            run = runs[compiled] = simulate(data, work / f"{precision}-{compiled}", overrides)
            ours[compiled] = row(f"fedseg, {precision}, compile={compiled}", run.seconds, run.rounds)
        limit = min(
            script_row(
                f"Limit, {precision}, compiled, {count} processes", "limit.py", steps, 2, count, precision, "compile"
            )
            for count in sorted({available_cores(), 1}, reverse=True)
        )
        for compiled, seconds in ours.items():
            print(f"\n{precision}, compile={compiled}: {peer / seconds:.2f} times as fast as the peer, ", end="")
            print(f"and {seconds / limit:.2f} times the limit.", end="")
            print_breakdown(runs[compiled], len(sites))


def compare_whole_runs(data: Path, work: Path) -> None:
    overrides = [*SURGERY_PLAN, "rounds=20"]
    ours = simulate(data, work / "whole", overrides)
    print(f"fedseg simulate: {ours.seconds:.0f} s, iou_present {ours.results['test']['iou_present']:.3f}", flush=True)
    seconds, scores = script("unfederated.py", data, work / "cache", *overrides)
    print(f"No FLARE: {seconds:.0f} s, iou_present {json.loads(scores)['iou_present']:.3f}")
    print(f"fedseg takes {ours.seconds / seconds:.2f} times as long.")


def main(data: Path | None = None, rounds: int = 4, whole: bool = False) -> None:
    """--data is the surgery benchmark's four sites. Without it, synthetic sites of the same sizes stand in."""
    with TemporaryDirectory() as scratch:
        work = Path(scratch)
        if data is None:
            data = work / "sites"
            for number, frames in enumerate(SURGERY_FRAMES, 1):
                synthetic_site(data / f"site-{number}", number, frames)
        if whole:
            compare_whole_runs(data, work)
        else:
            compare_rounds(data, work, rounds)


if __name__ == "__main__":
    typer.run(main)
