"""The device that the GPU tests use: that of AZOLLA_TEST_PROVIDER if it is a GPU, else OpenCL's."""

import os
import re

import support

import azolla

PROVIDER = support.PROVIDER if support.PROVIDER in support.GPU_KINDS else "OpenCLExecutionProvider"
KIND = support.GPU_KINDS[PROVIDER]

# Otherwise PoCL compiles each kernel a second time, when it is first launched.
os.environ.setdefault("POCL_WORK_GROUP_SPECIALIZATION", "0")


def load(model, fallback=False, options=None, **provider_options):
    """A session of a model or a path on the device."""
    options = options or azolla.SessionOptions()
    options.add_session_config_entry("session.disable_cpu_ep_fallback", str(int(not fallback)))
    source = model.SerializeToString() if hasattr(model, "graph") else model
    session = azolla.InferenceSession(source, options, [(PROVIDER, provider_options)])
    assert session.get_providers()[0] == PROVIDER
    return session


def part_count(session):
    return len(re.findall(r"^%[\d, %]+ = call\(", session.get_plan(), re.MULTILINE))
