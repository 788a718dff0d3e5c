"""ANTs, DIPY and scikit-fuzzy beside Sfumato on tissue, into docs/benchmarks.md."""

from functools import partial
from itertools import islice

import numpy as np
from datasets import markdown
from timing import contend, cost, run_sections, times
from tissue_accuracy import TISSUES, brainweb_cases, field_cases, ibsr_cases, score, volume_case


def contenders(peers):
    return {
        "Sfumato": partial(contend, "pipeline", name="tissue"),
        "N4 + Atropos, MRF 0.1": partial(contend, "atropos", python=peers),
        "N4 + Atropos, MRF 0.2": partial(contend, "atropos", python=peers, mrf=0.2),
        "Denoise + N4 + Atropos": partial(contend, "atropos", python=peers, denoise=True),
        "DIPY HMRF": partial(contend, "dipy_hmrf", python=peers),
        "scikit-fuzzy": partial(contend, "scikit_fuzzy_voxels", python=peers),
    }


def arrays(case):
    return {"image": case.image, "mask": case.truth > 0, "spacing": case.spacing}


def tissue_accuracy(data, peers):
    cases = [*brainweb_cases(data), *islice(field_cases(data), 2), *ibsr_cases(data)]
    image, spacing, mask, true = volume_case(data)
    rows = []
    for title, run in contenders(peers).items():
        scores = [score(run(arrays(case), budget=0).labels, case.truth) for case in cases]
        found = run({"image": image, "mask": mask, "spacing": spacing}, budget=0).volumes
        errors = ", ".join(f"{ml / true[t] - 1:+.1%}" for t, ml in zip(TISSUES, found, strict=True))
        means, white = np.mean(scores, axis=1), np.mean(scores[5:], axis=0)[1]
        rows.append([title, *means[:3], means[3:5].mean(), white, errors])
    header = ["", "3%", "5%", "7%", "Added fields", "IBSR WM", "GM, WM and CSF volume"]
    return markdown(header, rows)


def tissue_times(data, peers):
    (case,) = brainweb_cases(data, [3])
    runs = {title: run(arrays(case)) for title, run in contenders(peers).items()}
    rows = [[t, cost(run), times(run.seconds / runs["Sfumato"].seconds)] for t, run in runs.items()]
    return markdown(["", "Time and memory", "Over Sfumato"], rows)


if __name__ == "__main__":
    run_sections(__doc__, [tissue_accuracy, tissue_times])
