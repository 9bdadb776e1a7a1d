"""Gray and Scott's two chemicals react and diffuse on a torus."""

# ruff: noqa: F821
# mypy: ignore-errors

u: State[H, W]
v: State[H, W]
feed: Input[H, W]
kill: Input
diffusion_u: Input
diffusion_v: Input
du: Field[H, W]
dv: Field[H, W]


def laplacian(a, i, j):
    return a[(i - 1) % H, j] + a[(i + 1) % H, j] + a[i, (j - 1) % W] + a[i, (j + 1) % W] - 4 * a[i, j]


def step(k, t):
    for i, j in parallel(H, W):
        reaction = u[i, j] * v[i, j] ** 2
        du[i, j] = diffusion_u * laplacian(u, i, j) - reaction + feed[i, j] * (1 - u[i, j])
        dv[i, j] = diffusion_v * laplacian(v, i, j) + reaction - (feed[i, j] + kill) * v[i, j]
    for i, j in parallel(H, W):
        u[i, j] += dt * du[i, j]
        v[i, j] += dt * dv[i, j]
