import nibabel as nib
import numpy as np
import pytest
from hypothesis import settings
from phantoms import shells

from sfumato.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=20, database=None)
settings.load_profile("seeded")


@pytest.fixture
def save(tmp_path):
    """Write an array as NIfTI under the test's folder, and return its path."""

    def write(name, array=None, affine=None):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        array = shells()[0] if array is None else array
        nib.Nifti1Image(array, np.eye(4) if affine is None else affine).to_filename(path)
        return path

    return write


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    """Run the command in the test's folder, check its exit code, and return what it printed."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, code=0):
        with pytest.raises(SystemExit) as ending:
            main([str(argument) for argument in arguments])
        printed = capsys.readouterr()
        assert ending.value.code == code, printed.err
        return printed

    return run
