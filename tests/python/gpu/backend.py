"""Runs the ONNX backend tests on the device: `python -m gpu.backend [--every N] [--jobs N]`.

Each case runs with CPU fallback disabled, and one that is refused runs again with it enabled. No
result may be wrong, and the device must run most cases alone.
"""

import argparse
import collections
import multiprocessing
import os
import sys

import backend_cases
from conformance.test_backend import EXPECTED_FAILURES, assert_similar
from gpu import devices

import azolla
import azolla.backend

LEAST_SHARE = 0.7
ALONE, HELPED, WRONG, EXCUSED = "on the device", "with the CPU", "wrong", "wrong on the CPU too"


def run_case(name, fallback):
    case = backend_cases.load(name)
    options = azolla.SessionOptions()
    options.intra_op_num_threads = 1
    options.add_session_config_entry("session.disable_cpu_ep_fallback", str(int(not fallback)))
    model = azolla.backend.prepare(case.model, sess_options=options, providers=[devices.PROVIDER])
    for inputs, expected in case.data_sets:
        assert_similar(list(model.run(inputs)), expected, case.rtol, case.atol)


def judge(name):
    """The name, its outcome, and why the device did not run it alone."""
    if name in EXPECTED_FAILURES:
        return name, EXCUSED, ""
    refusal = ""
    for fallback, outcome in (False, ALONE), (True, HELPED):
        try:
            run_case(name, fallback)
        except Exception as error:
            if fallback or "disable_cpu_ep_fallback" not in str(error):
                return name, WRONG, str(error)
            refusal = str(error).rpartition(": ")[2]
        else:
            return name, outcome, refusal


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--every", type=int, default=1, metavar="N", help="run one case in N")
    parser.add_argument("--jobs", type=int, default=min(os.cpu_count(), 8), metavar="N")
    parser.add_argument("--only", default="", metavar="TEXT", help="run the cases named like this")
    arguments = parser.parse_args()
    if devices.PROVIDER not in azolla.get_available_providers():
        sys.exit(f"{devices.PROVIDER} is unavailable; `azolla devices` says why")
    names = [name for name in backend_cases.names() if arguments.only in name][:: arguments.every]
    outcomes, refusals = collections.Counter(), collections.Counter()
    with multiprocessing.get_context("spawn").Pool(arguments.jobs) as pool:
        for name, outcome, detail in pool.imap_unordered(judge, names):
            outcomes[outcome] += 1
            if outcome == HELPED:
                refusals[detail] += 1
            if outcome == WRONG:
                print(f"{name}: {detail}", flush=True)
    for reason, count in refusals.most_common():
        print(f"{count:5} refused: {reason}")
    for outcome in ALONE, HELPED, EXCUSED, WRONG:
        print(f"{outcomes[outcome]:5} {outcome} ({outcomes[outcome] / len(names):.1%})")
    sys.exit(outcomes[WRONG] > 0 or outcomes[ALONE] < LEAST_SHARE * len(names))


if __name__ == "__main__":
    main()
