# Franka FR3, second revision. Geometry, inertias and limits: frankarobotics/franka_description,
# as frankarobotics/franka_ros2 3.4.0 holds it in franka_selfcollision/test/fr3_duo.urdf
# (Copyright 2023 Franka Robotics GmbH, Apache-2.0).
# `drive` matters only to motor-side torques and the simulator. Its figures are those of
# MuJoCo Menagerie's franka_fr3 (Apache-2.0).
# Units: m, kg, s, rad, N m. `inertia` is ixx, iyy, izz, ixy, ixz, iyz about the centre of mass.
driver: {topic: franka/joint_states, namespace: '', rate: 1000}
home: [0.0, 0.0, 0.0, -1.57079, 0.0, 1.57079, -0.7853]
base: fr3v2_link0
flange: {joint: fr3v2_joint8, link: fr3v2_link8, xyz: [0.0, 0.0, 0.107]}
links:
  - joint: fr3v2_joint1
    link: fr3v2_link1
    xyz: [0.0, 0.0, 0.333]
    rpy: [0.0, 0.0, 0.0]
    axis: [0.0, 0.0, 1.0]
    limit: {lower: -2.90074, upper: 2.90074, velocity: 2.62, effort: 87.0}
    drive: {armature: 0.195, coulomb: 1.137, viscous: 0.21}
    mass: 2.4377
    com: [-0.00458, 0.027016, -0.0618]
    inertia: [0.02324, 0.02146, 0.0055, 0.000333, -0.000676, 0.003739]
  - joint: fr3v2_joint2
    link: fr3v2_link2
    xyz: [0.0, 0.0, 0.0]
    rpy: [-1.5707963267949, 0.0, 0.0]
    axis: [0.0, 0.0, 1.0]
    limit: {lower: -1.83609, upper: 1.83609, velocity: 2.62, effort: 87.0}
    drive: {armature: 0.195, coulomb: 1.137, viscous: 0.21}
    mass: 2.2375
    com: [0.004541, -0.180691, -0.010479]
    inertia: [0.019026, 0.00566, 0.017114, 0.001241, 0.000499, -0.001804]
  - joint: fr3v2_joint3
    link: fr3v2_link3
    xyz: [0.0, -0.316, 0.0]
    rpy: [1.5707963267949, 0.0, 0.0]
    axis: [0.0, 0.0, 1.0]
    limit: {lower: -2.90074, upper: 2.90074, velocity: 2.62, effort: 87.0}
    drive: {armature: 0.195, coulomb: 1.137, viscous: 0.21}
    mass: 2.193082
    com: [0.08254, 0.019082, 0.042027]
    inertia: [0.010225, 0.012398, 0.006877, 0.001144, 0.003497, 0.002156]
  - joint: fr3v2_joint4
    link: fr3v2_link4
    xyz: [0.0825, 0.0, 0.0]
    rpy: [1.5707963267949, 0.0, 0.0]
    axis: [0.0, 0.0, 1.0]
    limit: {lower: -3.07702, upper: -0.11694, velocity: 2.62, effort: 87.0}
    drive: {armature: 0.195, coulomb: 1.137, viscous: 0.21}
    mass: 2.181537
    com: [-0.087533, 0.096335, 0.01012]
    inertia: [0.008878, 0.007628, 0.010295, -0.003749, 0.001139, -0.00046]
  - joint: fr3v2_joint5
    link: fr3v2_link5
    xyz: [-0.0825, 0.384, 0.0]
    rpy: [-1.5707963267949, 0.0, 0.0]
    axis: [0.0, 0.0, 1.0]
    limit: {lower: -2.87630, upper: 2.87630, velocity: 5.26, effort: 12.0}
    drive: {armature: 0.074, coulomb: 0.763, viscous: 0.21}
    mass: 2.186881
    com: [0.008383, 0.01018, -0.053265]
    inertia: [0.031874, 0.029674, 0.004751, 0.000134, -0.000265, -0.004734]
  - joint: fr3v2_joint6
    link: fr3v2_link6
    xyz: [0.0, 0.0, 0.0]
    rpy: [1.5707963267949, 0.0, 0.0]
    axis: [0.0, 0.0, 1.0]
    limit: {lower: 0.43982, upper: 4.62163, velocity: 4.18, effort: 12.0}
    drive: {armature: 0.074, coulomb: 0.44, viscous: 0.21}
    mass: 1.579681
    com: [0.070391, -0.016074, -0.035025]
    inertia: [0.00286, 0.00391, 0.00453, -0.000553, -0.000638, -0.00024]
  - joint: fr3v2_joint7
    link: fr3v2_link7
    xyz: [0.088, 0.0, 0.0]
    rpy: [1.5707963267949, 0.0, 0.0]
    axis: [0.0, 0.0, 1.0]
    limit: {lower: -3.05083, upper: 3.05083, velocity: 5.26, effort: 12.0}
    drive: {armature: 0.074, coulomb: 0.248, viscous: 0.21}
    mass: 0.694841
    com: [-0.009108, 0.018151, 0.064946]
    inertia: [0.000899, 0.001099, 0.000702, 0.0, -0.000013, -0.000022]
