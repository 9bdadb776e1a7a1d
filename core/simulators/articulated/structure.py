"""The tables that pullback.mujoco works out from a model's structure."""

# ruff: noqa: F403, F405, F821, F823, F841, RUF100, UP031
from pullback.language import *

ncollider: Axis = about(optional=True)
ncollision: Axis = about(optional=True)
nmoving: Axis = about(optional=True)
nlone: Axis = about(optional=True)

body_link: Table[nbody] = about(min=0, help="Link i + 1 is what moves with dof i, and link 0 is the world.")
dof_parent: Table[nv] = about(min=0, help="The link that carries each dof.")
dof_carrier: Table[nv] = about(min=0, help="The link that its axis turns with, apart from its own joint.")
link_depth: Table[nlink] = about(min=0, help="The number of dofs that move each link.")
link_path: Table[nlink, ndepth] = about(min=0, help="Those dofs, in order.")
link_simple: Table[nlink] = about(0, min=0, max=1, help="1 where MuJoCo keeps only a matrix's diagonal.")
pivot_depth: Table[nlink] = about(min=0, help="Likewise in the elimination tree of the solver's Hessian.")
pivot_path: Table[nlink, npivot] = about(min=0, help="Likewise.")
lone_dofadr: Table[nlone] = about(min=0, help="The first dof of each free body that carries no joint.")

row_adr: Table[nrow] = about(min=0)
"""A row's first entry. Rows are the Jacobians of dofs, tendons, balls, equalities and then actuators."""
row_num: Table[nrow] = about(min=0, help="The number of its entries.")
row_branches: Table[nrow] = about(min=0, max=1, help="1 if its dofs are not on one path.")
row_dof: Table[nentry] = about(min=0, help="Each entry's dof.")
jnt_row: Table[njnt] = about(0, min=0, help="The row of a ball's limit.")
eq_row: Table[neq] = about(min=0, help="An equality's first row.")

collider_geomid: Table[ncollider] = about(min=0, help="The geoms that may collide.")
collision_geoms: Table[ncollision, 2] = about(min=0, help="The pairs of them that may, the lower type first.")
collision_type: Table[ncollision] = about(min=-1, help="10 times the first type plus the second, or -1.")
collision_pairid: Table[ncollision] = about(-1, min=-1, help="Its explicit pair, or -1.")
collision_dim: Table[ncollision] = about(min=1, max=6, help="Its condim.")
collision_adr: Table[ncollision] = about(min=0, help="Its first contact.")
collision_end: Table[ncollision] = about(min=0, max=2**20, help="The contact after its last.")
collision_movingadr: Table[ncollision] = about(min=0, help="Its first entry of moving_dof.")
collision_movingnum: Table[ncollision] = about(min=0, help="The number of its entries.")
moving_dof: Table[nmoving] = about(min=0, help="The dofs that move only one geom of a pair, in order.")
moving_sign: Table[nmoving] = about(min=-1, max=1, help="-1 if that is the first, and else 1.")
