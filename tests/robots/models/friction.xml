<mujoco>
  <!-- Balls that slide, spin and roll with each condim, and each rule that mixes two geoms' parameters. -->
  <option timestep="0.004" impratio="2"/>
  <default>
    <geom size=".1" pos=".01 0 0" friction="0.5 0.02 0.01"/>
  </default>
  <worldbody>
    <geom name="floor" type="plane" size="0 0 1" euler="3 -2 0" condim="1" friction="0.6 0.01 0.02" margin="0.002" gap="0.01"/>
    <body simple="false" pos="0 0 .12"><freejoint/><geom condim="1" solref="-4000 -50"/></body>
    <body simple="false" pos="0 1 .17"><freejoint/><geom condim="3" solref="0.05 0.7" solimp="0.5 0.99 0.01 0.4 3" margin="0.003"/></body>
    <body simple="false" pos="1 0 .15"><freejoint/><geom condim="4" priority="1" solref="0.005 1"/></body>
    <body simple="false" pos="-1 0 .08"><freejoint/><geom condim="6"/></body>
    <body simple="false" pos="0 -1 .06"><freejoint/><geom name="paired" condim="1"/></body>
    <body name="ghost" simple="false" pos="2 0 .18"><freejoint/><geom/></body>
  </worldbody>
  <contact>
    <pair geom1="paired" geom2="floor" condim="6" friction="0.3 0.8 0.01 0.002 0.006" margin="0.004" solref="0.03 0.8"
          solreffriction="0.05 1" solimp="0.8 0.9 0.01"/>
    <exclude body1="world" body2="ghost"/>
  </contact>
  <keyframe>
    <key qvel="1 0 0 0 0 3  1 .5 0 0 0 3  .3 1 0 1 0 9  -1 .3 0 2 0 5  .5 -1 0 0 2 4  0 0 0 0 0 0"/>
  </keyframe>
</mujoco>
