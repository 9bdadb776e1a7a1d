<mujoco>
  <!-- Each kind of joint, with springs, dampers, armature, limits and dry friction. -->
  <option timestep="0.004"/>
  <default>
    <geom contype="0" conaffinity="0"/>
    <joint damping="0.05" armature="0.01" stiffness="0.4"/>
  </default>
  <worldbody>
    <body pos="0 0 1" euler="10 20 30" gravcomp="0.8">
      <joint type="free" stiffness="20" frictionloss="0.05"/>
      <geom type="box" size=".1 .07 .05" pos=".02 0 .01" euler="0 15 5"/>
      <body pos=".2 0 0" euler="0 20 0">
        <joint type="ball" pos="-.05 0 .01" range="0 6" margin="0.01" frictionloss="0.01"/>
        <geom type="capsule" fromto="0 0 0 .2 .02 0" size=".03"/>
        <site name="elbow" pos=".2 0 .02"/>
        <body pos=".25 0 0">
          <joint type="slide" axis="1 .2 0" range="-.02 .02" ref="0.005" springref="0.1" stiffness="30" solreflimit="-900 -40"/>
          <joint axis="0 1 .3" pos="0 0 .03" range="-4 4" springref="30" frictionloss="0.02" solimplimit="0.5 0.9 0.05 0.3 3"/>
          <geom type="ellipsoid" size=".1 .03 .02" pos=".1 0 0"/>
          <body pos=".2 0 0" euler="40 0 0">
            <geom size=".03" pos="0 .02 0"/>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
  <keyframe>
    <key qvel="0.3 0 1 2 -1 3 1 2 -2 0.5 2"/>
  </keyframe>
</mujoco>
