<mujoco>
  <!-- Each kind of actuator, transmission and range. -->
  <option timestep="0.004"/>
  <default>
    <geom contype="0" conaffinity="0" type="capsule" fromto="0 0 0 .2 .01 .02" size=".03"/>
    <joint axis="0 1 0" armature="0.01"/>
  </default>
  <worldbody>
    <body>
      <joint name="shoulder" actuatorfrcrange="-1 1.5"/>
      <geom/>
      <body pos=".2 0 0">
        <joint name="elbow" ref="10"/>
        <joint name="reach" type="slide" axis="1 0 0"/>
        <geom/>
        <body pos=".2 0 0">
          <joint name="wrist" type="ball"/>
          <geom/>
        </body>
      </body>
    </body>
    <body pos="0 1 0">
      <freejoint name="drone"/>
      <geom/>
      <site name="rotor" pos=".1 0 .05" euler="0 10 0"/>
    </body>
  </worldbody>
  <actuator>
    <motor joint="shoulder" gear="2" ctrlrange="-0.5 0.7" damping="0.01" armature="0.002"/>
    <velocity joint="shoulder" kv="0.2"/>
    <position joint="elbow" kp="4" kv="0.1" forcerange="-2 3"/>
    <position joint="reach" kp="20" timeconst="0.03" ctrlrange="-.1 .1"/>
    <intvelocity joint="elbow" kp="2" actrange="-0.01 0.02"/>
    <damper joint="reach" kv="3" ctrlrange="0 1"/>
    <general joint="elbow" dyntype="filter" dynprm="0.02" actearly="true" gaintype="affine" gainprm="1 0.5 -0.1"
             biastype="affine" biasprm="0.1 -0.3 -0.02"/>
    <motor joint="wrist" gear=".3 .1 -.2"/>
    <velocity jointinparent="wrist" gear="0 1 .5" kv="0.05"/>
    <motor joint="drone" gear="1 0 2 .01 .02 0"/>
    <motor jointinparent="drone" gear="0 1 0 0 .02 .01"/>
    <motor site="rotor" gear="0 0 5 0 0 .02" ctrlrange="0 2"/>
  </actuator>
</mujoco>
