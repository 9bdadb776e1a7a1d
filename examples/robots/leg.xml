<mujoco model="leg">
  <!-- A leg on a test stand. Its hip slides up and down, and its foot scuffs the floor. -->
  <option timestep="0.002" integrator="implicitfast"/>
  <default>
    <geom type="capsule" contype="0" conaffinity="0" friction="0.6"/>
    <joint axis="0 1 0" armature="0.01"/>
    <position kp="40"/>
  </default>
  <worldbody>
    <!-- The impedance starts at 0, so that the motion does not jump when a landing moves to the next step. -->
    <geom name="floor" type="plane" size="1 1 1" contype="1" priority="1" solimp="0 0.95 0.005"/>
    <geom name="stand" type="cylinder" fromto="0 0.09 0 0 0.09 0.75" size="0.015"/>
    <body name="hip" pos="0 0 0.56">
      <joint name="lift" type="slide" axis="0 0 1" armature="0" damping="8"/>
      <geom type="box" pos="0 0.075 0" size="0.06 0.04 0.05" mass="2"/>
      <body name="thigh">
        <joint name="hip" damping="0.5" frictionloss="0.4"/>
        <geom fromto="0 0 0 0 0 -0.25" size="0.035" mass="1.2"/>
        <body name="shank" pos="0 0 -0.25">
          <joint name="knee" damping="0.3" frictionloss="0.25"/>
          <geom fromto="0 0 0 0 0 -0.25" size="0.022" mass="0.6"/>
          <geom name="foot" type="sphere" pos="0 0 -0.25" size="0.035" mass="0.1" conaffinity="1"/>
        </body>
      </body>
    </body>
  </worldbody>
  <actuator>
    <position joint="hip"/>
    <position joint="knee"/>
  </actuator>
</mujoco>
