"""Checks that the benchmark's models each run as one device part, and match the CPU.

python -m gpu.models [NAME...]
"""

import sys

from gpu import devices

import azolla
from bench.accuracy import TOLERANCE, relative_error
from bench.calls import play
from bench.prepare import prepare
from bench.workloads import WORKLOADS

NAMES = ["resnet50", "mobilenetv3", "minilm", "vit", "ocr-det", "ocr-cls", "ocr-rec", "llama"]


def run(session, calls):
    names = [output.name for output in session.get_outputs()]
    return play(calls, lambda feeds: dict(zip(names, session.run(None, feeds), strict=True)))


def check(name):
    workload = WORKLOADS[name]
    calls = workload.scenario.checked(name)
    # PoCL is slow, so models without state run on their smallest inputs alone.
    if not any(call.carried for call in calls):
        calls = sorted(calls, key=lambda call: sum(x.size for x in call.feeds.values()))
    calls = calls[: 1 if name.startswith("vit") else 2]
    session = devices.load(workload.path, fallback=True)
    expected = run(azolla.InferenceSession(workload.path), calls)
    error = max(
        relative_error(got[output], wanted[output])
        for got, wanted in zip(run(session, calls), expected, strict=True)
        for output in wanted
    )
    parts = devices.part_count(session)
    del session
    devices.load(workload.path)  # It fails if any node is left to the CPU.
    print(f"{workload.title}: {parts} device part, {error:.1e} from the CPU", flush=True)
    return parts == 1 and error < TOLERANCE


if __name__ == "__main__":
    chosen = sys.argv[1:] or NAMES
    prepare(chosen)
    sys.exit([check(name) for name in chosen].count(False))
