"""Saved files, as other programs read them."""

import numpy as np
import yaml

import mflq


def test_pyyaml_reads_saved_numbers_as_numbers(tmp_path):
    A = [[1e-5, -2e21], [5e-324, 1e6]]
    mflq.Game(A=A, B=np.eye(2), Q=1, R=1, noise_cov=1e-7).save(tmp_path / "game.yaml")
    saved = yaml.safe_load((tmp_path / "game.yaml").read_text())
    assert (saved["A"], saved["noise_cov"]) == (A, 1e-7)
