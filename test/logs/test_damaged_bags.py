"""Whatever the bytes, a reader gives samples or a message. fuzz_bags.py searches further."""

import sqlite3
from contextlib import closing

import pytest
from fuzz_bags import READERS, read, seeds
from hypothesis import given, settings
from hypothesis import strategies as st
from property_settings import SEEDED

from simgap_ros.errors import LogError
from simgap_ros.logs.bags.sqlite import MAGIC
from simgap_ros.logs.open import open_log

PATCHES = st.binary(min_size=1, max_size=4) | st.sampled_from([b"\xff" * 8, b"\0" * 8, b"\x7f" * 4])


@pytest.mark.parametrize("reader", READERS)
def test_damage_anywhere_gives_samples_or_a_message(tmp_path, reader):
    sound = seeds(reader, tmp_path)

    @settings(SEEDED, max_examples=100)
    @given(st.sampled_from(sound), st.lists(PATCHES, max_size=3), st.booleans(), st.randoms())
    def check(data, patches, cut, random):
        damaged, used = bytearray(data), [at for at, byte in enumerate(data) if byte]
        for patch in patches:
            at = random.choice(used)
            damaged[at : at + len(patch)] = patch
        read(reader, bytes(damaged[: random.choice(used) if cut else None]), tmp_path)

    check()


def test_an_sqlite_header_that_claims_a_hundred_terabytes_is_damage(tmp_path):
    (tmp_path / "run.db3").write_bytes(MAGIC + b"\x00\x01" + bytes(10) + b"\x7f" * 4)
    with pytest.raises(LogError, match="no messages"):
        open_log(tmp_path / "run.db3")


def test_a_view_that_never_ends_is_not_run(tmp_path):
    with closing(sqlite3.connect(tmp_path / "run.db3")) as database:
        database.executescript(
            "CREATE TABLE topics (id, name, type); CREATE VIEW messages AS "
            "WITH n(topic_id) AS (SELECT 1 UNION ALL SELECT 1 FROM n) SELECT * FROM n"
        )
    with pytest.raises(LogError, match="no messages"):
        open_log(tmp_path / "run.db3")
