#include <utility>

#include "core/language/lowering.h"
#include "core/language/parser.h"

namespace pullback::language {
namespace {

// An assertion that says what a function "takes" is checked when the program is compiled.
constexpr char kText[] = R"python(
def _is_square(a):
    return len(a.shape) == 2 and a.shape[0] == a.shape[1]


def _are_vectors(a, b):
    return len(a.shape) == 1 and len(b.shape) == 1


def dot(a, b):
    assert _are_vectors(a, b), "dot takes two vectors; for matrices there are A @ B and sum(A * B)"
    return a @ b


def norm(a):
    return sqrt(sum(a * a))


def cross(a, b):
    assert _are_vectors(a, b) and len(a) == len(b) and 2 <= len(a) <= 3, "cross takes two vectors of 2 or of 3"
    if len(a) == 2:
        return a[0] * b[1] - a[1] * b[0]
    return vec(a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0])


def outer(a, b):
    assert _are_vectors(a, b), "outer takes two vectors"
    return mat(a).T * b


def diag(a):
    if len(a.shape) == 1:
        result = zeros(len(a), len(a))
        for i in range(len(a)):
            result[i, i] = a[i]
        return result
    assert _is_square(a), "diag takes a vector or a square matrix"
    result = zeros(len(a))
    for i in range(len(a)):
        result[i] = a[i, i]
    return result


def trace(a):
    assert _is_square(a), "trace takes a square matrix"
    return sum(diag(a))


def _cofactors(a):
    if len(a) == 1:
        return eye(1)
    if len(a) == 2:
        return mat((a[1, 1], -a[1, 0]), (-a[0, 1], a[0, 0]))
    return mat(cross(a[1], a[2]), cross(a[2], a[0]), cross(a[0], a[1]))


def _eliminate(a):
    """Gauss-Jordan with pivoting: the determinant and the inverse."""
    n = len(a)
    a, inverse, determinant = 1.0 * a, eye(n), 1.0
    for i in range(n):
        for j in range(i + 1, n):
            if abs(a[j, i]) > abs(a[i, i]):
                a[i], a[j], inverse[i], inverse[j] = a[j], -a[i], inverse[j], -inverse[i]
        determinant *= a[i, i]
        a[i], inverse[i] = a[i] / a[i, i], inverse[i] / a[i, i]
        for j in range(n):
            if j != i:
                a[j], inverse[j] = a[j] - a[j, i] * a[i], inverse[j] - a[j, i] * inverse[i]
    return determinant, inverse


def det(a):
    assert _is_square(a), "det takes a square matrix"
    return dot(a[0], _cofactors(a)[0]) if len(a) <= 3 else _eliminate(a)[0]


def inv(a):
    assert _is_square(a), "inv takes a square matrix"
    return _cofactors(a).T * (1 / det(a)) if len(a) <= 3 else _eliminate(a)[1]


def _quartic(t, I, J, K):
    return (t * t - I) ** 2 - 8 * J * t - 4 * K, 4 * t * (t * t - I) - 8 * J


def _laguerre(t, I, J, K):
    value, slope = _quartic(t, I, J, K)
    if value > 0 and slope > 0:
        t -= 4 * value / (slope + sqrt(abs(9 * slope * slope - 48 * value * (3 * t * t - I))))
    return t


def polar(a, strict=True):
    """The rotation R that maximises t = tr(R.T @ a). No singular values appear, so they may be equal."""
    assert _is_square(a) and 2 <= len(a) <= 3, "polar takes a matrix of 2 by 2 or of 3 by 3"
    if len(a) == 2:
        turn = vec(a[0, 0] + a[1, 1], a[1, 0] - a[0, 1])
        if norm(turn) == 0:
            assert not strict, "polar has no single nearest rotation for this matrix"
            return eye(2)
        c, s = turn * (1 / norm(turn))
        return mat((c, -s), (s, c))
    # t is the largest root of a quartic, and R is its derivative by a.
    cofactors = _cofactors(a)
    I, J, K = sum(a * a), det(a), sum(cofactors * cofactors)
    i, j, k = _detach(vec(I, J, K))
    t = _laguerre(_laguerre(sqrt(i + 2 * sqrt(3 * k)), i, j, k), i, j, k)
    if j <= 0:
        for _ in range(7):
            t = _laguerre(t, i, j, k)
    if _quartic(t, i, j, k)[1] <= 1e-5 * i * t:
        assert not strict, "polar has no single nearest rotation for this matrix"
        return eye(3)
    # Two steps of Newton's method have the root's own first three derivatives.
    for _ in range(2):
        value, slope = _quartic(t, I, J, K)
        t -= value / slope
    return 4 / _quartic(t, I, J, K)[1] * ((t * t + I) * a + 2 * t * cofactors - 2 * (a @ a.T @ a))


def _turn(a, v, i, j):
    """Turns rows i and j of both matrices, so that those of a are at right angles and the first is longer."""
    both, gap = dot(a[i], a[j]), dot(a[i], a[i]) - dot(a[j], a[j])
    tangent = 2 * both / (abs(gap) + sqrt(gap * gap + 4 * both * both) + 1e-30)
    c = 1 / sqrt(1 + tangent * tangent)
    c, s = (c, c * tangent) if gap >= 0 else (c * tangent, c)
    a[i], a[j] = c * a[i] + s * a[j], c * a[j] - s * a[i]
    v[i], v[j] = c * v[i] + s * v[j], c * v[j] - s * v[i]
    return a, v


def _slants(a, b):
    return dot(a, b) ** 2 > 16 * _epsilon**2 * dot(a, a) * dot(b, b) + 1e-36


def _unit(a, otherwise):
    return a * (1 / norm(a)) if norm(a) > 1e-17 else otherwise


def _svd(f):
    """One-sided Jacobi: f = u.T @ diag(sigma) @ v, where u and v are rotations."""
    n = len(f)
    size = max(max(abs(f)), 1e-30)
    a, v = f.T * (1 / size), eye(n)
    if n == 2:
        a, v = _turn(a, v, 0, 1)
        first = _unit(a[0], vec(1.0, 0.0))
        u = mat(first, (-first[1], first[0]))
    else:
        for _ in range(100):
            a, v = _turn(a, v, 0, 1)
            a, v = _turn(a, v, 0, 2)
            a, v = _turn(a, v, 1, 2)
            if not (_slants(a[0], a[1]) or _slants(a[0], a[2])):
                break
        first = _unit(a[0], vec(1.0, 0.0, 0.0))
        across = cross(first, vec(1.0, 0.0, 0.0) if abs(first[0]) < 0.7 else vec(0.0, 1.0, 0.0))
        second = _unit(a[1] - dot(first, a[1]) * first, across * (1 / norm(across)))
        u = mat(first, second, cross(first, second))
    return u, size * diag(u @ a.T), v


def _ratio(rise, run, slope, noise, size):
    """rise / run, unless rounding hides how that differs from the slope."""
    return slope if abs(slope * run - rise) <= noise or abs(run) <= _epsilon ** (2 / 3) * size else rise / run


def _decompose(f):
    assert _is_square(f) and 2 <= len(f) <= 3, "spectral takes a matrix of 2 by 2 or of 3 by 3"
    u, sigma, v = _svd(_detach(f))
    change = _variation(u @ f @ v.T)
    return sigma, sigma + diag(change), u, v, change


def _compose(parts, values, all_slopes, place):
    """In the frames of the singular vectors a change of f moves each pair of elements by itself."""
    sigma, _, u, v, change = parts
    n = len(sigma)
    slopes = _detach(all_slopes[:, place * n : (place + 1) * n])
    result, g = diag(1.0 * values), _detach(values)
    for i in range(n):
        for j in range(i):
            noise = 16 * _epsilon * (abs(g[i]) + abs(g[j]) + sigma[0] * sum(abs(slopes[:, i]) + abs(slopes[:, j])))
            own, other = (slopes[i, i] + slopes[j, j]) / 2, (slopes[i, j] + slopes[j, i]) / 2
            stretch = _ratio(g[i] - g[j], sigma[i] - sigma[j], own - other, noise, sigma[0])
            spin = _ratio(g[i] + g[j], sigma[i] + sigma[j], own + other, noise, -1)
            alike, unlike = stretch * (change[i, j] + change[j, i]) / 2, spin * (change[i, j] - change[j, i]) / 2
            result[i, j], result[j, i] = alike + unlike, alike - unlike
    return u.T @ result @ v


def _multiply(image, direction, diagonal, blocks, pairs, transposed):
    for i in parallel(len(diagonal)):
        image[i] = diagonal[i] * direction[i]
    for s in parallel(len(blocks)):
        a, b = pairs[s]
        change = direction[b] - direction[a]
        pull = change @ blocks[s] if transposed else blocks[s] @ change
        image[a] -= pull
        image[b] += pull


def _iterate(x, right, diagonal, blocks, pairs, weights, tolerance, budget, symmetric, sums, r, p, q, r2, p2, q2):
    """Biconjugate gradients, with a residual, a direction and its image for the matrix and for its transpose."""
    for s in parallel(len(blocks)):
        assert 0 <= min(pairs[s, 0], pairs[s, 1]) and max(pairs[s, 0], pairs[s, 1]) < len(x), "pair %d of sparse_solve names a node outside its arrays" % s
    sums[0], sums[1] = 0, 0
    for i in parallel(len(x)):
        sums[1] += sum(abs(right[i])) if weights[i] > 0 else 0
    # In this unit no square leaves the range of a float.
    unit = sums[1]
    for i in parallel(len(x)):
        scaled = right[i] / unit if weights[i] > 0 and unit != 0 else zeros(x.shape[1])
        x[i], r[i], p[i], r2[i], p2[i] = 0, scaled, 0, scaled, 0
        sums[0] += weights[i] * dot(scaled, scaled)
    start = left = product = sums[0]
    target, kept = tolerance**2 * left, 0.0
    for _ in range(int(min(budget, 20000))):
        if not target < left < inf:
            break
        # The two residuals have come to right angles, so it starts again from here.
        if not symmetric and not abs(product) > sqrt(_epsilon) * left:
            product, kept = left, 0.0
            for i in parallel(len(x)):
                r2[i] = r[i]
        for i in parallel(len(x)):
            p[i] = weights[i] * r[i] + kept * p[i]
            if not symmetric:
                p2[i] = weights[i] * r2[i] + kept * p2[i]
        _multiply(q, p, diagonal, blocks, pairs, False)
        if not symmetric:
            _multiply(q2, p2, diagonal, blocks, pairs, True)
        sums[0] = 0
        for i in parallel(len(x)):
            sums[0] += dot(q[i], p2[i])
        if not abs(sums[0]) > 0:
            break
        length = product / sums[0]
        sums[0], sums[1] = 0, 0
        for i in parallel(len(x)):
            x[i] += unit * (length * p[i])
            r[i] -= length * q[i]
            if not symmetric:
                r2[i] -= length * q2[i]
            sums[0] += weights[i] * dot(r[i], r[i])
            sums[1] += weights[i] * dot(r[i], r2[i])
        left, product, kept = sums[0], sums[1], sums[1] / product
    return left <= target < inf and (start > 0 or unit == 0)


def _sparse_solve(x, right, diagonal, blocks, pairs, weights, tolerance, symmetric, patience, sums, r, p, q, r2, p2, q2):
    """The routine returns -1 or -2 if it has solved the system, and otherwise the iterations to try."""
    for i in parallel(len(x)):
        assert weights[i] >= 0, "a weight of sparse_solve is %g, but must be 0 or more" % weights[i]
    budget = _sparse_routine(x, right, diagonal, blocks, pairs, weights, tolerance, symmetric, patience)
    if budget > 0:
        if _iterate(x, right, diagonal, blocks, pairs, weights, tolerance, budget, symmetric, sums, r, p, q, r2, p2, q2):
            budget = -1.0
        elif budget < inf:
            budget = _sparse_routine(x, right, diagonal, blocks, pairs, weights, tolerance, symmetric, 0)
    return budget < 0, budget == -2


def _cues(clock, phase, now, signal, k):
    """A policy's features besides the sensors."""
    for j in parallel(len(clock)):
        clock[j] = sin(phase + 2 * pi * j / len(clock))
    for j in parallel(len(now)):
        now[j] = signal[k, j]


def _weigh(w, row, first, x):
    """The product of x and a row of w from its column `first` on. Several sums at once hide their latency."""
    is_table = len(x.shape) == 2
    width = x.shape[1] if is_table else 4
    rows = len(x) if is_table else len(x) // width
    sums = zeros(max(width, 1))
    for i in range(rows):
        for j in range(width):
            sums[j] += w[row, first + i * width + j] * (x[i, j] if is_table else x[i * width + j])
    for j in range(len(x) if is_table else rows * width, len(x)):
        sums[0] += w[row, first + j] * x[j]
    return sum(sums), first + (rows * width if is_table else len(x))


def _layer(y, w, b, features):
    """The tanh has a loop of its own, so that its derivative finds its argument and need not sum it again."""
    for row in parallel(len(y)):
        total, first = b[row], 0
        for x in features:
            part, first = _weigh(w, row, first, x)
            total += part
        y[row] = total
    for row in parallel(len(y)):
        y[row] = tanh(y[row])


def _actuate(control, actuation, k, outputs):
    for a in parallel(len(control)):
        value = actuation[k, a]
        for y in outputs:
            value += y[a]
        control[a] = value
)python";

}  // namespace

const std::map<std::string, Statement>& Prelude() {
  static const auto* const kFunctions = [] {
    auto* const functions = new std::map<std::string, Statement>;
    std::vector<Statement> statements = ParseProgram({Dialect::kProgram, "the prelude", kText}).value();
    for (Statement& function : statements) (*functions)[function.text] = std::move(function);
    return functions;
  }();
  return *kFunctions;
}

}  // namespace pullback::language
