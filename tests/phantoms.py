"""Small synthetic heads with a known answer."""

import nibabel as nib
import numpy as np

T1 = {"WM": 110, "GM": 70, "CSF": 30}
T2 = {"WM": 50, "GM": 80, "CSF": 160}
FLAIR = {"WM": 70, "GM": 90, "CSF": 20}


def shells(values=T1, noise=6.0, seed=0):
    """A 32 mm cube with WM, GM and CSF shells, and its labels (1 GM, 2 WM, 3 CSF)."""
    radius = np.linalg.norm(np.indices((32, 32, 32)) - 15.5, axis=0)
    truth = np.select([radius <= 9, radius <= 12, radius <= 14], [2, 1, 3]).astype(np.uint8)
    image = np.array([0, values["GM"], values["WM"], values["CSF"]], np.float32)[truth]
    image[truth > 0] += np.random.default_rng(seed).normal(0, noise, np.count_nonzero(truth))
    return image, truth


def flair_with_ball(value=160):
    """The FLAIR shells with a ball in the white matter, and the ball's mask."""
    image, _ = shells(FLAIR)
    ball = np.linalg.norm(np.indices(image.shape).T - (17, 15, 13), axis=-1).T <= 5
    image[ball] += value - FLAIR["WM"]
    return image, ball


def voxels(image):
    """The values of a nibabel image or of a file, in their stored type."""
    return np.asanyarray((image if hasattr(image, "dataobj") else nib.load(image)).dataobj)
