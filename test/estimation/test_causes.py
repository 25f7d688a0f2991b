"""A new cause takes one record."""

import numpy as np
from loop_rig import Rig

from simgap_ros.estimation.causes import MODELS, CauseModel, Library


def winding(position):
    """N m, of a cable that is wound round the first and the third joint."""
    return np.sin(3.0 * position) * [1, 0, 1, 0, 0, 0, 0]


def test_a_new_record_is_told_apart_and_named(monkeypatch):
    wound = CauseModel(
        "wound",
        "a wound cable",
        -6.0,
        columns=lambda at: winding(at.rows.position)[..., None],
        width=1,
    )
    monkeypatch.setattr(Library.__init__, "__defaults__", ((*MODELS, wound),))
    rig = Rig(rate=100.0)
    rig.run(3.0)
    kinds = rig.run(14.0, extra=lambda samples: 2.0 * winding(samples.position))
    assert kinds == ["alarm", "unexplained"]
    assert "a wound cable" in rig.last("unexplained").message
