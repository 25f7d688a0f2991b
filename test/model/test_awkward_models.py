"""Models as they really come: each gives the clean model's arm, or stops with the cause."""

import re

import numpy as np
import pytest

from rigs.scene import write_block, write_scene
from simgap_ros.errors import ModelError
from simgap_ros.model.formats import document, source
from simgap_ros.model.load import MAX_JOINTS, arm_from_text, load_arm
from simgap_ros.model.writeback import mjcf_text, urdf_text

CLEAN = load_arm("fr3")
URDF, MJCF = CLEAN.source.text, mjcf_text(CLEAN, CLEAN.nominal)
BASE = '<link name="fr3_link0" />'
INERTIAL = '<inertial><mass value="0.1"/><inertia ixx="1e-4" iyy="1e-4" izz="1e-4"/></inertial>'
REPLICAS = '<replicate count="1000">' * 3 + "<site/>" + "</replicate>" * 3


def loaded(tmp_path, text, name="arm.urdf", flange="fr3_link8"):
    (tmp_path / name).write_text(text)
    return load_arm(tmp_path / name, "link", flange)


def assert_clean(arm):
    np.testing.assert_allclose(arm.nominal, CLEAN.nominal, atol=1e-9)
    np.testing.assert_allclose(
        arm.flange_pose(CLEAN.home), CLEAN.flange_pose(CLEAN.home), atol=1e-9
    )


def extended(elements):
    return URDF.replace("</robot>", f"{elements}</robot>")


def attached(name, parent, kind, inner=""):
    return (
        f'<link name="{name}">{INERTIAL}</link><joint name="{name}_joint" type="{kind}">'
        f'<parent link="{parent}"/><child link="{name}"/>{inner}</joint>'
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (re.sub(r"(?s)<inertial>.*?</inertial>", "", URDF), "has no mass"),
        (re.sub(r"<inertial [^>]*>", "", MJCF), "mass and inertia"),
        (re.sub(r'ixx="[^"]*"', 'ixx="5"', URDF), "No real body"),
        (re.sub(r'ixx="[^"]*"', 'ixx="-0.01"', URDF), "No real body"),
        (re.sub(r'diaginertia="[^"]*"', 'diaginertia="5 1 1"', MJCF), "inertia must satisfy"),
        (re.sub(r'mass value="', 'mass value="-', URDF), "negative mass"),
        (re.sub(r'mass value="[^"]*"', 'mass value="nan"', URDF), "finite number"),
        (extended(BASE), "same name"),
        (URDF[:2000], "not well-formed"),
        ("<sdf/>", "root element"),
        ('<mujoco><include file="absent.xml"/></mujoco>', "absent.xml"),
    ],
    ids=lambda value: value if len(value) < 30 else "",
)
def test_a_model_without_usable_physics_is_refused_with_the_cause(tmp_path, text, cause):
    with pytest.raises(ModelError, match=cause):
        loaded(tmp_path, text)


def test_a_slightly_impossible_inertia_is_mended_with_a_warning(maker_models):
    arm = load_arm(maker_models / "fer.urdf", flange="fer_link8")
    assert len(arm.warnings) == 1
    assert "fer_link4" in arm.warnings[0]


def test_a_urdfs_missing_meshes_do_not_matter(tmp_path):
    mesh = '<collision><geometry><mesh filename="package://absent/a.stl"/></geometry></collision>'
    assert_clean(loaded(tmp_path, URDF.replace("</inertial>", f"</inertial>{mesh}")))


def test_an_mjcfs_missing_meshes_and_textures_do_not_matter(tmp_path):
    assets = """<default><mesh scale=".001 .001 .001"/><geom type="mesh" material="skin"/></default>
        <asset><mesh file="absent/link.obj"/><texture name="logo" type="2d" file="absent.png"/>
        <material name="skin" texture="logo"/></asset><worldbody>"""
    text = re.sub(r"(<body [^>]*link[0-7][^>]*>)", r'\1<geom mesh="link"/>', MJCF)
    assert_clean(loaded(tmp_path, text.replace("<worldbody>", assets)))


def test_a_missing_mesh_that_gives_a_body_its_inertia_is_refused(tmp_path):
    scene = write_scene(tmp_path, MJCF)
    assert load_arm(scene).tool_in_model[0] == pytest.approx(0.29)
    (tmp_path / "assets/block.stl").unlink()
    with pytest.raises(ModelError, match="'palm' takes its inertia from a mesh"):
        load_arm(scene)


