"""DFT, STFT, the windows and MelWeightMatrix."""

import numpy as np
import pytest
from support import assert_same, check, f32, i64, load, normal, run, single_node

import azolla

LENGTHS = [1, 2, 7, 8, 60, 67, 122, 400, 1031, 8192]


def as_complex(x):
    return x[..., 0] + 1j * x[..., 1].astype(np.float64) if x.shape[-1] == 2 else x[..., 0]


def as_parts(x, dtype):
    return np.stack([x.real, x.imag], -1).astype(dtype)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("length", LENGTHS)
def test_complex_transforms(length, dtype):
    x = normal(19, length, 2, dtype=dtype)
    check(*single_node("DFT", [x]), [as_parts(np.fft.fft(as_complex(x)), dtype)])
    check(*single_node("DFT", [x], inverse=1), [as_parts(np.fft.ifft(as_complex(x)), dtype)])


@pytest.mark.parametrize("length", LENGTHS)
def test_one_sided_transforms_crop_or_pad(length):
    x, spectrum = normal(2, 50, 3, 1), normal(2, 50, 3, 2)
    model, feeds = single_node("DFT", [x, i64(length), i64(1)], onesided=1)
    check(model, feeds, [as_parts(np.fft.rfft(as_complex(x), length, 1), np.float32)])
    model, feeds = single_node("DFT", [spectrum, i64(length), i64(1)], onesided=1, inverse=1)
    check(model, feeds, [f32(np.fft.irfft(as_complex(spectrum), length, 1))[..., None]])


def test_length_changes_between_runs():
    session = load(single_node("DFT", [normal(1, 4, 1)], dynamic=True, opset=17)[0])
    for length in (4, 9, 71, 4):
        x = normal(2, length, 1)
        assert_same(session.run(None, {"x0": x}), [as_parts(np.fft.fft(x[..., 0]), np.float32)])


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize(("parts", "onesided"), [(1, 1), (1, 0), (2, 0)])
def test_stft(parts, onesided, dtype):
    x, window = normal(2, 300, parts, dtype=dtype), normal(20, dtype=dtype)
    frames = np.lib.stride_tricks.sliding_window_view(as_complex(x.astype(np.float64)), 20, 1)[
        :, ::7
    ]
    for inputs, weights in [([window], window), ([None, i64(20)], 1)]:
        expected = np.fft.fft(frames * weights)[..., : 11 if onesided else 20]
        model, feeds = single_node("STFT", [x, i64(7), *inputs], dynamic=True, onesided=onesided)
        check(model, feeds, [as_parts(expected, dtype)])


@pytest.mark.parametrize(
    ("op_type", "inputs"),
    [
        ("DFT", [normal(1, 4, 3)]),
        ("DFT", [normal(1, 4, 1), i64(0)]),
        ("DFT", [normal(1, 4, 1), None, i64(-1)]),
        ("STFT", [normal(1, 9, 1), i64(0), normal(4)]),
        ("STFT", [normal(1, 9, 1), i64(1), normal(4), i64(5)]),
        ("STFT", [normal(1, 9, 1), i64(1), None, i64(50)]),
        ("HannWindow", [i64(-1)]),
    ],
)
def test_bad_operands_are_refused(op_type, inputs):
    with pytest.raises(azolla.AzollaError, match=op_type):
        run(*single_node(op_type, inputs))


@pytest.mark.parametrize("opset", [17, 29])
@pytest.mark.parametrize("periodic", [0, 1])
@pytest.mark.parametrize("op_type", ["HannWindow", "HammingWindow", "BlackmanWindow"])
def test_windows(op_type, periodic, opset):
    check(*single_node(op_type, [np.int32(13)], opset=opset, periodic=periodic))


@pytest.mark.parametrize(("bands", "length"), [(80, 400), (8, 16), (23, 512)])
def test_mel_weight_matrix(bands, length):
    check(
        *single_node("MelWeightMatrix", [i64(bands), i64(length), i64(16000), f32(20), f32(7600)])
    )


def test_faint_bins_of_a_steady_signal_keep_their_phase():
    window = f32(np.sin(np.pi * np.arange(20) / 20) ** 2)
    signal = np.broadcast_to(normal(200, 1, 1), (200, 20, 1)).copy()
    (spectrum,) = run(*single_node("STFT", [signal, i64(5), window]))
    expected = np.fft.rfft(signal[..., 0].astype(np.float64) * window)
    np.testing.assert_allclose(spectrum[:, 0, :, 0], expected.real, rtol=1e-4, atol=1e-14)
    assert np.all(spectrum[..., 0] != 0)
