<mujoco>
  <!-- A wedge and a six-sided nut land on the floor, and a ball rolls off a wedge. -->
  <option timestep="0.004" ccd_tolerance="1e-14"/>
  <default>
    <geom friction="0.6"/>
  </default>
  <asset>
    <mesh name="wedge" vertex="-.1 -.06 0  .1 -.06 0  .1 .07 0  -.1 .07 0  -.08 -.06 .07  -.08 .07 .07"/>
    <mesh name="nut" vertex=".1 0 0  .06 .08 0  -.04 .09 0  -.1 .01 0  -.05 -.08 0  .05 -.07 0
                             .1 0 .04  .06 .08 .04  -.04 .09 .04  -.1 .01 .04  -.05 -.08 .04  .05 -.07 .04  0 0 .02"/>
  </asset>
  <worldbody>
    <geom type="plane" size="0 0 1" euler="2 1 0"/>
    <body pos="0 0 .02" euler="10 5 0"><freejoint/><geom type="mesh" mesh="wedge"/></body>
    <body pos="-.02 .05 .12"><freejoint/><geom size=".03" pos=".005 0 0"/></body>
    <body pos=".5 0 .02" euler="-8 12 30"><freejoint/><geom type="mesh" mesh="nut"/></body>
  </worldbody>
</mujoco>
