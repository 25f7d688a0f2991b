"""The offline baseline: decode every message of a bag with rosbags, and do nothing else."""

import sys
from pathlib import Path

from rosbags.highlevel import AnyReader


def main() -> None:
    with AnyReader([Path(sys.argv[1])]) as reader:
        for connection, _, data in reader.messages():
            reader.deserialize(data, connection.msgtype)


if __name__ == "__main__":
    main()
