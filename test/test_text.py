import pytest

from simgap_ros.text import decode_text

TEXTS = [
    "mass: 0.8\n",
    "mass: 0.8  # Größe\n",
    "name: Düse\nmass: 1\n",
    "mass: 0,8 kg – “weighed”\ninertia: 0.001  # kg·m²\n",
    "real,twin\n1\xa0000,2\n",
    "time [µs],q1 (°),tau1 (N·m)\n" + "0.123,-1.5,20.25\n" * 300,
    '<?xml version="1.0" encoding="utf-8"?>\n<robot name="bräs"/>\n',
    '<?xml version="1.0" encoding="utf-16"?>\n<robot name="arm"/>\n',
    "failed\n1\n0\n\x1a",
]
UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-32"]


@pytest.mark.parametrize("encoding", [*UNICODE, "cp1252"])
def test_western_text_is_read_whatever_its_encoding_and_the_parity_of_its_length(encoding):
    for text in (*TEXTS, *(text + "\n" for text in TEXTS)):
        assert decode_text(text.encode(encoding)) == text


@pytest.mark.parametrize("encoding", UNICODE)
def test_other_scripts_are_read_from_unicode(encoding):
    for text in ("τ1,q1\n1,2\n", "name: 夹爪\nmass: 1\n", ""):
        assert decode_text(text.encode(encoding)) == text


@pytest.mark.parametrize(
    ("comment", "encoding"), [("захват", "cp1251"), ("手先、工具", "shift_jis")]
)
def test_a_comment_in_another_code_page_leaves_the_figures_readable(comment, encoding):
    for figures in ("mass: 0.8\ncom: [0, 0, 0.06]\n", "mass: 0.85\ncom: [0, 0, 0.06]\n"):
        assert decode_text(f"# {comment}\n{figures}".encode(encoding)).endswith(figures)
