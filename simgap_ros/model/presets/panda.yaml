# Franka Panda (FER). Geometry, inertias and limits: frankarobotics/franka_description 1.0.1
# (Copyright 2023 Franka Robotics GmbH, Apache-2.0).
# `drive` matters only to motor-side torques and the simulator. Its figures are those of
# MuJoCo Menagerie's franka_fr3 (Apache-2.0).
# Units: m, kg, s, rad, N m. `inertia` is ixx, iyy, izz, ixy, ixz, iyz about the centre of mass.
driver: {topic: franka/joint_states, namespace: '', rate: 1000}
home: [0.0, 0.0, 0.0, -1.57079, 0.0, 1.57079, -0.7853]
base: fer_link0
flange: {joint: fer_joint8, link: fer_link8, xyz: [0.0, 0.0, 0.107]}
links:
  - joint: fer_joint1
    link: fer_link1
    xyz: [0.0, 0.0, 0.333]
    rpy: [0.0, 0.0, 0.0]
    axis: [0.0, 0.0, 1.0]
    limit: {lower: -2.8973, upper: 2.8973, velocity: 2.175, effort: 87.0}
    drive: {armature: 0.195, coulomb: 1.137, viscous: 0.21}
    mass: 2.7907
    com: [0.00033, -0.02204, -0.04762]
    inertia: [0.0156478266, 0.0143988353, 0.00500443991, 0.00000531236, -0.00003676721, -0.00248480843]
  - joint: fer_joint2
    link: fer_link2
    xyz: [0.0, 0.0, 0.0]
    rpy: [-1.5707963267949, 0.0, 0.0]
    axis: [0.0, 0.0, 1.0]
    limit: {lower: -1.7628, upper: 1.7628, velocity: 2.175, effort: 87.0}
    drive: {armature: 0.195, coulomb: 1.137, viscous: 0.21}
    mass: 2.542
    com: [0.00038, -0.09211, 0.01908]
    inertia: [0.0166242773, 0.00462501261, 0.0154512453, 0.00003086077, 0.0000083594, 0.0035589983]
  - joint: fer_joint3
    link: fer_link3
    xyz: [0.0, -0.316, 0.0]
    rpy: [1.5707963267949, 0.0, 0.0]
    axis: [0.0, 0.0, 1.0]
    limit: {lower: -2.8973, upper: 2.8973, velocity: 2.175, effort: 87.0}
    drive: {armature: 0.195, coulomb: 1.137, viscous: 0.21}
    mass: 2.2513
    com: [0.05152, 0.01696, -0.02971]
    inertia: [0.00631741992, 0.00866285493, 0.00657804051, 0.00097309955, 0.00292525834, 0.00093469224]
  - joint: fer_joint4
    link: fer_link4
    xyz: [0.0825, 0.0, 0.0]
    rpy: [1.5707963267949, 0.0, 0.0]
    axis: [0.0, 0.0, 1.0]
    limit: {lower: -3.0718, upper: -0.0698, velocity: 2.175, effort: 87.0}
    drive: {armature: 0.195, coulomb: 1.137, viscous: 0.21}
    mass: 2.2037
    com: [-0.05113, 0.05825, 0.01698]
    inertia: [0.00784585566, 0.00649543136, 0.0100307992, -0.00339591957, 0.00158704074, -0.00181477884]
  - joint: fer_joint5
    link: fer_link5
    xyz: [-0.0825, 0.384, 0.0]
    rpy: [-1.5707963267949, 0.0, 0.0]
    axis: [0.0, 0.0, 1.0]
    limit: {lower: -2.8973, upper: 2.8973, velocity: 2.61, effort: 12.0}
    drive: {armature: 0.074, coulomb: 0.763, viscous: 0.21}
    mass: 2.2855
    com: [-0.00005, 0.0373, -0.0928]
    inertia: [0.0229701478, 0.0209506092, 0.00430606551, -0.00000949345, -0.00002063156, 0.00382345782]
  - joint: fer_joint6
    link: fer_link6
    xyz: [0.0, 0.0, 0.0]
    rpy: [1.5707963267949, 0.0, 0.0]
    axis: [0.0, 0.0, 1.0]
    limit: {lower: -0.0175, upper: 3.7525, velocity: 2.61, effort: 12.0}
    drive: {armature: 0.074, coulomb: 0.44, viscous: 0.21}
    mass: 1.353
    com: [0.06572, -0.00371, 0.00153]
    inertia: [0.00087964522, 0.00277796968, 0.00286701969, -0.00021487814, -0.00011911662, 0.00001274322]
  - joint: fer_joint7
    link: fer_link7
    xyz: [0.088, 0.0, 0.0]
    rpy: [1.5707963267949, 0.0, 0.0]
    axis: [0.0, 0.0, 1.0]
    limit: {lower: -2.8973, upper: 2.8973, velocity: 2.61, effort: 12.0}
    drive: {armature: 0.074, coulomb: 0.248, viscous: 0.21}
    mass: 0.35973
    com: [0.00089, -0.00044, 0.05491]
    inertia: [0.00019541063, 0.00019210361, 0.00017936256, 0.00000165231, 0.00000148826, -0.00000131132]