def test_includes_and_their_meshes_are_found_beside_the_including_file(tmp_path):
    (tmp_path / "arm").mkdir()
    write_block(tmp_path / "arm/block.stl")
    (tmp_path / "arm/assets.xml").write_text(
        '<mujoco><asset><mesh file="block.stl"/></asset></mujoco>'
    )
    text = MJCF.replace("<worldbody>", '<include file="assets.xml"/><worldbody>')
    (tmp_path / "arm/arm.xml").write_text(
        text.replace("<site", '<geom type="mesh" mesh="block" mass="0.3"/><site')
    )
    arm = loaded(tmp_path, '<mujoco><include file="arm/arm.xml"/></mujoco>', "scene.xml")
    assert arm.tool_in_model[0] == pytest.approx(0.3)


@pytest.mark.parametrize("flange", ["fr3_link8", None])
@pytest.mark.parametrize("second", ["", '<mimic joint="left_joint" multiplier="-1"/>'])
def test_a_jointed_gripper_is_locked_and_counted_as_a_tool(tmp_path, flange, second):
    gripper = (
        attached("palm", "fr3_link8", "fixed")
        + attached("left", "palm", "revolute")
        + attached("left_tip", "left", "revolute")
        + attached("right", "palm", "revolute", second)
    )
    arm = loaded(tmp_path, extended(gripper), flange=flange)
    assert arm.joint_names == CLEAN.joint_names
    assert arm.tool_in_model[0] == pytest.approx(0.4)
    assert arm.links[-1].inertia[0] == pytest.approx(CLEAN.links[-1].inertia[0] + 0.4)


def test_continuous_joints_have_one_position_and_no_limits(tmp_path):
    arm = loaded(tmp_path, URDF.replace('"revolute"', '"continuous"'))
    assert_clean(arm)
    assert np.isinf(arm.drives("upper")).all()
    assert not arm.home.any()


def test_xacro_is_expanded_from_a_file_and_reopens_without_it(tmp_path):
    head = '<robot name="fr3" xmlns:xacro="http://www.ros.org/wiki/xacro">'
    (tmp_path / "figures.xacro").write_text(
        f'{head}<xacro:property name="up" value="0.3"/></robot>'
    )
    text = URDF.replace('<robot name="fr3">', f'{head}<xacro:include filename="figures.xacro"/>')
    arm = loaded(tmp_path, text.replace("0.333", "${up + 0.033}"), "arm.urdf.xacro")
    assert_clean(arm)
    (tmp_path / "figures.xacro").unlink()
    assert_clean(arm_from_text(arm.source.text, flange=arm.flange_name, path=arm.source.path))
    with pytest.raises(ModelError, match="Xacro cannot expand"):
        load_arm(tmp_path / "arm.urdf.xacro")
    with pytest.raises(ModelError, match="never expanded"):
        arm_from_text(text)


def test_a_second_arm_needs_a_flange_to_tell_them_apart(tmp_path):
    other = URDF[URDF.index(BASE) : URDF.index("</robot>")].replace("fr3_", "other_")
    mount = '<parent link="fr3_link0"/><child link="other_link0"/><origin xyz="0 1 0"/>'
    text = extended(f'{other}<joint name="mount" type="fixed">{mount}</joint>')
    assert_clean(loaded(tmp_path, text))
    assert loaded(tmp_path, text, flange="other_link8").joint_names[0] == "other_joint1"
    with pytest.raises(ModelError, match="several arms"):
        loaded(tmp_path, text, flange=None)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "latin-1"])
def test_encodings_and_ruled_comments_are_read(tmp_path, encoding):
    text = f'\n<?xml version="1.0" encoding="UTF-8"?><!------ Müller ------>{URDF}'
    (tmp_path / "arm.urdf").write_text(text, encoding, newline="\r\n")
    assert_clean(load_arm(tmp_path / "arm.urdf", flange="fr3_link8"))


@pytest.mark.parametrize(
    "gravity",
    [(), (0, -9.81), (0, 0, -9.81, 0), (0, 0, np.nan), (0, 0, -np.inf), (0, 0, None), (0, 0, [1]),
     [[0, 0, -9.81]], -9.81, "down"],
)  # fmt: skip
def test_a_gravity_that_is_not_three_finite_numbers_is_refused(gravity):
    with pytest.raises(ModelError, match="not three finite numbers"):
        load_arm("fr3", gravity=gravity)


@pytest.mark.parametrize("gravity", [(0, 0, 0), [0.0, 0.0, 9.81], np.array([9.81, 0.0, 0.0])])
def test_any_finite_gravity_is_kept(gravity):
    assert load_arm("fr3", gravity=gravity).gravity.tolist() == list(gravity)


