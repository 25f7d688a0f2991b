# KUKA LBR Med 7. Geometry, inertias and limits: lbr-stack/lbr_fri_ros2_stack, lbr_description 2.1.2 (Apache-2.0).
# `drive` matters only to motor-side torques and the simulator. KUKA publishes no such figures:
# the armature is a nominal value that keeps a 1 kHz position loop stable.
# Units: m, kg, s, rad, N m. `inertia` is ixx, iyy, izz, ixy, ixz, iyz about the centre of mass.
driver: {topic: joint_states, namespace: lbr, rate: 100}
home: [0.0, 0.5, 0.0, -1.2, 0.0, 0.8, 0.0]
base: lbr_link_0
flange: {joint: lbr_joint_ee, link: lbr_link_ee, xyz: [0.0, 0.0, 0.035]}
links:
  - joint: lbr_A1
    link: lbr_link_1
    xyz: [0.0, 0.0, 0.1475]
    rpy: [0.0, 0.0, 0.0]
    axis: [0.0, 0.0, 1.0]
    limit: {lower: -2.96706, upper: 2.96706, velocity: 1.71042, effort: 200.0}
    drive: {armature: 0.05, coulomb: 0.0, viscous: 0.0}
    mass: 3.271499
    com: [0.0, -0.034819, 0.123299]
    inertia: [0.020611, 0.019667, 0.00729, 0.0, 0.0, 0.00366]
  - joint: lbr_A2
    link: lbr_link_2
    xyz: [0.0, -0.0105, 0.1925]
    rpy: [0.0, 0.0, 0.0]
    axis: [0.0, 1.0, 0.0]
    limit: {lower: -2.0944, upper: 2.0944, velocity: 1.71042, effort: 200.0}
    drive: {armature: 0.05, coulomb: 0.0, viscous: 0.0}
    mass: 3.886413
    com: [0.0, 0.039793, 0.086944]
    inertia: [0.030552, 0.028995, 0.009317, 0.0, 0.0, 0.005676]
  - joint: lbr_A3
    link: lbr_link_3
    xyz: [0.0, 0.0105, 0.2075]
    rpy: [0.0, 0.0, 0.0]
    axis: [0.0, 0.0, 1.0]
    limit: {lower: -2.96706, upper: 2.96706, velocity: 1.74533, effort: 200.0}
    drive: {armature: 0.05, coulomb: 0.0, viscous: 0.0}
    mass: 3.271499
    com: [0.0, 0.034819, 0.123299]
    inertia: [0.020611, 0.019667, 0.00729, 0.0, 0.0, -0.00366]
  - joint: lbr_A4
    link: lbr_link_4
    xyz: [0.0, 0.0105, 0.1925]
    rpy: [0.0, 0.0, 0.0]
    axis: [0.0, -1.0, 0.0]
    limit: {lower: -2.0944, upper: 2.0944, velocity: 2.26893, effort: 200.0}
    drive: {armature: 0.05, coulomb: 0.0, viscous: 0.0}
    mass: 3.886411
    com: [0.0, -0.039793, 0.086944]
    inertia: [0.030547, 0.028993, 0.009313, 0.0, 0.0, -0.005676]
  - joint: lbr_A5
    link: lbr_link_5
    xyz: [0.0, -0.0105, 0.2075]
    rpy: [0.0, 0.0, 0.0]
    axis: [0.0, 0.0, 1.0]
    limit: {lower: -2.96706, upper: 2.96706, velocity: 2.44346, effort: 200.0}
    drive: {armature: 0.05, coulomb: 0.0, viscous: 0.0}
    mass: 1.474048
    com: [0.0, -0.029824, 0.076267]
    inertia: [0.008179, 0.006879, 0.003709, 0.0, 0.0, 0.002704]
  - joint: lbr_A6
    link: lbr_link_6
    xyz: [0.0, -0.0707, 0.1925]
    rpy: [0.0, 0.0, 0.0]
    axis: [0.0, 1.0, 0.0]
    limit: {lower: -2.0944, upper: 2.0944, velocity: 3.14159, effort: 200.0}
    drive: {armature: 0.05, coulomb: 0.0, viscous: 0.0}
    mass: 2.316911
    com: [-0.000001, 0.07102, 0.004953]
    inertia: [0.006813, 0.006559, 0.004462, 0.0, 0.0, 0.0003]
  - joint: lbr_A7
    link: lbr_link_7
    xyz: [0.0, 0.0707, 0.091]
    rpy: [0.0, 0.0, 0.0]
    axis: [0.0, 0.0, 1.0]
    limit: {lower: -3.05433, upper: 3.05433, velocity: 3.14159, effort: 200.0}
    drive: {armature: 0.05, coulomb: 0.0, viscous: 0.0}
    mass: 0.250108
    com: [0.000003, -0.000002, 0.013782]
    inertia: [0.000165, 0.000165, 0.000288, 0.0, 0.0, 0.0]
