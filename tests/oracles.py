"""Slow float64 evaluations of the published formulas, sharing no code with the library."""

import numpy as np


def dense_features(images, gazes, config, *, azimuths=None, side=384):
    """Features shaped (images, rings, azimuths, orientations, 2), on a canvas too big to wrap."""
    f_row, f_column = np.meshgrid(np.fft.fftfreq(side), np.fft.fftfreq(side), indexing="ij")
    f = np.hypot(f_row, f_column)
    f[0, 0] = 1e-9
    phi = np.arctan2(f_column, f_row)
    whitened = []
    for image, (x, y) in zip(images, np.asarray(gazes, int), strict=True):
        canvas = np.zeros((side, side))
        canvas[: image.shape[0], : image.shape[1]] = image - 0.5
        spectrum = np.fft.fft2(np.roll(canvas, (-y, -x), (0, 1)))
        whitened.append(np.fft.ifft2(spectrum * f**1.4 * np.exp(-((f / 0.4) ** 4))).real.ravel())
    whitened = np.array(whitened)
    azimuths = range(config.azimuths) if azimuths is None else azimuths
    features = np.zeros((len(images), config.rings, len(azimuths), config.orientations, 2))
    for ring in range(config.rings):
        radius = config.inner_radius * config.ratio**ring
        peak = min(config.max_frequency, config.cycles / radius)
        radial = np.exp(-0.5 * (np.log(f / peak) / config.frequency_bandwidth) ** 2) / f
        radial *= np.where(f < 0.5, 1 - np.exp((f - 0.5) / 0.035), 0)
        for column, azimuth in enumerate(azimuths):
            psi = (azimuth + 0.5 * (ring % 2)) * 2 * np.pi / config.azimuths
            shift = np.exp(-2j * np.pi * radius * (f_row * np.cos(psi) + f_column * np.sin(psi)))
            for orientation in range(config.orientations):
                theta = psi + orientation * np.pi / config.orientations
                tuning = np.exp(np.cos(phi - theta) / np.radians(config.orientation_bandwidth) ** 2)
                wave = np.fft.ifft2(radial * tuning * shift).ravel()
                for phase, part in enumerate((wave.real, wave.imag)):
                    features[:, ring, column, orientation, phase] = (
                        whitened @ part / abs(part).max()
                    )
    return features
