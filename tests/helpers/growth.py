"""A program with a closed form. M and m differ only in letter case, which a program's names may."""

SOURCE = '''\
"""Growth at a rate, in °C."""
Twice: Setting = 1
u: State[N]
M: Input = 1
m: Input = 1
actuation: Input[steps, 1] = 0
total: Output


def step(k, t):
    for i in parallel(N):
        u[i] = u[i] * M + actuation[k, 0]


def observe():
    for i in parallel(N):
        total += Twice * m * u[i]
'''


def growth(**keys):
    """Its total is 3 M³, which is 24."""
    scene = {"simulator": "program", "model": {"source": SOURCE}, "settings": {"steps": 3, "dt": 1}}
    return scene | {"inputs": {"u": [1, 2], "M": 2}} | keys
