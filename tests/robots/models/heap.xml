<mujoco>
  <!-- Round shapes that meet each other: on a mocap body, on other trees, and on one chain. -->
  <option timestep="0.004"/>
  <default>
    <geom friction="0.6"/>
  </default>
  <worldbody>
    <body mocap="true"><geom type="capsule" size=".1 .3" euler="0 90 0"/></body>
    <body simple="false" pos=".1 .01 .16" euler="85 0 10"><freejoint/><geom type="capsule" size=".05 .2"/></body>
    <body simple="false" pos="-.1 .02 .16"><freejoint/><geom size=".05"/></body>
    <body simple="false" pos="-.11 .01 .27"><freejoint/><geom size=".04"/></body>
    <body pos="2 0 0"><geom type="cylinder" size=".2 .1" euler="15 0 0"/></body>
    <body simple="false" pos="2 -.15 .12"><freejoint/><geom size=".05"/></body>
    <body simple="false" pos="2 .26 .06"><freejoint/><geom size=".05"/></body>
    <body pos="4 0 0">
      <joint type="ball" damping="0.1"/>
      <geom type="capsule" fromto="0 0 0 0 0 -.3" size=".04"/>
      <body pos="0 0 -.3">
        <joint axis="0 1 0"/>
        <geom type="capsule" fromto="0 0 0 .15 0 0" size=".03"/>
        <body pos=".15 0 0">
          <joint axis="0 1 0" stiffness="3" springref="-90"/>
          <geom type="capsule" fromto="-.02 .02 .03 -.02 .02 .2" size=".03"/>
        </body>
      </body>
    </body>
  </worldbody>
  <keyframe>
    <key qvel="0 0 0 0 0 0  0 0 0 0 0 0  0 0 0 0 0 0  0 -.3 0 0 0 0  0 -1 0 0 0 0  0 0 0 0 0"/>
  </keyframe>
</mujoco>
