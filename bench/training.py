"""`python -m bench.training [MODEL...]` trains beside PyTorch eager, and compares step by step.

Both start from the same weights and take the same batches, with cross-entropy and AdamW. They take
turns, so a change in the machine's speed falls on both.
"""

import argparse
import statistics
import sys
from contextlib import closing

import azolla
import azolla.training
from bench import cache, prepare, steps

MODELS = ("mobilenetv3", "minilm")

# The first steps allocate memory and compile.
_WARM_UP = 2
_LOSS_TOLERANCE = 1e-3
_MEBIBYTE = 2**20


def _load(name: str, threads: int) -> steps.Step:
    options = azolla.SessionOptions()
    options.intra_op_num_threads = threads
    optimizer = azolla.training.AdamW(steps.LEARNING_RATE)
    trainer = azolla.training.Trainer(
        cache.model_path(name), optimizer=optimizer, sess_options=options
    )
    return trainer.train_step


def _train(name: str, threads: int, count: int) -> list[tuple[steps.Report, steps.Report]]:
    ours = [sys.executable, "-m", "bench.training", "--serve", name, "--threads", str(threads)]
    python = cache.root() / "export-env" / "bin" / "python"
    theirs = [str(python), "-m", "bench.export.training", name, str(threads)]
    with (
        closing(steps.StepProcess(ours)) as own,
        closing(steps.StepProcess(theirs, foreign=True)) as peer,
    ):
        return [(own.step(), peer.step()) for _ in range(count)]


def _print_row(title: str, ours: float, theirs: float, verdict: str) -> None:
    print(f"{title:<32}{ours:>10.0f}{theirs:>10.0f}  {verdict}")


def _report(pairs: list[tuple[steps.Report, steps.Report]]) -> bool:
    """Prints the comparison, and says whether the losses agree."""
    print(f"{'':<32}{'Azolla':>10}{'PyTorch':>10}")
    differences = [abs(ours.loss / theirs.loss - 1) for ours, theirs in pairs]
    for number, ((ours, theirs), difference) in enumerate(zip(pairs, differences, strict=True), 1):
        title = f"loss at step {number}"
        print(f"{title:<32}{ours.loss:>10.6f}{theirs.loss:>10.6f}  {difference:.0e} apart")

    own, peer = (
        1000 * statistics.median(pair[side].seconds for pair in pairs[_WARM_UP:]) for side in (0, 1)
    )
    _print_row("median step, ms", own, peer, f"{peer / own:.2f} times as fast")
    own, peer = (report.peak_bytes / _MEBIBYTE for report in pairs[-1])
    _print_row("peak of the process, MiB", own, peer, f"{own / peer:.0%}")
    own, peer = ((report.peak_bytes - report.import_bytes) / _MEBIBYTE for report in pairs[-1])
    _print_row("less imports and data, MiB", own, peer, f"{own / peer:.0%}")
    return all(difference <= _LOSS_TOLERANCE for difference in differences)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.training", description=__doc__)
    parser.add_argument("models", nargs="*", metavar="MODEL", help=" or ".join(MODELS))
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--steps", type=int, default=12)
    parser.add_argument("--serve", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.serve:
        steps.serve(arguments.serve, lambda: _load(arguments.serve, arguments.threads))
        return 0
    if unknown := set(arguments.models) - set(MODELS):
        parser.error(f"there is no model {min(unknown)}; there are {', '.join(MODELS)}")
    if arguments.steps <= _WARM_UP:
        parser.error(f"--steps must be more than {_WARM_UP}")

    status = 0
    for name in [f"{model}-training" for model in arguments.models or MODELS]:
        if prepare.prepare([name]):
            print(f"{name} could not be prepared", file=sys.stderr)
            status = 1
            continue
        print(f"\n{name}: {cache.model_source(name)}; {arguments.threads} threads")
        if not _report(_train(name, arguments.threads, arguments.steps)):
            print(f"The losses are more than {_LOSS_TOLERANCE:g} apart", file=sys.stderr)
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
