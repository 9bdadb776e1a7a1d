<mujoco>
  <!-- On a table: a stack, a box across its edge, and balls and capsules on its face, edges and corner. -->
  <option timestep="0.004"/>
  <default>
    <geom type="box" friction="0.6" pos=".005 0 0" margin="0.001"/>
  </default>
  <worldbody>
    <geom size="1 .5 .1" pos="0 0 -.1" euler="1 2 0"/>
    <body pos="0 0 .06" euler="4 0 10"><freejoint/><geom size=".12 .1 .05"/></body>
    <body pos=".01 .02 .16" euler="0 3 50"><freejoint/><geom size=".11 .09 .04"/></body>
    <body pos=".5 .5 .06" euler="-30 0 40"><freejoint/><geom size=".15 .04 .03"/></body>
    <body pos="-.5 0 .08"><freejoint/><geom type="sphere" size=".05"/></body>
    <body pos="1.01 .51 .04"><freejoint/><geom type="sphere" size=".06"/></body>
    <body pos=".5 -.1 .04" euler="0 85 0"><freejoint/><geom type="capsule" size=".035 .13"/></body>
    <body pos="-.5 -.47 .06" euler="100 20 0"><freejoint/><geom type="capsule" size=".025 .2"/></body>
  </worldbody>
</mujoco>
