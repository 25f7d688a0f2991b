# Franka FR3. Geometry, inertias and limits: frankarobotics/franka_description 1.0.1
# (Copyright 2023 Franka Robotics GmbH, Apache-2.0).
# `drive` matters only to motor-side torques and the simulator. Its figures are those of
# MuJoCo Menagerie's franka_fr3 (Apache-2.0).
# Units: m, kg, s, rad, N m. `inertia` is ixx, iyy, izz, ixy, ixz, iyz about the centre of mass.
driver: {topic: franka/joint_states, namespace: '', rate: 1000}
home: [0.0, 0.0, 0.0, -1.57079, 0.0, 1.57079, -0.7853]
base: fr3_link0
flange: {joint: fr3_joint8, link: fr3_link8, xyz: [0.0, 0.0, 0.107]}
links:
  - joint: fr3_joint1
    link: fr3_link1
    xyz: [0.0, 0.0, 0.333]
    rpy: [0.0, 0.0, 0.0]
    axis: [0.0, 0.0, 1.0]
    limit: {lower: -2.7437, upper: 2.7437, velocity: 2.62, effort: 87.0}
    drive: {armature: 0.195, coulomb: 1.137, viscous: 0.21}
    mass: 2.9274653454
    com: [0.0000004128, -0.0181251324, -0.038603597]
    inertia: [0.0239273165, 0.0224821613, 0.00635009826, 0.0000133179035, -0.000114047749, -0.00199503206]
  - joint: fr3_joint2
    link: fr3_link2
    xyz: [0.0, 0.0, 0.0]
    rpy: [-1.5707963267949, 0.0, 0.0]
    axis: [0.0, 0.0, 1.0]
    limit: {lower: -1.7837, upper: 1.7837, velocity: 2.62, effort: 87.0}
    drive: {armature: 0.195, coulomb: 1.137, viscous: 0.21}
    mass: 2.9355370338
    com: [0.0031828864, -0.0743221644, 0.0088146084]
    inertia: [0.0419389463, 0.0251451489, 0.0617021447, 0.000202573315, 0.00407778423, -0.0042252158]
  - joint: fr3_joint3
    link: fr3_link3
    xyz: [0.0, -0.316, 0.0]
    rpy: [1.5707963267949, 0.0, 0.0]
    axis: [0.0, 0.0, 1.0]
    limit: {lower: -2.9007, upper: 2.9007, velocity: 2.62, effort: 87.0}
    drive: {armature: 0.195, coulomb: 1.137, viscous: 0.21}
    mass: 2.2449013699
    com: [0.0407015686, -0.0048200565, -0.0289730823]
    inertia: [0.0241014255, 0.0197405327, 0.0190444945, 0.00240469456, -0.00285626927, -0.00210421268]
  - joint: fr3_joint4
    link: fr3_link4
    xyz: [0.0825, 0.0, 0.0]
    rpy: [1.5707963267949, 0.0, 0.0]
    axis: [0.0, 0.0, 1.0]
    limit: {lower: -3.0421, upper: -0.1518, velocity: 2.62, effort: 87.0}
    drive: {armature: 0.195, coulomb: 1.137, viscous: 0.21}
    mass: 2.6155955791
    com: [-0.0459100965, 0.063049296, -0.0085187868]
    inertia: [0.0345299832, 0.0288816219, 0.0412547117, 0.0132255227, 0.01015143, -0.000976283387]
  - joint: fr3_joint5
    link: fr3_link5
    xyz: [-0.0825, 0.384, 0.0]
    rpy: [-1.5707963267949, 0.0, 0.0]
    axis: [0.0, 0.0, 1.0]
    limit: {lower: -2.8065, upper: 2.8065, velocity: 5.26, effort: 12.0}
    drive: {armature: 0.074, coulomb: 0.763, viscous: 0.21}
    mass: 2.3271207594
    com: [-0.0016039605, 0.0292536262, -0.097296599]
    inertia: [0.0516102785, 0.0478772971, 0.0164236256, -0.00571517339, -0.00356731676, 0.0106739851]
  - joint: fr3_joint6
    link: fr3_link6
    xyz: [0.0, 0.0, 0.0]
    rpy: [1.5707963267949, 0.0, 0.0]
    axis: [0.0, 0.0, 1.0]
    limit: {lower: 0.5445, upper: 4.5169, velocity: 4.18, effort: 12.0}
    drive: {armature: 0.074, coulomb: 0.44, viscous: 0.21}
    mass: 1.8170376524
    com: [0.0597131221, -0.0410294666, -0.0101692726]
    inertia: [0.00541233359, 0.0140583295, 0.0160808179, 0.00619345636, 0.00142192893, -0.00131407537]
  - joint: fr3_joint7
    link: fr3_link7
    xyz: [0.088, 0.0, 0.0]
    rpy: [1.5707963267949, 0.0, 0.0]
    axis: [0.0, 0.0, 1.0]
    limit: {lower: -3.0159, upper: 3.0159, velocity: 5.26, effort: 12.0}
    drive: {armature: 0.074, coulomb: 0.248, viscous: 0.21}
    mass: 0.6271432862
    com: [0.0045225817, 0.0086261921, -0.0161633251]
    inertia: [0.000210923892, 0.00017718568, 0.000059931906, -0.0000243329911, 0.0000456448039, 0.0000874407022]
