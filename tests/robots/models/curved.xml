<mujoco>
  <!-- Capsules land on a drum's cap, rim and side, and a ball on an egg. -->
  <option timestep="0.004" ccd_tolerance="1e-16" ccd_iterations="500"/>
  <default>
    <geom friction="0.6" pos=".005 0 0"/>
  </default>
  <worldbody>
    <geom type="cylinder" size=".3 .1" pos="0 0 -.1" euler="1 2 0"/>
    <body pos="-.22 .03 .045" euler="0 88 0"><freejoint/><geom type="capsule" size=".03 .12"/></body>
    <body pos=".29 .03 .04" euler="10 120 0"><freejoint/><geom type="capsule" size=".035 .15"/></body>
    <geom type="cylinder" size=".15 .25" pos="2 0 -.15" euler="90 0 0"/>
    <body pos="2.01 0 .05" euler="20 85 0"><freejoint/><geom type="capsule" size=".04 .13"/></body>
    <geom type="ellipsoid" size=".4 .28 .11" pos="4 0 -.11" euler="3 0 20"/>
    <body pos="4.05 .04 .06"><freejoint/><geom size=".05"/></body>
  </worldbody>
</mujoco>
