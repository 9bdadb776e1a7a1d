<mujoco>
  <!-- Fixed tendons along a branch and across two, and equalities of joints and of tendons. -->
  <option timestep="0.004"/>
  <default>
    <geom contype="0" conaffinity="0" type="capsule" fromto="0 0 0 .2 0 .01" size=".02"/>
    <joint axis="0 1 0" damping="0.01"/>
  </default>
  <worldbody>
    <body>
      <joint name="a"/>
      <geom/>
      <body pos=".2 0 0">
        <joint name="b" ref="5"/>
        <geom/>
        <body pos=".2 0 0">
          <joint name="c" type="slide" axis="1 0 0"/>
          <geom/>
        </body>
      </body>
      <body pos=".2 .1 0">
        <joint name="d" ref="-3"/>
        <geom/>
        <body pos=".2 0 0">
          <joint name="e"/>
          <joint name="f" axis="0 0 1"/>
          <geom/>
        </body>
      </body>
    </body>
  </worldbody>
  <tendon>
    <fixed name="along" stiffness="3" springlength="-.01 .08" damping="0.1" frictionloss="0.05" range="-.2 .15" margin="0.01">
      <joint joint="a" coef=".7"/>
      <joint joint="b" coef="-.3"/>
    </fixed>
    <fixed name="across" stiffness="2" damping="0.05">
      <joint joint="d" coef=".4"/>
      <joint joint="b" coef=".5"/>
    </fixed>
    <fixed name="tip">
      <joint joint="e" coef="1.1"/>
    </fixed>
  </tendon>
  <equality>
    <joint joint1="c" joint2="d" polycoef="0.01 0.1 0.2 -0.1 0.05"/>
    <joint joint1="f" polycoef="0.1 0 0 0 0" solref="0.1 0.5"/>
    <joint joint1="a" active="false"/>
    <tendon tendon1="tip" tendon2="across" polycoef="0 -0.5 0.3 0 0"/>
  </equality>
  <actuator>
    <position tendon="across" kp="3" kv="0.05" gear="1.2" damping="0.02"/>
  </actuator>
</mujoco>
