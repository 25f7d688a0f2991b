"""`python test/logs/fuzz_bags.py MCAP|ROS1|SQLITE3|CDR FOLDER [SECONDS]`: fuzz a reader.

It needs atheris. Each input must end in samples or a `SimgapError`, within 5 s and 1 GB. FOLDER
keeps the corpus, and one input for each place at which that failed.
"""

import sys
import tempfile
import traceback
import warnings
from contextlib import nullcontext, suppress
from pathlib import Path

if __name__ == "__main__":
    import atheris

with atheris.instrument_imports(["simgap_ros"]) if __name__ == "__main__" else nullcontext():
    import numpy as np
    from log_cases import (
        ARM,
        EPOCH,
        JOINT_STATE,
        LBR,
        data_file,
        joint_state,
        states,
        store,
        text,
        write_bag,
    )

    from simgap_ros.errors import SimgapError
    from simgap_ros.logs.bags.cdr import JointStateDecoder, decode_string
    from simgap_ros.logs.open import open_log

COMPRESSIONS = {
    "MCAP": (None, "STORAGE", "MESSAGE", "FILE"),
    "ROS1": (None, "BZ2", "LZ4"),
    "SQLITE3": (None, "MESSAGE"),
}
READERS = (*COMPRESSIONS, "CDR")


def seeds(reader, folder):
    """Small sound inputs."""
    if reader == "CDR":
        return [
            bytes(
                serialise(joint_state(EPOCH, names, [1.0, 2.0], [3.0, 4.0], ros1=old), JOINT_STATE)
            )
            for old, serialise in enumerate([store().serialize_cdr, store(True).serialize_ros1])
            for names in (["a", "bc"], [])
        ]
    ros1 = reader == "ROS1"
    records = states(ros1=ros1)[:4] + text("/robot_description", "<robot/>", ros1)
    bags = [(records, compression) for compression in COMPRESSIONS[reader]]
    if not ros1:
        values = [store().types[LBR](2, np.ones(7), np.ones(7), 0, 1000 * k, 5) for k in range(3)]
        bags.append(([("/lbr/state", EPOCH + k, each) for k, each in enumerate(values)], None))
    return [
        data_file(write_bag(folder / f"{index}.bag", each, reader, compression)).read_bytes()
        for index, (each, compression) in enumerate(bags)
    ]


def read(reader, data, folder):
    """Raises only if the reader is at fault."""
    if reader == "CDR":
        for ros1 in (False, True):
            decode_string(data, ros1)
            for batch in JointStateDecoder(ros1).decode([data, data], [1, 2]) or ():
                assert batch.position.shape == batch.effort.shape == (len(batch), len(batch.names))
        return
    (folder / "input.bag").write_bytes(data)
    with suppress(SimgapError):
        log = open_log(folder / "input.bag")
        assert log.description is None or isinstance(log.description, str)
        assert log.start is None or log.start > 0.0
        samples = log.read(ARM)
        assert (np.diff(samples.time) > 0.0).all() and np.isfinite(samples.torque).all()


def main(reader, folder, seconds=60):
    corpus, scratch = Path(folder, "corpus"), tempfile.TemporaryDirectory()
    corpus.mkdir(parents=True, exist_ok=True)
    for index, data in enumerate(seeds(reader, Path(scratch.name))):
        (corpus / f"seed{index}").write_bytes(data)
    warnings.simplefilter("error", RuntimeWarning)

    def attempt(data):
        try:
            read(reader, data, Path(scratch.name))
        except Exception as error:
            ours = [at for at in traceback.extract_tb(error.__traceback__) if "site-" not in at[0]]
            name = f"{type(error).__name__}-{Path(ours[-1].filename).stem}-{ours[-1].lineno}"
            Path(folder, name).write_bytes(data)

    caps = [f"-max_total_time={seconds}", "-timeout=5", "-rss_limit_mb=1024"]
    atheris.Setup([sys.argv[0], str(corpus), f"-artifact_prefix={folder}/", *caps], attempt)
    atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
