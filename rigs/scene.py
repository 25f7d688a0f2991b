"""A scene as people train in: includes, defaults, meshes, actuators, a table and a gripper."""

from __future__ import annotations

import struct
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

GRIPPER_BODIES = ("palm", "left_finger", "right_finger")

_GRIPPER = """<body name="palm" pos="{flange}" euler="0 0 0.5" childclass="gripper">
  <geom type="mesh" mesh="block" mass="0.25"/>
  <body name="left_finger" pos="0 0.02 0.05"><joint name="left" axis="1 0 0"/><geom/></body>
  <body name="right_finger" pos="0 -0.02 0.05"><joint name="right" axis="-1 0 0"/><geom/></body>
</body>"""

_SCENE = """<!-- A licence that must survive -->
<mujoco model="scene">
  <compiler meshdir="assets"/>
  <default><default class="gripper">
    <joint range="0 0.8" armature="0.001" damping="0.1" frictionloss="0"/>
    <geom type="box" size="0.005 0.005 0.02" mass="0.02" contype="0" conaffinity="0"/>
  </default></default>
  <asset><mesh file="block.stl"/></asset>
  <include file="parts/arm.xml"/>
  <worldbody><geom name="floor" type="plane" size="2 2 0.1"/></worldbody>
  <equality><joint joint1="left" joint2="right"/></equality>
  <actuator>{actuators}</actuator>
</mujoco>"""


def write_scene(folder: Path, arm_text: str, prefix: str = "") -> Path:
    """Put the MJCF `arm_text`, with `prefix` before its names, on a table in a scene."""
    arm = ElementTree.fromstring(arm_text)
    for keyframe in arm.findall("keyframe"):
        arm.remove(keyframe)
    bodies = list(arm.iter("body"))
    bodies[0].attrib.update(pos="0.3 -0.2 0.7", quat="0.8 0 0 0.6")
    joints = arm.findall("worldbody//joint")
    site = bodies[-1].find("site")
    assert site is not None
    for element in (*bodies, *joints, site):
        element.set("name", prefix + element.attrib["name"])
    bodies[-1].append(ElementTree.fromstring(_GRIPPER.format(flange=site.get("pos", "0 0 0"))))
    names = [joint.attrib["name"] for joint in joints] + ["left"]
    actuators = "".join(f'<position name="{name}" joint="{name}" kp="100"/>' for name in names)
    for part in ("parts", "assets"):
        (folder / part).mkdir(parents=True, exist_ok=True)
    write_block(folder / "assets" / "block.stl")
    (folder / "parts" / "arm.xml").write_bytes(ElementTree.tostring(arm))
    (folder / "scene.xml").write_text(_SCENE.format(actuators=actuators))
    return folder / "scene.xml"


def write_block(path: Path) -> None:
    """A tetrahedron with edges of about 6 cm, as a binary STL."""
    corners = 0.02 * np.array([[1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]]) + [0, 0, 0.02]
    faces = ([0, 1, 2], [0, 3, 1], [0, 2, 3], [1, 3, 2])
    records = (struct.pack("<12fH", 0, 0, 0, *corners[face].ravel(), 0) for face in faces)
    path.write_bytes(bytes(80) + struct.pack("<I", len(faces)) + b"".join(records))
