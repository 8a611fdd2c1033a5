"""The table and the plot of detection.py's runs."""

from collections import defaultdict
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

RECORDED = "YOLOv5n from COCO weights, recorded (seconds scaled)"


def _by_task(runs: list[dict]) -> dict[str, dict[str, list[dict]]]:
    tasks = defaultdict(lambda: defaultdict(list))
    for run in runs:
        quickest = min(other["peer_seconds"] for other in runs if other["task"] == run["task"])
        tasks[run["task"]][RECORDED] = [{"ap": run["peer_ap"], "seconds": quickest}]
        tasks[run["task"]][run["method"]].append(run)
    return tasks


def _mean(runs: list[dict], key: str) -> np.ndarray:
    return np.mean([run[key] for run in runs], axis=0)


def table(runs: list[dict]) -> str:
    lines = [
        "| task | method | runs | AP | 95% interval | AP50 | seconds | share of recorded | GB |",
        "|---|---|---|---|---|---|---|---|---|",
    ]
    for task, methods in _by_task(runs).items():
        for method, some in methods.items():
            ap, seconds = f"{_mean(some, 'ap'):.3f}", f"{_mean(some, 'seconds'):.0f}"
            cells = [task, method, "", ap, "", "", seconds, "", ""]
            if method != RECORDED:
                share = _mean(some, "seconds") / _mean(some, "peer_seconds")
                cells[2], cells[5] = str(len(some)), f"{_mean(some, 'ap50'):.3f}"
                cells[7:] = f"{share:.3f}", f"{max(run['gigabytes'] for run in some):.1f}"
            if method != RECORDED and "interval" in some[0]:
                cells[4] = "{:.2f} to {:.2f}".format(*_mean(some, "interval"))
            lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)


def plot(runs: list[dict], path: Path) -> None:
    tasks = _by_task(runs)
    names = list(dict.fromkeys(method for methods in tasks.values() for method in methods))
    figure = Figure((2.4 * len(tasks) + 1, 3.8), layout="constrained")
    panels = figure.subplots(1, len(tasks), sharex=True, sharey=True, squeeze=False)[0]
    marks = {}
    for panel, (task, methods) in zip(panels, tasks.items(), strict=True):
        for method, some in methods.items():
            style = f"C{names.index(method)}{'s' if 'YOLO' in method else 'o'}"
            (marks[method],) = panel.semilogx(_mean(some, "seconds"), _mean(some, "ap"), style)
        panel.set(title=task, xlabel="training seconds")
        panel.grid(alpha=0.3)
    panels[0].set_ylabel("AP on the test set")
    figure.legend(marks.values(), marks, loc="outside lower center", ncols=3, frameon=False)
    figure.savefig(path, dpi=110)
