"""Rerun both papers' experiments, and write the tables and figures of docs/papers.md."""

from functools import partial
from pathlib import Path

import papers_ifcm_ms as ifcm_ms
import papers_kifecm as kifecm
from datasets import data_parser, write_section

FIGURES = Path(__file__).parents[1] / "docs" / "figures"


def main():
    data, write = data_parser(__doc__).parse_args().data, partial(write_section, "papers.md")
    sets, by_area, figures = kifecm.data_sets(data), ifcm_ms.slices(data), ifcm_ms.pictures()
    largest = by_area[max(by_area)]
    write("kifecm", kifecm.comparison(sets))
    table, figures["collapse"] = kifecm.collapse(sets)
    write("collapse", table)
    write("ablation", ifcm_ms.ablation(largest))
    write("comparison", ifcm_ms.comparison(largest))
    table, figures["noise-curves"] = ifcm_ms.noise_curves(largest)
    write("defaults", table)
    write("small", ifcm_ms.small_tumors(by_area))
    for name, figure in figures.items():
        figure.savefig(FIGURES / f"{name}.png", dpi=100)


if __name__ == "__main__":
    main()
