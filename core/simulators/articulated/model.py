"""A robot's model. Names and shapes are those of MuJoCo's mjModel, and pullback.mujoco fills them."""

# ruff: noqa: F403, F405, F821, F823, F841, RUF100, UP031
from pullback.language import *

nq: Axis = about(min=1, max=2048)
nv: Axis = about(min=1, max=1024)
A: Axis = about(optional=True)
na: Axis = about(optional=True)
ngeom: Axis = about(optional=True)
nsite: Axis = about(optional=True)
ntendon: Axis = about(optional=True)
nwrap: Axis = about(optional=True)
neq: Axis = about(optional=True)
npair: Axis = about(optional=True)

integrator: Setting = about("euler", choices=["euler", "rk4", "implicitfast"], help="As in MuJoCo.")
cone: Setting = about("pyramidal", choices=["pyramidal", "elliptic"], help="The shape of friction cones.")
fricmix: Setting = about("max", choices=["max", "geometric", "min"], help="How two geoms' frictions mix.")
eulerdamp: Setting = about(True, help="Whether the euler integrator takes joints' damping implicitly.")
refsafe: Setting = about(True, help="Whether a constraint's time constant is at least two steps.")

gravity: Input[3] = about(vec(0, 0, -9.81), unit="length/time^2", help="The acceleration of free fall.")
density: Input = about(0, min=0, unit="mass/length^3", help="Of the fluid around the bodies.")
viscosity: Input = about(0, min=0, unit="mass/(length*time)", help="Of that fluid.")
wind: Input[3] = about(0, unit="length/time", help="That fluid's velocity.")
impratio: Input = about(1, above=0, help="How much harder a contact is across its normal than along it.")
qpos0: Input[nq] = about(help="Where hinges and slides leave their bodies as the model has them.")
qpos_spring: Input[nq] = about(help="Where the joints' springs rest.")

IDENTITY = vec(1, 0, 0, 0)
SOLREF = vec(0.02, 1)
SOLIMP = vec(0.9, 0.95, 0.001, 0.5, 2)

body_parentid: Table[nbody] = about(min=0, help="An earlier body. Body 0 is the world.")
body_rootid: Table[nbody] = about(min=0, help="The ancestor that is a child of the world.")
body_jntadr: Table[nbody] = about(min=0, help="Its first joint.")
body_jntnum: Table[nbody] = about(min=0, help="The number of its joints.")
body_pos: Input[nbody, 3] = about(0, unit="length", help="In its parent's frame.")
body_quat: Input[nbody, 4] = about(IDENTITY, help="Its orientation there.")
body_ipos: Input[nbody, 3] = about(0, unit="length", help="Its centre of mass.")
body_iquat: Input[nbody, 4] = about(IDENTITY, help="The orientation of its principal axes.")
body_mass: Input[nbody] = about(min=0, unit="mass", help="Each body's mass.")
body_inertia: Input[nbody, 3] = about(min=0, unit="mass*length^2", help="Its principal moments.")
body_gravcomp: Input[nbody] = about(0, help="The share of its weight that is lifted.")
body_invweight0: Input[nbody, 2] = about(min=0, help="Scales the softness of its contacts and equalities.")

FREE = 0
BALL = 1
SLIDE = 2
HINGE = 3
jnt_type: Table[njnt] = about(min=0, max=3, help="0 is free, 1 a ball, 2 a slide and 3 a hinge.")
jnt_qposadr: Table[njnt] = about(min=0, help="Its first entry of qpos.")
jnt_dofadr: Table[njnt] = about(min=0, help="Its first entry of qvel.")
jnt_limited: Table[njnt] = about(0, min=0, max=1, help="1 if jnt_range holds.")
jnt_actfrclimited: Table[njnt] = about(0, min=0, max=1, help="1 if jnt_actfrcrange holds.")
jnt_pos: Input[njnt, 3] = about(0, unit="length", help="Its anchor, in its body's frame.")
jnt_axis: Input[njnt, 3] = about(vec(0, 0, 1), help="Its axis there.")
jnt_stiffness: Input[njnt] = about(0, help="Of its spring.")
jnt_range: Input[njnt, 2] = about(0, help="Its limits.")
jnt_margin: Input[njnt] = about(0, help="How far before a limit that acts.")
jnt_solref: Input[njnt, 2] = about(SOLREF, help="A limit's time constant and damping ratio.")
jnt_solimp: Input[njnt, 5] = about(SOLIMP, help="A limit's impedance.")
jnt_actfrcrange: Input[njnt, 2] = about(0, help="The range of all actuators' force on it.")

