"""Robots, with MuJoCo's equations of motion and its soft constraints, solved to convergence."""

# ruff: noqa: F403, F405, F821, F823, F841, RUF100, UP031
from pullback.language import *

# isort: off
from model import *
from structure import *
from spatial import *
from tree import *
from forces import *
from constraints import *
from colliders import *
from round_box import *
from boxes import *
from hulls import *
from shapes import *
from search import *
from faces import *
from flat import *
from convex import *
from contacts import *
from solver import *
from integrators import *
from checks import *

IN_FLOAT64 = True

xpos: Output[nbody, 3] = about(unit="length", help="The bodies' positions.")
xquat: Output[nbody, 4] = about(help="Their orientations.")
site_xpos: Output[nsite, 3] = about(unit="length", help="The sites' positions.")
subtree_com: Output[nbody, 3] = about(
    unit="length", help="The centre of mass of a body and all that it carries."
)
contact_force: Output[nbody, 3] = about(unit="force", help="That of all contacts on each body.")
contact_torque: Output[nbody, 3] = about(unit="force*length", help="Their torque about its centre of mass.")

control: Control[A]
senses: Field[nq + nv + na]
subtree: Field[nbody, 4]  # Its mass times its centre, and its mass.


def step(k, t):
    if k == 0:
        check_model()
    for n in range(nq):
        senses[n] = sensor_scale * qpos_gain[n] * qpos[n]
    for i in range(nv):
        senses[nq + i] = sensor_scale * qvel_gain[i] * qvel[i]
    for n in range(na):
        senses[nq + nv + n] = sensor_scale * act[n]
    actuate(senses)
    last_actuation = control
    runge_kutta() if integrator == "rk4" else single_step()
    qpos = stage_qpos


def centre_of(b):
    return pose_of(b, body_ipos[b], IDENTITY)[0]


def report_contact(p, c):
    force, torque = contact_wrench(p, c, link_acceleration)
    for side, b in ((-1, bodies_of(p)[0]), (1, bodies_of(p)[1])):
        contact_force[b] += side * force
        contact_torque[b] += side * (torque + cross(contact_point[c] - centre_of(b), force))


def observe():
    place_bodies(qpos)
    for n in range(nbody):
        b = nbody - 1 - n
        whole = subtree[b] + body_mass[b] * vec(centre_of(b), 1)
        subtree[body_parentid[b]] += whole
        xpos[b], xquat[b] = position[b], orientation[b]
        subtree_com[b] = whole[:3] / whole[3] if whole[3] >= TINY else centre_of(b)
    for s in range(nsite):
        site_xpos[s] = site_pose(s)[0]
    if ncollision > 0:
        accelerate(qpos, qvel, act)
        each_contact(report_contact)
