"""Sfumato and its peers behind one interface, each run in a fresh process by `timing.contend`.

A contender takes arrays and options, does its untimed set-up, and returns the call to be timed.
That call returns a dict of arrays. Imports are local, since each environment has only its own.
"""

import json
import sys
import time
import warnings

import numpy as np

T1_ORDER = np.array([0, 3, 1, 2], np.uint8)  # from dark to bright, as BIDS labels
TISSUES = ("GM", "WM", "CSF")


def estimator(x, k, name="FCM", iterations=None, **parameters):
    import sfumato

    fixed = {"max_iter": iterations, "tol": 0} if iterations else {}
    kind = getattr(sfumato, name)
    return lambda: fitted(kind(k, **fixed, **parameters).fit(x))


def fitted(model):
    return {"centers": model.cluster_centers_, "n_iter": model.n_iter_}


def kmeans(x, k, iterations):
    from sklearn.cluster import KMeans

    start = x.mean(axis=0) + 0.01 * x[:k]  # a poor one, so that every iteration is run
    return lambda: fitted(KMeans(k, init=start, n_init=1, max_iter=iterations, tol=0).fit(x))


def loose_error(x):
    """The peers stop on the norm of all membership changes; this allows 0.001 a row."""
    return 1e-3 * len(x) ** 0.5


def scikit_fuzzy(x, k, m=2.0, iterations=None):
    from skfuzzy import cmeans

    def call():
        found = cmeans(x.T, k, m, 0 if iterations else loose_error(x), iterations or 300, seed=0)
        return {"centers": found[0], "n_iter": found[5]}

    return call


def fuzzy_c_means(x, k, m=2.0, iterations=None):
    from fcmeans import FCM

    def call():
        stop = {"max_iter": iterations or 300, "error": 1e-9 if iterations else loose_error(x)}
        model = FCM(n_clusters=k, m=m, random_state=0, init="k-means++", **stop)
        model.fit(x)
        return {"centers": model.centers, "n_iter": iterations or 0}

    return call


def segment(image, mask, spacing, k, **options):
    import sfumato

    return lambda: {
        "n_iter": sfumato.segment(image, k, mask=mask, spacing=spacing, **options).run.n_iter
    }


def scipy_ifcm_ms(image, mask, spacing, init, max_iter):
    """The test suite's plain statement of IFCM-MS, on SciPy's filters and cropped to the brain."""
    from pathlib import Path

    from scipy import ndimage

    sys.path.append(str(Path(__file__).parents[1] / "tests"))
    from equations import ifcm_ms

    (box,) = ndimage.find_objects(mask.astype(np.uint8))

    def call():
        ifcm_ms(
            image[box], mask[box], init, max_iter, median=lambda a, _: ndimage.median_filter(a, 3)
        )
        return {"n_iter": max_iter}

    return call


def pipeline(image, spacing, name, mask=None):
    import nibabel as nib

    import sfumato

    scan = nib.Nifti1Image(np.asfortranarray(image), np.diag([*spacing, 1]))

    def tissue():
        result = sfumato.segment_tissue(scan, mask)
        return {"labels": result.labels.dataobj, "volumes": [result.volumes_ml[t] for t in TISSUES]}

    return (
        tissue
        if name == "tissue"
        else lambda: {"labels": sfumato.segment_tumor(scan, mask).mask.dataobj}
    )


def named(classes, maps, spacing):
    """Classes 1 to 3 and their maps, dark to bright, as BIDS labels and volumes in mL."""
    csf, grey, white = (values.sum() * np.prod(spacing) / 1000 for values in maps)
    return {"labels": T1_ORDER[classes.astype(int)], "volumes": [grey, white, csf]}


def scikit_fuzzy_voxels(image, mask, spacing, k=3):
    from skfuzzy import cmeans

    def call():
        centers, u, *_ = cmeans(image[mask][None].astype(float), k, 2, 0.005, 50, seed=0)
        u, classes = u[np.argsort(centers[:, 0])], np.zeros(mask.shape, np.uint8)
        classes[mask] = u.argmax(axis=0) + 1
        return named(classes, u, spacing) if k == 3 else {"labels": classes == k}

    return call


def n4_atropos(scan, mask, mrf):
    import ants

    corrected = ants.n4_bias_field_correction(scan, mask)
    return ants.atropos(a=corrected, x=mask, i="kmeans[3]", m=f"[{mrf},1x1x1]", c="[5,0]")


def atropos(image, mask, spacing, mrf=0.1, denoise=False):
    import ants

    scan, brain = (
        ants.from_numpy(a.astype(np.float32), spacing=tuple(spacing)) for a in (image, mask)
    )

    def call():
        found = n4_atropos(ants.denoise_image(scan, brain) if denoise else scan, brain, mrf)
        maps = [probability.numpy() for probability in found["probabilityimages"]]
        return named(found["segmentation"].numpy(), maps, spacing)

    return call


def atropos_command(path, folder):
    """A whole process, from a stripped file to labels and three maps on disk."""
    import ants

    scan = ants.image_read(path)
    found = n4_atropos(scan, scan.new_image_like((scan.numpy() > 0).astype(np.float32)), 0.1)
    for number, image in enumerate([found["segmentation"], *found["probabilityimages"]]):
        ants.image_write(image, f"{folder}/atropos{number}.nii.gz")


def dipy_hmrf(image, mask, spacing):
    from dipy.segment.tissue import TissueClassifierHMRF

    def call():
        _, classes, maps = TissueClassifierHMRF(verbose=False).classify(
            image * mask, 3, 0.1, max_iter=10
        )
        return named(classes * mask, maps[mask].T, spacing)

    return call


def main(name, inputs, outputs, options):
    warnings.simplefilter("ignore")
    options = json.loads(options)
    budget = options.pop("budget")
    call, times = globals()[name](**np.load(inputs), **options), []
    # The best of several. The first call may load or compile code, so it only counts if it is long.
    while not times or (budget and times[0] < 15 and sum(times[1:]) < budget and len(times) < 50):
        result, started = None, time.perf_counter()
        result = call()
        times.append(time.perf_counter() - started)
    np.savez(outputs, seconds=min(times), **result)


if __name__ == "__main__":
    (atropos_command if len(sys.argv) == 3 else main)(*sys.argv[1:])