dof_bodyid: Table[nv] = about(min=1, help="Each degree of freedom's body.")
dof_jntid: Table[nv] = about(min=0, help="Its joint.")
dof_armature: Input[nv] = about(0, min=0, help="The inertia that its rotor adds.")
dof_damping: Input[nv] = about(0, help="Its viscous friction.")
dof_frictionloss: Input[nv] = about(0, min=0, help="Its dry friction.")
dof_solref: Input[nv, 2] = about(SOLREF, help="That friction's time constant.")
dof_solimp: Input[nv, 5] = about(SOLIMP, help="That friction's impedance.")
dof_invweight0: Input[nv] = about(min=0, help="Scales the softness of its limits, friction and equalities.")

PLANE = 0
SPHERE = 2
CAPSULE = 3
ELLIPSOID = 4
CYLINDER = 5
BOX = 6
MESH = 7
MESH_SLACK = 1.25  # A hull may grow to this times its geom_size.
geom_type: Table[ngeom] = about(min=0, max=8, help="Each geom's shape, as MuJoCo numbers them.")
geom_bodyid: Table[ngeom] = about(min=0, help="Its body.")
geom_priority: Table[ngeom] = about(0, help="Of two geoms, the higher one's parameters hold.")
geom_size: Input[ngeom, 3] = about(min=0, unit="length", help="Its radii and half lengths.")
geom_pos: Input[ngeom, 3] = about(0, unit="length", help="Its centre, in its body's frame.")
geom_quat: Input[ngeom, 4] = about(IDENTITY, help="Its orientation there.")
geom_friction: Input[ngeom, 3] = about(vec(1, 0.005, 0.0001), min=0, help="Of sliding, spinning and rolling.")
geom_margin: Input[ngeom] = about(0, unit="length", help="How far from its surface contacts act.")
geom_solref: Input[ngeom, 2] = about(SOLREF, help="Its contacts' time constant and damping ratio.")
geom_solimp: Input[ngeom, 5] = about(SOLIMP, help="Its contacts' impedance.")

pair_friction: Input[npair, 5] = about(min=0, help="An explicit pair's own, which replaces its geoms'.")
pair_margin: Input[npair] = about(0, unit="length", help="Likewise.")
pair_solref: Input[npair, 2] = about(SOLREF, help="Likewise.")
pair_solreffriction: Input[npair, 2] = about(
    0, help="Unless it is 0, the solref of an elliptic cone's friction."
)
pair_solimp: Input[npair, 5] = about(SOLIMP, help="An explicit pair's impedance.")

site_bodyid: Table[nsite] = about(min=0, help="Each site's body.")
site_pos: Input[nsite, 3] = about(0, unit="length", help="Its place in that body's frame.")
site_quat: Input[nsite, 4] = about(IDENTITY, help="Its orientation there.")

tendon_adr: Table[ntendon] = about(min=0, help="Each fixed tendon's first entry of wrap_prm.")
tendon_limited: Table[ntendon] = about(0, min=0, max=1, help="1 if tendon_range holds.")
tendon_stiffness: Input[ntendon] = about(0, help="Of its spring.")
tendon_lengthspring: Input[ntendon, 2] = about(0, help="The lengths between which that is slack.")
tendon_damping: Input[ntendon] = about(0, help="Its viscous friction.")
tendon_frictionloss: Input[ntendon] = about(0, min=0, help="Its dry friction.")
tendon_solref_fri: Input[ntendon, 2] = about(SOLREF, help="That friction's time constant.")
tendon_solimp_fri: Input[ntendon, 5] = about(SOLIMP, help="That friction's impedance.")
tendon_range: Input[ntendon, 2] = about(0, help="Its limits.")
tendon_margin: Input[ntendon] = about(0, help="How far before a limit that acts.")
tendon_solref_lim: Input[ntendon, 2] = about(SOLREF, help="A limit's time constant and damping ratio.")
tendon_solimp_lim: Input[ntendon, 5] = about(SOLIMP, help="A limit's impedance.")
tendon_length0: Input[ntendon] = about(0, help="The length that an equality measures from.")
tendon_invweight0: Input[ntendon] = about(min=0, help="Scales the softness of its constraints.")
wrap_prm: Input[nwrap] = about(help="The coefficient of each joint in each tendon.")

