import numpy as np
import pinocchio
import pytest

from simgap_ros.errors import InputError
from simgap_ros.model import inertia
from simgap_ros.store.library import added
from simgap_ros.tools.file import read_tool, resolve_mounted

MASS, COM = "mass: 0.8\n", "com: [0.02, -0.015, 0.06]\n"
INERTIA = "inertia: [0.0015, 0.0015, 0.0008]\n"
PLAIN = MASS + COM + INERTIA


def expected(ixy=0.0, ixz=0.0, iyz=0.0):
    tensor = np.array([[0.0015, ixy, ixz], [ixy, 0.0015, iyz], [ixz, iyz, 0.0008]])
    return pinocchio.Inertia(0.8, np.array([0.02, -0.015, 0.06]), tensor).toDynamicParameters()


@pytest.fixture
def read(tmp_path):
    def reader(content):
        (tmp_path / "probe.yaml").write_bytes(
            content.encode() if isinstance(content, str) else content
        )
        return read_tool(tmp_path / "probe.yaml")

    return reader


@pytest.mark.parametrize(
    "content",
    [
        PLAIN,
        PLAIN.upper(),
        f"```yaml\n{PLAIN}```\n",
        PLAIN.replace("\n", "\r\n").encode("utf-8-sig"),
        PLAIN.replace("\n", "\r"),
        PLAIN.encode("utf-16"),
        ("# Greifer für Teile, kg m²\n" + PLAIN).encode("cp1252"),
        PLAIN.replace(": ", ":"),
        PLAIN.replace(": ", " = "),
        PLAIN.replace(" ", "\xa0").replace("-", "−"),
        PLAIN.replace(".", ","),
        PLAIN.replace(",", ";").replace(".", ","),
        PLAIN.replace(", ", ","),
        PLAIN.replace(",", "").replace("[", "").replace("]", ""),
        "---\ntool:\n\t" + PLAIN.replace("\n", "\n\t"),
        PLAIN + "supplier: somebody\n",
        '{"mass":0.8,"com":[0.02,-0.015,0.06],"inertia":{"ixx":15e-4,"iyy":15e-4,"izz":8E-4}}',
        "mass: '0.8'  # weighed\ncom:\n- .02\n- -.015\n- +.06\n" + INERTIA,
        "mass: 800 g\ncom: [20 mm, -1.5 cm, 0.06m]\ninertia: [15 kg cm², 1500 kg*mm^2, 8e-4]",
        MASS + "Centre of mass: {z: 0.06, x: 0.02, y: -0.015}\nixx: 0.0015\niyy: 0.0015\nizz: 8e-4",
        MASS + "com: [0.02,  # x\n  -0.015,\n  0.06]\n" + INERTIA,
        MASS + COM + "inertia: [[0.0015, 0, 0], [0, 0.0015, 0], [0, 0, 0.0008]]",
    ],
)
def test_a_tool_is_read_however_it_was_typed(read, content):
    np.testing.assert_allclose(read(content).parameters, expected(), atol=1e-15)


@pytest.mark.parametrize(
    "entries",
    [
        "[0.0015, 0.0015, 0.0008, 1e-4, -2e-4, 0]",
        "{ixx: 0.0015, ixy: 1e-4, ixz: -2e-4, iyy: 0.0015, izz: 0.0008}",
        "[0.0015, 1e-4, -2e-4, 1e-4, 0.0015, 0, -2e-4, 0, 0.0008]",
    ],
)
def test_products_of_inertia_land_in_their_places(read, entries):
    found = read(f"{MASS}{COM}inertia: {entries}").parameters
    np.testing.assert_allclose(found, expected(ixy=1e-4, ixz=-2e-4), atol=1e-15)


@pytest.mark.parametrize(
    ("content", "named"),
    [
        ("", "key: value"),
        (COM + INERTIA, "'mass' is missing"),
        (PLAIN.replace("inertia", "intertia"), "'inertia' is missing.*intertia"),
        (PLAIN.replace("inertia", "MoI"), "'inertia' is missing.*moi"),
        (PLAIN + "Mass: 0.9", "second time on line 4"),
        (PLAIN.replace("0.8", "heavy"), "line 1, 'heavy' is not a number"),
        (PLAIN.replace("0.8", ".nan"), "not a number"),
        (PLAIN.replace("0.8", "-0.8"), "mass is -0.8"),
        (PLAIN.replace("0.8", "800"), "Give it in kg"),
        (PLAIN.replace("0.8", "2 lb"), "unit"),
        (PLAIN.replace("0.8", "1,250 g"), "decimals or thousands"),
        (MASS + "com: [20, -15, 60]\n" + INERTIA, "not in mm"),
        (MASS + "com: [0, 0.06]\n" + INERTIA, "2 figures for its com"),
        (MASS + COM + "inertia: [1500, 1500, 800]", "not in kg mm²"),
        (MASS + COM + "inertia: [0,0015,0,0015,0,0008]", "decimal comma"),
        (MASS + COM + "inertia: [0.001, 0.001, 0.003]", "No real body"),
        (MASS + COM + "inertia: [0.0015, 0, 0, 0.0015, 0, 0.0008]", "No real body"),  # URDF's order
        (PLAIN + "rpy: [0, 0, 1.57]", "'rpy' is not understood"),
        (MASS + "com: [0.02, -0.015\n" + INERTIA, "not YAML"),
        pytest.param("mass: " + "[" * 1000, "Cannot use", id="nested"),
        pytest.param("#" * 100_000, "larger than", id="large"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_refused_with_its_cause(read, content, named):
    with pytest.raises(InputError, match=named) as refusal:
        read(content)
    assert "probe.yaml" in refusal.value.cause


def test_a_flat_plate_survives_the_rounding_of_its_figures(read):
    assert inertia.is_valid(read(MASS + COM + "inertia: [0.00133, 0.00133, 0.00267]").parameters)


def test_a_tool_without_inertia_is_a_point_mass_named_after_its_file(read):
    tool = read(
        "part_number: 1234\nmaterial: steel\ninterface: ISO 9409\nsize: [1, 2, 3]\n" + MASS + COM
    )
    assert tool.name == "probe"
    np.testing.assert_allclose(inertia.central_tensor(tool.parameters), 0.0, atol=1e-15)


@pytest.mark.parametrize(
    ("stem", "name"),
    [("gripper (1)", "gripper 1"), ("[v2] Gru\u0308n & co", "v2 Grün co"), ("Bare", "Bare tool"),
     ("###", "tool"), ("a" * 99, "a" * 64)],
)  # fmt: skip
def test_any_file_name_gives_a_name_that_the_library_takes(tmp_path, stem, name):
    (tmp_path / f"{stem}.yaml").write_text(PLAIN)
    assert added((), read_tool(tmp_path / f"{stem}.yaml"))[0].name == name


def test_mounted_is_bare_a_file_or_left_to_an_estimate(read, tmp_path):
    read(PLAIN)
    assert resolve_mounted("") is None
    assert not resolve_mounted("bare").any()
    np.testing.assert_allclose(resolve_mounted(str(tmp_path / "probe.yaml")), expected())
    with pytest.raises(InputError, match="'none' is no file"):
        resolve_mounted("none")
