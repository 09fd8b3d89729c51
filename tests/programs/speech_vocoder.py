"""Log-mel and cepstral distance between a recording and a source-filter synthesis of it."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import signal
from scipy.fft import dct, rfft, rfftfreq

from tests.conformance.cases import case, real

RATE, FRAME, HOP = 8000, 64, 32


def mel_bank(bands):
    edges = 700 * (10 ** (np.linspace(0, 2595 * np.log10(1 + RATE / 1400), bands + 2) / 2595) - 1)
    hertz = rfftfreq(FRAME, 1 / RATE)
    return np.stack([np.interp(hertz, edges[k : k + 3], [0, 1, 0]) for k in range(bands)])


def features(audio):
    emphasised = signal.lfilter([1, -0.97], 1, audio)
    frames = sliding_window_view(np.pad(emphasised, HOP, mode="reflect"), FRAME)[::HOP]
    power = np.abs(rfft(frames * signal.get_window("hann", FRAME), axis=-1)) ** 2
    log_mel = np.log(power @ mel_bank(10).T + 1e-6)
    return log_mel, dct(log_mel, type=2, norm="ortho")[:, 1:6]


@case(
    np.array([520.0, 1480.0, 2500.0]),
    np.array([90.0, 120.0, 200.0]),
    np.array([118.0, 131.0, 124.0]),
    0.3 * real(12),
    real(256),
    wrt=(0, 1, 2, 3),
    rtol=1e-4,
)
def spectral_distance(formants, bandwidths, pitch, room, recording):
    n = len(recording)
    f0 = np.interp(np.arange(n), np.linspace(0, n - 1, len(pitch)), pitch)
    phase = 2 * np.pi * np.cumsum(f0) / RATE
    source = sum(np.sin(k * phase) / k for k in range(1, 8))
    poles = np.exp((-np.pi * bandwidths + 2j * np.pi * formants) / RATE)
    denominator = np.poly(np.concatenate([poles, poles.conj()])).real
    voiced = signal.lfilter([denominator.sum()], denominator, source)
    heard = signal.fftconvolve(voiced, np.r_[1.0, room])[:n]
    heard = signal.sosfiltfilt(signal.butter(2, 80, "highpass", fs=RATE, output="sos"), heard)
    (mel, cepstrum), (true_mel, true_cepstrum) = features(heard), features(recording)
    envelope = np.abs(signal.hilbert(heard))
    return (
        np.mean((mel - true_mel) ** 2) + np.linalg.norm(cepstrum - true_cepstrum) + envelope.std()
    )
