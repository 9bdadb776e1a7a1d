<mujoco model="cart-pole">
  <option timestep="0.01" integrator="RK4"/>
  <default>
    <geom contype="0" conaffinity="0"/>
  </default>
  <worldbody>
    <geom name="rail" type="cylinder" fromto="-1.1 0 0 1.1 0 0" size="0.015"/>
    <body name="cart">
      <joint name="slide" type="slide" axis="1 0 0" range="-1 1" damping="0.1"/>
      <geom type="box" size="0.1 0.05 0.05" mass="1"/>
      <body name="pole" pos="0 -0.075 0">
        <joint name="hinge" axis="0 1 0" damping="0.002"/>
        <geom type="capsule" fromto="0 0 0 0 0 -0.6" size="0.02" mass="0.2"/>
      </body>
    </body>
  </worldbody>
  <actuator>
    <motor joint="slide" gear="8" ctrlrange="-1 1"/>
  </actuator>
</mujoco>
