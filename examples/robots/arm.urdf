<robot name="arm">
  <link name="base">
    <collision>
      <origin xyz="0 0 0.04"/>
      <geometry><cylinder radius="0.09" length="0.08"/></geometry>
    </collision>
  </link>
  <link name="turret">
    <inertial>
      <origin xyz="0 0 0.06"/>
      <mass value="1.5"/>
      <inertia ixx="0.003" iyy="0.003" izz="0.002" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <collision>
      <origin xyz="0 0 0.07"/>
      <geometry><sphere radius="0.065"/></geometry>
    </collision>
  </link>
  <link name="upper_arm">
    <inertial>
      <origin xyz="0 0 0.18"/>
      <mass value="1.2"/>
      <inertia ixx="0.014" iyy="0.014" izz="0.001" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <collision>
      <origin xyz="0 0 0.2"/>
      <geometry><cylinder radius="0.035" length="0.3"/></geometry>
    </collision>
    <collision>
      <origin xyz="0 0 0.36" rpy="1.5708 0 0"/>
      <geometry><cylinder radius="0.045" length="0.09"/></geometry>
    </collision>
  </link>
  <link name="forearm">
    <inertial>
      <origin xyz="0.14 0 0"/>
      <mass value="0.8"/>
      <inertia ixx="0.0004" iyy="0.006" izz="0.006" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <collision>
      <origin xyz="0.15 0 0"/>
      <geometry><box size="0.3 0.05 0.045"/></geometry>
    </collision>
  </link>
  <link name="hand">
    <inertial>
      <origin xyz="0.05 0 0"/>
      <mass value="0.3"/>
      <inertia ixx="0.0001" iyy="0.0004" izz="0.0004" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <collision>
      <geometry><sphere radius="0.037"/></geometry>
    </collision>
    <collision>
      <origin xyz="0.06 0 0" rpy="0 1.5708 0"/>
      <geometry><cylinder radius="0.012" length="0.12"/></geometry>
    </collision>
  </link>

  <joint name="waist" type="revolute">
    <parent link="base"/>
    <child link="turret"/>
    <origin xyz="0 0 0.06"/>
    <axis xyz="0 0 1"/>
    <limit lower="-3" upper="3" effort="10" velocity="4"/>
    <dynamics damping="0.5"/>
  </joint>
  <joint name="shoulder" type="revolute">
    <parent link="turret"/>
    <child link="upper_arm"/>
    <origin xyz="0 0 0.07"/>
    <axis xyz="0 1 0"/>
    <limit lower="-1.4" upper="1.4" effort="20" velocity="4"/>
    <dynamics damping="0.5"/>
  </joint>
  <joint name="elbow" type="revolute">
    <parent link="upper_arm"/>
    <child link="forearm"/>
    <origin xyz="0 0 0.36"/>
    <axis xyz="0 1 0"/>
    <limit lower="-2" upper="1.2" effort="10" velocity="4"/>
    <dynamics damping="0.3"/>
  </joint>
  <joint name="wrist" type="revolute">
    <parent link="forearm"/>
    <child link="hand"/>
    <origin xyz="0.3 0 0"/>
    <axis xyz="0 1 0"/>
    <limit lower="-2" upper="2" effort="2" velocity="4"/>
    <dynamics damping="0.1"/>
  </joint>
</robot>