def chain(joints):
    links = (attached(f"l{n + 1}", f"l{n}", "revolute") for n in range(joints))
    return f'<robot><link name="l0"/>{"".join(links)}</robot>'


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: extended(" " * document.MAX_BYTES), "larger than"),
        (lambda: extended("<a>" * document.MAX_DEPTH + "</a>" * document.MAX_DEPTH), "nests"),
        (lambda: extended("<a/>" * document.MAX_ELEMENTS), "elements"),
        (lambda: chain(MAX_JOINTS + 1), "more than the limit"),
        (lambda: chain(3000), "bodies"),
        (lambda: f'<!DOCTYPE robot [<!ENTITY name "fr3">]>{URDF}', "entity"),
        (lambda: '<mujoco><include file="arm.urdf"/></mujoco>', "includes loop"),
        (lambda: MJCF.replace("</worldbody>", f"{REPLICAS}</worldbody>"), "<replicate>"),
    ],
)
def test_a_model_beyond_the_limits_is_refused(tmp_path, make, cause):
    with pytest.raises(ModelError, match=cause):
        loaded(tmp_path, make(), flange=None)


@pytest.mark.slow
@pytest.mark.parametrize(
    "body", ['<xacro:m n="${n - 1}"/><xacro:m n="${n - 1}"/>', "<a b=\"${'x' * 2**31}\"/>"]
)
def test_a_xacro_that_outgrows_its_time_or_memory_is_refused(tmp_path, monkeypatch, body):
    monkeypatch.setattr(source, "MAX_SECONDS", 1)
    macro = f'<xacro:macro name="m" params="n"><xacro:if value="${{n}}">{body}</xacro:if>'
    text = f'<robot xmlns:xacro="http://www.ros.org/wiki/xacro">{macro}</xacro:macro>'
    with pytest.raises(ModelError, match="too large"):
        loaded(tmp_path, text + '<xacro:m n="40"/></robot>')


def test_a_few_replicas_are_built_and_weighed(tmp_path):
    bolts = '<replicate count="4" euler="0 0 1.57"><body><geom size=".01" mass=".05"/></body>'
    arm = loaded(tmp_path, MJCF.replace("<site", f"{bolts}</replicate><site"))
    assert arm.tool_in_model[0] == pytest.approx(0.2)


def test_quaternions_turn_joints_and_inertias_and_are_not_written_beside_angles(tmp_path):
    text = URDF.replace('rpy="-1.5707963267949 0.0 0.0"', 'quat_xyzw="-1 0 0 1"')
    arm = loaded(tmp_path, text.replace('rpy="0 0 0"', 'quat_xyzw="0 0 0 1"'))
    assert_clean(arm)
    assert not re.search("rpy.*quat|quat.*rpy", urdf_text(arm, 1.1 * arm.nominal))
    with pytest.raises(ModelError, match="contradicts"):
        loaded(tmp_path, URDF.replace('rpy="0 0 0"', 'rpy="0 0 0" quat_xyzw="1 0 0 1"'))


@pytest.mark.parametrize("flange", ["fr3_link8", None])
def test_an_arm_on_rails_is_taken_to_stand_still(tmp_path, flange):
    mount = '<joint name="y" type="prismatic"><parent link="x"/><child link="fr3_link0"/></joint>'
    gantry = extended('<link name="floor"/>' + attached("x", "floor", "prismatic") + mount)
    slides = '<joint name="x" type="slide"/><joint type="slide" axis="1 0 0"/><geom size=".1"/>'
    for text in (gantry, re.sub(r'(<body name="fr3_link0"[^>]*>)', rf"\1{slides}", MJCF)):
        arm = loaded(tmp_path, text, flange=flange)
        assert_clean(arm)
        assert "rail 'x" in arm.warnings[0]
        assert_clean(loaded(tmp_path, mjcf_text(arm, arm.nominal)))
        assert_clean(loaded(tmp_path, urdf_text(arm, arm.nominal)))


@pytest.mark.parametrize(
    ("right", "wrong", "named"),
    [
        ("2.6155955791", "26.155955791", "fr3_link4' weighs 26"),
        ("2.6155955791", "0.0026155955791", "fr3_link4' weighs 0.00262"),
        ("-0.097296599", "-97.296599", "fr3_link5' has its centre"),
        ("-0.316", "-316", "fr3_link3' starts 316 m"),
        ("</robot>", "<gazebo><gravity>false</gravity></gazebo></robot>", "not used.*<gravity>"),
        ('xyz="0.0 0.0 0.333"', 'xyz="0 0 0.333" quat="1 0 0 0"', "not used.*<origin quat>"),
    ],
)
def test_an_implausible_link_and_unused_physics_are_named(tmp_path, right, wrong, named):
    (warning,) = loaded(tmp_path, URDF.replace(right, wrong)).warnings
    assert re.search(named, warning)


def test_the_makers_arms_are_plausible(maker_models):
    for path in (*maker_models.glob("*.urdf"), *maker_models.glob("*.xml")):
        assert all("No real body" in warning for warning in load_arm(path).warnings), path


def test_the_longest_allowed_arm_loads():
    assert arm_from_text(chain(MAX_JOINTS)).joints == MAX_JOINTS
