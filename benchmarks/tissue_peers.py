"""Tissue accuracy of ANTs, DIPY and scikit-fuzzy beside Sfumato's, into docs/benchmarks.md."""

from itertools import islice

import numpy as np
from datasets import markdown
from timing import contend, cost, run_sections
from tissue_accuracy import TISSUES, brainweb_cases, field_cases, ibsr_cases, score, volume_case


def tissue_peers(data, peers):
    contenders = {
        "Sfumato": ("pipeline", {"name": "tissue"}),
        "N4 + Atropos, MRF 0.1": ("atropos", {"python": peers}),
        "N4 + Atropos, MRF 0.2": ("atropos", {"python": peers, "mrf": 0.2}),
        "Denoise + N4 + Atropos": ("atropos", {"python": peers, "denoise": True}),
        "DIPY HMRF": ("dipy_hmrf", {"python": peers}),
        "scikit-fuzzy": ("scikit_fuzzy_voxels", {"python": peers}),
    }
    cases = [*brainweb_cases(data), *islice(field_cases(data), 2), *ibsr_cases(data)]
    image, spacing, mask, true = volume_case(data)
    rows = []
    for title, (contender, options) in contenders.items():
        runs, scores = [], []
        for case in cases:
            arrays = {"image": case.image, "mask": case.truth > 0, "spacing": case.spacing}
            runs.append(contend(contender, arrays, budget=0 if runs else 4, **options))
            scores.append(score(runs[-1].labels, case.truth))
        found = contend(
            contender, {"image": image, "mask": mask, "spacing": spacing}, budget=0, **options
        )
        errors = ", ".join(
            f"{ml / true[t] - 1:+.1%}" for t, ml in zip(TISSUES, found.volumes, strict=True)
        )
        means, white = np.mean(scores, axis=1), np.mean(scores[5:], axis=0)[1]
        rows.append([title, *means[:3], means[3:5].mean(), white, errors, cost(runs[0])])
        print(rows[-1], flush=True)
    header = ["", "3%", "5%", "7%", "Added fields", "IBSR WM", "GM, WM, CSF volume", "At 3%"]
    return markdown(header, rows)


if __name__ == "__main__":
    run_sections(__doc__, [tissue_peers])
