<robot name="sample">
  <link name="base"/>
  <joint name="shoulder" type="revolute">
    <parent link="base"/><child link="upper"/><origin xyz="0 0 0.3"/><axis xyz="0 1 0"/>
    <limit lower="-2.5" upper="2.5" effort="80" velocity="2"/>
  </joint>
  <link name="upper">
    <inertial>
      <origin xyz="0.2 0 0"/><mass value="3"/>
      <inertia ixx="0.01" iyy="0.05" izz="0.05" ixy="0" ixz="0" iyz="0"/>
    </inertial>
  </link>
  <joint name="elbow" type="continuous">
    <parent link="upper"/><child link="fore"/><origin xyz="0.4 0 0"/><axis xyz="0 1 0"/>
  </joint>
  <link name="fore">
    <inertial>
      <origin xyz="0.15 0 0"/><mass value="2"/>
      <inertia ixx="0.005" iyy="0.02" izz="0.02" ixy="0" ixz="0" iyz="0"/>
    </inertial>
  </link>
  <joint name="mount" type="fixed">
    <parent link="fore"/><child link="attachment_site"/><origin xyz="0.3 0 0"/>
  </joint>
  <link name="attachment_site"/>
</robot>
