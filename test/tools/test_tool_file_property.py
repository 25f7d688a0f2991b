import pytest
from fuzz_tool_file import SEEDS, read
from hypothesis import given, settings
from hypothesis import strategies as st
from property_settings import SEEDED

from simgap_ros.errors import InputError
from simgap_ros.tools.file import read_tool

PIECES = [
    b"",
    b"1e999",
    b"1e-320",
    b"-",
    b"[",
    b"{",
    b"*a",
    b"\n",
    b"\xff",
    b'"\\U0FFFFFFF"',
    b"? ",
]


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("tool") / "tool.yaml"


@settings(SEEDED, max_examples=200)
@given(
    st.sampled_from(SEEDS),
    st.lists(
        st.tuples(st.integers(0, 120), st.integers(0, 6), st.sampled_from(PIECES)), max_size=3
    ),
)
def test_a_damaged_file_gives_a_finite_tool_or_a_clear_error(path, content, edits):
    for at, length, piece in edits:
        content = content[:at] + piece + content[at + length :]
    read(content, path)


@pytest.mark.parametrize(
    "content",
    [
        b"mass: 1\ncom: [0, 0, 0]\nixx: 1\nizz: 1",
        b'mass: "\\UFFFFFFFF"',
        b"mass: 1\ncom: [1e200, 0, 0]",
        b"mass: " + b"1" * 60_000 + b"!\ncom: 1",
    ],
    ids=["a missing moment", "no character", "overflow", "an endless number"],
)
def test_what_fuzzing_found_is_refused(path, content):
    read(content, path)
    with pytest.raises(InputError):
        read_tool(path)
