"""`python test/tools/fuzz_tool_file.py FOLDER [SECONDS]`: fuzz the readers of tool files.

It needs atheris. Each input must end in a tool or a `SimgapError`, within 5 s and 1 GB. FOLDER
keeps the corpus, and the input that failed.
"""

import sys
import tempfile
import warnings
from contextlib import nullcontext, suppress
from pathlib import Path

if __name__ == "__main__":
    import atheris

with (
    atheris.instrument_imports(["simgap_ros", "yaml"]) if __name__ == "__main__" else nullcontext()
):
    import numpy as np

    from simgap_ros.errors import SimgapError
    from simgap_ros.tools.desk import desk_text, read_desk_file
    from simgap_ros.tools.file import read_tool

SEEDS = (
    b"mass: 0.8\ncom: [0.02, -0.015, 0.06]\ninertia: [0.0015, 0.0015, 0.0008]\n",
    b"tool:\n  name: &a x\n  mass: 800 g\n  com: {x: 2 cm, y: 0, z: '0,06'}\n  ixx: 1 kg cm2\n"
    b"  iyy: 1e-4\n  izz: 1e-4\n  note: *a\n",
    b"mass = 2\ncom: 0; 0; 0,1\ninertia:\n- [1, 0, 0]\n- [0, 1, 0]\n- [0, 0, 1]\n",
    b'{"mass":0.9,"centerOfMass":[0,0,0.04],"transformation":[1,0],"inertia":[1,0,0,0,1,0,0,0,1]}',
)


def read(content, path):
    path.write_bytes(content)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        with suppress(SimgapError):
            parameters = read_tool(path).parameters
            assert np.isfinite(parameters).all() and parameters[0] >= 0.0
        with suppress(SimgapError):
            desk_text({"mass": 1.0}, read_desk_file(path)).encode()


if __name__ == "__main__":
    folder, seconds = Path(sys.argv[1]), [*sys.argv[2:], "60"][0]
    folder.mkdir(exist_ok=True)
    for number, seed in enumerate(SEEDS):
        (folder / f"seed{number}").write_bytes(seed)
    limits = [f"-max_total_time={seconds}", "-timeout=5", "-rss_limit_mb=1024", "-max_len=600"]
    with tempfile.TemporaryDirectory() as scratch:
        arguments = [sys.argv[0], str(folder), f"-artifact_prefix={folder}/", *limits]
        atheris.Setup(arguments, lambda content: read(content, Path(scratch) / "tool.yaml"))
        atheris.Fuzz()
