<mujoco>
  <!-- The server's sample scene, in which every input acts within a few steps. -->
  <option timestep="0.004" cone="elliptic" density="20" viscosity="0.1" wind="1 0 0.2" impratio="2"/>
  <default>
    <geom type="capsule" size=".03" friction="0.5 0.01 0.01" margin="0.002" solimp="0.8 0.95 0.03" contype="0"/>
    <joint damping="0.02" armature="0.002" stiffness="0.3" solimplimit="0.8 0.95 0.3"/>
  </default>
  <asset>
    <mesh name="toe" vertex="0 0 0  .04 0 0  0 .03 0  .01 .01 -.03"/>
  </asset>
  <worldbody>
    <geom name="floor" type="plane" size="0 0 1" friction="0.4 0.02 0.02" contype="1"/>
    <body pos="0 0 .06" gravcomp="0.2">
      <joint type="ball" frictionloss="3"/>
      <geom fromto="0 0 0 .2 .01 -.04"/>
      <geom type="mesh" mesh="toe" pos=".1 .06 -.035"/>
      <body pos=".2 0 0" euler="10 0 0">
        <joint name="knee" axis="0 1 .1" pos=".01 0 0" range="12 60" margin="0.01" frictionloss="0.01" actuatorfrcrange="-.2 .3"/>
        <joint name="reach" type="slide" axis="1 0 0"/>
        <geom fromto="0 0 .02 .15 0 .05"/>
        <site name="hand" pos=".15 0 0" euler="0 20 0"/>
      </body>
    </body>
    <body name="load" pos=".4 0 .02" euler="5 10 0">
      <freejoint/>
      <geom name="load" type="sphere" pos=".01 0 0"/>
    </body>
  </worldbody>
  <contact>
    <pair geom1="floor" geom2="load" friction=".5 .7 .01 .01 .01" margin="0.001" solreffriction="0.04 1" solimp="0.8 0.95 0.05"/>
  </contact>
  <tendon>
    <fixed name="cable" stiffness="3" springlength=".1 .2" damping="0.1" frictionloss="0.1" range=".02 .3" margin="0.01">
      <joint joint="knee" coef=".2"/>
      <joint joint="reach" coef="-.5"/>
    </fixed>
    <fixed frictionloss="100" solimpfriction="0.1 0.95 0.001">
      <joint joint="reach" coef="1.1"/>
    </fixed>
  </tendon>
  <equality>
    <tendon tendon1="cable" polycoef="0.01 0 0 0 0" solref="0.1 1"/>
  </equality>
  <actuator>
    <intvelocity joint="reach" kp="20" actrange=".01 .1" forcerange="-1 1" damping="0.1" armature="0.01"/>
    <motor joint="knee" gear="9" ctrlrange="2 3"/>
    <general site="hand" gear="0 1 3 0 0 .1" dyntype="filterexact" dynprm="0.02" ctrlrange="2 3" biastype="affine" biasprm="0 0 -0.1"/>
    <motor joint="reach" forcerange="2 3"/>
  </actuator>
  <keyframe>
    <key qvel=".1 .2 .3 .1 .05  .3 .2 -.1 0 1 2" act="0 0.2"/>
  </keyframe>
</mujoco>
