# KUKA LBR iiwa 14. Geometry, inertias and limits: lbr-stack/lbr_fri_ros2_stack, lbr_description 2.1.2 (Apache-2.0).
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
    limit: {lower: -2.96706, upper: 2.96706, velocity: 1.48353, effort: 200.0}
    drive: {armature: 0.05, coulomb: 0.0, viscous: 0.0}
    mass: 5.289529
    com: [0.0, -0.033795, 0.132404]
    inertia: [0.042462, 0.042838, 0.01587, 0.0, 0.0, 0.006341]
  - joint: lbr_A2
    link: lbr_link_2
    xyz: [0.0, -0.01, 0.2125]
    rpy: [0.0, 0.0, 0.0]
    axis: [0.0, 1.0, 0.0]
    limit: {lower: -2.0944, upper: 2.0944, velocity: 1.48353, effort: 200.0}
    drive: {armature: 0.05, coulomb: 0.0, viscous: 0.0}
    mass: 5.688888
    com: [0.000136, 0.047548, 0.076322]
    inertia: [0.055182, 0.053983, 0.016523, -0.000033, 0.000056, 0.010034]
  - joint: lbr_A3
    link: lbr_link_3
    xyz: [0.0, 0.01, 0.228]
    rpy: [0.0, 0.0, 0.0]
    axis: [0.0, 0.0, 1.0]
    limit: {lower: -2.96706, upper: 2.96706, velocity: 1.74533, effort: 200.0}
    drive: {armature: 0.05, coulomb: 0.0, viscous: 0.0}
    mass: 3.461245
    com: [0.0, 0.034913, 0.123108]
    inertia: [0.02172, 0.02073, 0.007701, 0.0, 0.0, -0.003845]
  - joint: lbr_A4
    link: lbr_link_4
    xyz: [0.0, 0.0105, 0.192]
    rpy: [0.0, 0.0, 0.0]
    axis: [0.0, -1.0, 0.0]
    limit: {lower: -2.0944, upper: 2.0944, velocity: 1.309, effort: 200.0}
    drive: {armature: 0.05, coulomb: 0.0, viscous: 0.0}
    mass: 4.122995
    com: [0.0, -0.039793, 0.086944]
    inertia: [0.03241, 0.030758, 0.009883, 0.0, 0.0, -0.006022]
  - joint: lbr_A5
    link: lbr_link_5
    xyz: [0.0, -0.0105, 0.2075]
    rpy: [0.0, 0.0, 0.0]
    axis: [0.0, 0.0, 1.0]
    limit: {lower: -2.96706, upper: 2.96706, velocity: 2.26893, effort: 200.0}
    drive: {armature: 0.05, coulomb: 0.0, viscous: 0.0}
    mass: 1.563756
    com: [0.0, -0.029824, 0.076267]
    inertia: [0.008677, 0.007297, 0.003935, 0.0, 0.0, 0.002869]
  - joint: lbr_A6
    link: lbr_link_6
    xyz: [0.0, -0.0707, 0.1925]
    rpy: [0.0, 0.0, 0.0]
    axis: [0.0, 1.0, 0.0]
    limit: {lower: -2.0944, upper: 2.0944, velocity: 2.35619, effort: 200.0}
    drive: {armature: 0.05, coulomb: 0.0, viscous: 0.0}
    mass: 2.457878
    com: [0.0, 0.07102, 0.00495]
    inertia: [0.007227, 0.006958, 0.004734, 0.0, 0.0, 0.000318]
  - joint: lbr_A7
    link: lbr_link_7
    xyz: [0.0, 0.0707, 0.091]
    rpy: [0.0, 0.0, 0.0]
    axis: [0.0, 0.0, 1.0]
    limit: {lower: -3.05433, upper: 3.05433, velocity: 2.35619, effort: 200.0}
    drive: {armature: 0.05, coulomb: 0.0, viscous: 0.0}
    mass: 0.265331
    com: [0.000003, -0.000002, 0.013782]
    inertia: [0.000175, 0.000175, 0.000306, 0.0, 0.0, 0.0]
