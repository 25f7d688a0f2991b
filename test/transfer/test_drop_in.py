from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest

from simgap_ros.errors import ModelError
from simgap_ros.model.formats.urdf import link_inertia, uncorrected
from simgap_ros.model.load import arm_from_text, load_arm
from simgap_ros.model.probes import torque_size
from simgap_ros.model.writeback import urdf_text
from simgap_ros.simulation.study import TOOL
from simgap_ros.transfer.drop_in import corrected_description, flange_frame
from simgap_ros.twin.twin import Twin


def carrying(arm, load):
    change = np.zeros(arm.layout.size)
    change[arm.layout.link(-1)] = arm.flange_to_link @ load
    if arm.torque == "motor":
        change[arm.layout.term("viscous")] = 0.1
    return replace(Twin.unchanged(arm), change=change)


def without_inertias(text):
    robot = ElementTree.fromstring(text)
    for link in robot.findall("link"):
        link[:] = [child for child in link if child.tag != "inertial"]
    return [(element.tag, element.attrib) for element in robot.iter()]


@pytest.mark.parametrize("hand_is_on", [True, False])
def test_a_presets_twin_goes_into_the_drivers_description(maker_models, hand_is_on):
    control = '<ros2_control name="arm"><joint name="fr3_joint1"/></ros2_control></robot>'
    driver = (maker_models / "fr3_hand.urdf").read_text().replace("</robot>", control)
    theirs = arm_from_text(driver)
    twin = carrying(load_arm("fr3"), (theirs.tool_in_model + TOOL) * hand_is_on)
    written = corrected_description(twin, driver)
    assert without_inertias(written) == without_inertias(driver)
    assert written.count(": ") <= driver.count(": ")  # launch files read it as YAML
    assert torque_size(twin.arm, arm_from_text(written).nominal - twin.coefficients) < 0.005
    hands = [ElementTree.fromstring(t).find("link[@name='fr3_hand']") for t in (driver, written)]
    assert np.array_equal(*map(link_inertia, hands)) == hand_is_on
    assert arm_from_text(uncorrected(written)).fingerprint == theirs.fingerprint


@pytest.mark.parametrize("torque", ["link", "motor"])
@pytest.mark.parametrize("preset", ["panda", "iiwa14"])
def test_a_driver_on_its_corrected_description_is_the_same_arm_and_nothing_counts_twice(
    preset, torque
):
    driver = load_arm(preset).source.text
    twin = carrying(arm_from_text(driver, torque), TOOL)
    for written in (corrected_description(twin, driver), urdf_text(twin.arm, twin.coefficients)):
        assert arm_from_text(uncorrected(written), torque).fingerprint == twin.arm.fingerprint
        again = corrected_description(twin, written)
        nominal = arm_from_text(again, torque).nominal
        assert torque_size(twin.arm, nominal - twin.coefficients) < 1e-6
        assert arm_from_text(uncorrected(again), torque).fingerprint == twin.arm.fingerprint
    assert uncorrected(driver) is driver


def test_the_flange_has_the_drivers_name_and_another_arm_is_refused():
    arm, other = load_arm("iiwa14"), load_arm("fr3").source.text
    assert flange_frame(arm, arm.source.text.replace("lbr_", "lbr/")) == "lbr/link_ee"
    assert flange_frame(arm, other) == flange_frame(arm, "no XML") == "lbr_link_ee"
    with pytest.raises(ModelError, match="kinematics differ"):
        corrected_description(Twin.unchanged(arm), other)
