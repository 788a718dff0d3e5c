"""Whole commands, with all their files written, and the pipelines against their peers."""

import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import nibabel as nib
import numpy as np
import polars as pl
from datasets import load, markdown
from sklearn.datasets import load_iris
from speed_images import SIZES, scans
from speed_tables import blobs, growth
from timing import CONTENDERS, SFUMATO, contend, cost, duration, run_command, times


def save(path, image, spacing):
    path.parent.mkdir(parents=True, exist_ok=True)
    nib.Nifti1Image(image, np.diag([*spacing, 1])).to_filename(path)
    return path


def headline(data, peers):
    t1, patient = data / "brainweb" / "noise3_T1w.nii.gz", sorted((data / "brats").iterdir())[8]
    flair, spacing = load(patient / "FLAIR.nii.gz")
    lesion = {"image": flair, "mask": flair > 0, "spacing": spacing}
    with TemporaryDirectory() as folder:
        tissue = (SFUMATO, "tissue", t1, "-o", folder, "--force")
        ants = run_command(peers, CONTENDERS, t1, folder)
        cmeans = contend("scikit_fuzzy_voxels", lesion, peers, k=4)
        pairs = {
            "`sfumato tissue`, with the report": (
                run_command(*tissue, repeats=5),
                ants,
                "N4 + Atropos",
            ),
            "The same, on the first run": (
                run_command(*tissue, env=os.environ | {"NUMBA_CACHE_DIR": f"{folder}/empty"}),
                ants,
                "N4 + Atropos",
            ),
            "Tumor, in process": (
                contend("pipeline", lesion, name="tumor"),
                cmeans,
                "scikit-fuzzy",
            ),
            "`sfumato tumor`, with the report": (
                run_command(
                    SFUMATO, "tumor", patient / "FLAIR.nii.gz", "-o", folder, "--force", repeats=5
                ),
                cmeans,
                "scikit-fuzzy, in process",
            ),
            "`sfumato --help`": (
                run_command(SFUMATO, "--help", repeats=10),
                run_command(sys.executable, "-c", "import numpy", repeats=10),
                "`import numpy`",
            ),
        }
    rows = [
        [work, cost(a), f"{name}: {cost(b)}", times(b.seconds / a.seconds)]
        for work, (a, b, name) in pairs.items()
    ]
    return markdown(["Work", "Sfumato", "Peer", "Lead"], rows)


def commands(data, _):
    table, runs = blobs(10_000_000, 10, 8).round(3), {}
    tables = (load_iris().data, table[:1_000_000], table)
    for t1, flair, rows, repeats in zip(
        scans("t1"), scans("flair"), tables, (3, 2, 1), strict=True
    ):
        with TemporaryDirectory() as name:
            folder, into = Path(name), ("-o", name)
            scan = save(folder / "t1.nii.gz", t1["image"], t1["spacing"])
            labels, classes = folder / "t1_dseg.nii.gz", folder / "t1_desc-classes_dseg.nii.gz"
            pl.DataFrame(rows).write_csv(folder / "table.csv")
            for command, *arguments in (
                ("tissue", scan, *into, "--force"),
                (
                    "tumor",
                    save(folder / "flair.nii.gz", flair["image"], flair["spacing"]),
                    *into,
                    "--force",
                ),
                ("segment", scan, "-k", 3, "--mask", scan, *into, "--force"),
                ("evaluate", classes, labels),
                ("compare", scan, "--truth", labels, *into),
                ("cluster", folder / "table.csv", "-k", 8, "-o", folder / "out.csv"),
            ):
                runs.setdefault(command, []).append(
                    run_command(SFUMATO, command, *arguments, repeats=repeats)
                )
    rows = [[f"`{name}`", *map(cost, row), *growth(*row[1:])] for name, row in runs.items()]
    with TemporaryDirectory() as name:
        for title, arguments in {
            "`tissue`, a raw head": ("tissue", data / "heads" / "philips_T1w.nii.gz", "--force"),
            "`tissue`, a 2 mm DICOM head": (
                "tissue",
                data / "dicom" / "siemens_enhanced",
                "--force",
            ),
        }.items():
            rows.append(
                [
                    title,
                    "",
                    cost(run_command(SFUMATO, *arguments, "-o", name, repeats=2)),
                    "",
                    "",
                    "",
                ]
            )
    return markdown(["Command", *SIZES, "Time", "Memory"], rows)


def studies(data, _):
    """Copies of the 2 mm BrainWeb scan, each worker on one thread."""
    image, spacing = load(data / "brainweb_2mm" / "noise7_T1w.nii.gz")
    one_thread, rows, rates = os.environ | {"NUMBA_NUM_THREADS": "1"}, [], []
    with TemporaryDirectory() as name:
        labels = [f"{n:03}" for n in range(200)]
        for label in labels:
            save(
                Path(name, f"sub-{label}/anat/sub-{label}_T1w.nii.gz"),
                image.astype(np.int16),
                spacing,
            )
        for count, jobs in ((200, 1), (200, 2), (20, 1), (20, 2)):
            options = ("--jobs", jobs, "--force", "--participant-label", *labels[:count])
            run = run_command(
                SFUMATO, "bids", name, f"{name}/out", "participant", *options, env=one_thread
            )
            rates.append(count / run.seconds)
            rows.append(
                [
                    count,
                    jobs,
                    duration(run.seconds),
                    f"{rates[-1] / rates[0]:.2f}",
                    f"{run.mib:.0f} MiB",
                ]
            )
        for title, level in (("200, all finished", "participant"), ("200, `group`", "group")):
            run = run_command(SFUMATO, "bids", name, f"{name}/out", level)
            rows.append([title, 1, duration(run.seconds), "", f"{run.mib:.0f} MiB"])
    return markdown(["Scans", "Workers", "Time", "Relative throughput", "Largest process"], rows)