CONNECT = 0
WELD = 1
JOINTS = 2
TENDONS = 3
SITE = 6
eq_type: Table[neq] = about(min=0, max=3, help="0 connects, 1 welds, 2 couples joints and 3 tendons.")
eq_objtype: Table[neq] = about(min=0, help="6 if it holds sites and not bodies.")
eq_obj1id: Table[neq] = about(min=0, help="Its first object.")
eq_obj2id: Table[neq] = about(min=-1, help="Its second, or -1.")
eq_active0: Table[neq] = about(1, min=0, max=1, help="1 if it holds.")
eq_data: Input[neq, 12] = about(help="Its anchors, relative pose and torque scale, or its polynomial.")
eq_solref: Input[neq, 2] = about(SOLREF, help="Its time constant and damping ratio.")
eq_solimp: Input[neq, 5] = about(SOLIMP, help="Its impedance.")

ON_JOINT = 0
IN_PARENT = 1
ON_TENDON = 3
ON_SITE = 4
INTEGRATOR = 1
FILTER_EXACT = 3
actuator_trntype: Table[A] = about(min=0, max=4, help="0 or 1 if it drives a joint, 3 a tendon and 4 a site.")
actuator_trnid: Table[A, 2] = about(min=-1, help="That object, and -1.")
actuator_dyntype: Table[A] = about(0, min=0, max=3, help="1 integrates, 2 filters and 3 filters exactly.")
actuator_gaintype: Table[A] = about(0, min=0, max=1, help="1 if its gain is affine in length and velocity.")
actuator_biastype: Table[A] = about(0, min=0, max=1, help="1 if it has a bias, which is affine too.")
actuator_actadr: Table[A] = about(-1, min=-1, help="Its entry of act, or -1.")
actuator_actearly: Table[A] = about(0, min=0, max=1, help="1 if its force is of the next activation.")
actuator_ctrllimited: Table[A] = about(0, min=0, max=1, help="1 if actuator_ctrlrange holds.")
actuator_actlimited: Table[A] = about(0, min=0, max=1, help="1 if actuator_actrange holds.")
actuator_forcelimited: Table[A] = about(0, min=0, max=1, help="1 if actuator_forcerange holds.")
actuator_gear: Input[A, 6] = about(help="Scales its length and force.")
actuator_dynprm: Input[A, 10] = about(0, help="The first is a filter's time constant.")
actuator_gainprm: Input[A, 10] = about(help="Its gain's constant, and factors of length and velocity.")
actuator_biasprm: Input[A, 10] = about(0, help="Likewise for its bias.")
actuator_ctrlrange: Input[A, 2] = about(0, help="Its control is clamped to this.")
actuator_actrange: Input[A, 2] = about(0, help="Likewise its activation.")
actuator_forcerange: Input[A, 2] = about(0, help="Likewise its force.")
actuator_damping: Input[A] = about(0, help="Adds to its joint's or tendon's, times the gear squared.")
actuator_armature: Input[A] = about(0, min=0, help="Adds to its joint's likewise.")

# These come last, so that the model sets the sizes and an error names the state.
qpos: State[nq] = about(help="The joints' positions. A quaternion is w, x, y, z, and is normalised.")
qvel: State[nv] = about(0, help="Their velocities. A quaternion's is in the frame of its own body.")
act: State[na] = about(0, help="The actuators' activations.")
last_actuation: State[A] = about(0, help="The last step's controls, for a frame's contact forces alone.")
qpos_gain: Input[nq] = about(1, help="A policy senses qpos times this, so 0 hides an entry from it.")
qvel_gain: Input[nv] = about(1, help="Likewise for qvel.")
