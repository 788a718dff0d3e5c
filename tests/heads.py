"""A life-size synthetic head with a known brain."""

import numpy as np

AIR, GM, WM, CSF, BONE, FAT, MUSCLE = range(7)
BRIGHTNESS = {
    "t1": (0, 70, 110, 30, 8, 190, 60),
    "t2": (0, 80, 50, 160, 8, 110, 40),
    "pd": (0, 100, 85, 105, 8, 110, 80),
    "flair": (0, 90, 70, 20, 8, 140, 50),
}


def head(contrast="t1", spacing=(2.0, 2.0, 2.0), noise=3.0, seed=0):
    """A head with a folded cortex, ventricles, cord and neck, in Rician noise.

    Returns the float32 scan and the brain's labels (1 GM, 2 WM, 3 CSF, 0 elsewhere).
    """
    x, y, z = np.meshgrid(
        *(
            np.arange(low + step / 2, high, step, dtype=np.float32)
            for low, high, step in zip((-90, -106, -120), (90, 106, 86), spacing, strict=True)
        ),
        indexing="ij",
        sparse=True,
    )
    # Roughly the distance in mm above the inner face of the skull.
    height = 68 * (np.sqrt((x / 66) ** 2 + (y / 80) ** 2 + (z / 62) ** 2) - 1)
    sulcus = 4 * np.abs(np.sin(x / 8) + np.sin(y / 8) + np.sin(z / 8)) + np.maximum(-height - 18, 0)
    ventricles = ((np.abs(x) - 10) / 7) ** 2 + (y / 28) ** 2 + (z / 10) ** 2 < 1
    spine = np.where(z < -45, np.hypot(x, y + 10), np.inf)
    layers = [
        (ventricles, CSF),
        (spine < 5, WM),
        ((height < -5.5) & (sulcus > 3), WM),
        ((height < -2.5) & (sulcus > 0.6), GM),
        ((height < 0) | (spine < 8), CSF),
        ((height < 6) | (spine < 13), BONE),
        (spine < 48, MUSCLE),
        ((height < 12) | (spine < 54), FAT),
    ]
    parts = np.select(*zip(*layers, strict=True)).astype(np.uint8)
    real, imaginary = noise * np.random.default_rng(seed).standard_normal((2, *parts.shape), "f4")
    image = np.hypot(np.array(BRIGHTNESS[contrast], np.float32)[parts] + real, imaginary)
    return image, parts * (height < 0)
