"""Compiled least squares for forms: evaluation, derivatives and Levenberg-Marquardt.

A form arrives as a tape, inner nodes first. Each row of `nodes` holds a kind (TERM, or a
function's code), the row of its parent, and where its numbers start in `values`. The last row is
the whole form. Residuals are differences of asinh(y / scale): relative errors for readings well
above the scale, absolute errors below it. Steps use the geodesic acceleration of Transtrum and
Sethna (2012), which follows the curved valleys that sums of powers and exponentials make.

`logs` and `signs` hold the inputs, (inputs, rows). `work` is (4, nodes, rows), and a Jacobian is
(free numbers, rows).

It stands beside `expressions.least_squares` because a search fits tens of thousands of forms. Ten
steps for six numbers on 80 rows take 0.18 ms here, and 6.3 ms there.
"""

import math

import numpy as np
from numpy.typing import NDArray

from workbench.core.compiled import kernel

Array = NDArray[np.float64]
Index = NDArray[np.int64]
Flags = NDArray[np.bool_]
TERM = -1
TINY = 1e-300
CONVERGED = 2e-15
EXP, LOG, SIN, COS, TAN, TANH, ASIN, ACOS, ATAN, SINH, COSH, ERF = range(1, 13)
"""The codes of `forms.Function`, as plain numbers for the compiler."""


_compiled = kernel(error_model="numpy", fastmath={"reassoc", "contract"})


@_compiled
def apply_function(kind: int, u: float) -> tuple[float, float, bool]:
    """A function's value, its slope, and whether `u` is in its domain.

    Outside the domain it carries on with a slope that leads back, so that a fit can recover.
    """
    if kind == EXP:
        value = math.exp(min(u, 700.0))
        return value, value, True
    if kind == LOG:
        return math.log(abs(u) + TINY), 1 / (u + TINY), u > 0
    if kind == SIN:
        return math.sin(u), math.cos(u), True
    if kind == COS:
        return math.cos(u), -math.sin(u), True
    if kind == TAN:
        value = math.tan(u)
        return value, 1 + value * value, True
    if kind == TANH:
        value = math.tanh(u)
        return value, 1 - value * value, True
    if kind in (ASIN, ACOS):
        inside = min(max(u, -1.0), 1.0)
        slope = 1 / math.sqrt(1 - u * u) if abs(u) < 1 else 1.0
        if kind == ASIN:
            return math.asin(inside) + (u - inside), slope, u == inside
        return math.acos(inside) - (u - inside), -slope, u == inside
    if kind == ATAN:
        return math.atan(u), 1 / (1 + u * u), True
    if kind == SINH:
        return math.sinh(u), math.cosh(u), True
    if kind == COSH:
        return math.cosh(u), math.sinh(u), True
    if kind == ERF:
        return math.erf(u), 2 / math.sqrt(math.pi) * math.exp(-u * u), True
    return abs(u), math.copysign(1.0, u), True


@_compiled
def forward(
    nodes: Index, values: Array, free: Flags, logs: Array, signs: Array, work: Array
) -> int:
    """Evaluate every node, and count the values that fell outside a domain.

    work[0] gets each node's value, work[1] a factor's slope of log value by argument, and
    work[2] the log of its base.
    """
    inputs, rows = logs.shape
    outside = 0
    for node in range(len(nodes)):
        start = 1.0 if nodes[node, 0] == TERM else 0.0
        for row in range(rows):
            work[0, node, row] = start
    for node in range(len(nodes) - 1):
        kind, parent, at = nodes[node, 0], nodes[node, 1], nodes[node, 2]
        own, above, slopes, bases = work[0, node], work[0, parent], work[1, node], work[2, node]
        if kind == TERM:
            varies = False
            for row in range(rows):
                bases[row] = 0.0
            for column in range(inputs):
                power = values[at + 1 + column]
                if power != 0:
                    varies = True
                    for row in range(rows):
                        bases[row] += power * logs[column, row]
                    if power % 2 != 0:
                        for row in range(rows):
                            own[row] *= signs[column, row]
            for row in range(rows):
                own[row] *= values[at] * math.exp(bases[row]) if varies else values[at]
                above[row] += own[row]
            continue
        power, fitted = values[at], free[at]
        whole = not fitted and power == math.floor(power)
        even = whole and power % 2 == 0
        for row in range(rows):
            base, slope = own[row], 1.0
            if kind != 0:
                base, slope, valid = apply_function(kind, base)
                outside += not valid
            if base == 0:
                base = TINY
            slopes[row] = power * slope / base
            if whole and power == 1:
                own[row] = base
            elif whole and power == -1:
                own[row] = 1 / base
            else:
                bases[row] = math.log(abs(base))
                own[row] = math.exp(power * bases[row])
                if base < 0 and not even:
                    own[row] = -own[row]
                    outside += not whole
            above[row] *= own[row]
    return outside


@_compiled
def _residuals(predicted: Array, target: Array, scale: float, out: Array) -> float:
    total = 0.0
    for row in range(len(target)):
        z = predicted[row] / scale
        size = abs(z)
        if size > 1e8:
            value = math.log(2 * size)
        elif size > 0.01:
            value = math.log(size + math.sqrt(size * size + 1))
        else:
            value = math.asinh(size)
        out[row] = target[row] - math.copysign(value, z)
        total += out[row] * out[row]
    return total if total < 1e300 else np.inf


@_compiled
def backward(
    nodes: Index, values: Array, free: Flags, logs: Array, scale: float, work: Array, out: Array
) -> None:
    """Fill `out` with a row of derivatives for each free number; a coefficient's is by its log.

    work[3] gets the derivative by each term's value, or by each factor's argument.
    """
    inputs, rows = logs.shape
    last = len(nodes) - 1
    for row in range(rows):
        work[3, last, row] = 1 / math.hypot(work[0, last, row], scale)
    slot = len(out)
    for node in range(last - 1, -1, -1):
        parent, at = nodes[node, 1], nodes[node, 2]
        if nodes[node, 0] != TERM:
            slot -= free[at]
            for row in range(rows):
                gradient = work[3, parent, row] * work[0, parent, row]
                work[3, node, row] = gradient * work[1, node, row]
                if free[at]:
                    out[slot, row] = gradient * work[2, node, row]
            continue
        for row in range(rows):
            work[3, node, row] = work[3, parent, row]
        for column in range(inputs, -1, -1):
            if free[at + column]:
                slot -= 1
                for row in range(rows):
                    out[slot, row] = work[3, node, row] * work[0, node, row]
                if column:
                    for row in range(rows):
                        out[slot, row] *= logs[column - 1, row]


@_compiled
def _dot(left: Array, right: Array, count: int) -> float:
    total = 0.0
    for index in range(count):
        total += left[index] * right[index]
    return total


@_compiled
def _factorise(normal: Array, scales: Array, damping: float, lower: Array) -> bool:
    """Cholesky's factor of the damped normal equations. False if they are not positive."""
    for i in range(len(normal)):
        for j in range(i):
            lower[i, j] = (normal[i, j] - _dot(lower[i], lower[j], j)) / lower[j, j]
        pivot = normal[i, i] + damping * scales[i] - _dot(lower[i], lower[i], i)
        if not pivot > 0:
            return False
        lower[i, i] = math.sqrt(pivot)
    return True


@_compiled
def _solve(lower: Array, jacobian: Array, residuals: Array, out: Array) -> None:
    """The damped Gauss-Newton step, by forward and back substitution."""
    for i in range(len(out)):
        gradient = _dot(jacobian[i], residuals, len(residuals))
        out[i] = (gradient - _dot(lower[i], out, i)) / lower[i, i]
    for i in range(len(out) - 1, -1, -1):
        out[i] /= lower[i, i]
        for j in range(i):
            out[j] -= lower[i, j] * out[i]


@_compiled
def _centre(nodes: Index, free: Flags, jacobian: Array, centres: Array) -> None:
    """Take out of each exponent's derivatives what its term's coefficient can do as well."""
    slot, rows = 0, jacobian.shape[1]
    for node in range(len(nodes) - 1):
        at, first = nodes[node, 2], slot
        for place in range(at, nodes[node + 1, 2]):
            if not free[place]:
                continue
            centres[slot] = 0.0
            if place > at and free[at]:
                size = _dot(jacobian[first], jacobian[first], rows) + TINY
                centres[slot] = _dot(jacobian[slot], jacobian[first], rows) / size
                for row in range(rows):
                    jacobian[slot, row] -= centres[slot] * jacobian[first, row]
            slot += 1


@_compiled
def _move(
    nodes: Index, values: Array, free: Flags, centres: Array, step: Array, by: float, out: Array
) -> None:
    slot = 0
    for node in range(len(nodes) - 1):
        at, shift = nodes[node, 2], 0.0
        for place in range(at, nodes[node + 1, 2]):
            out[place] = values[place]
            if not free[place]:
                continue
            change = by * step[slot]
            if place > at or nodes[node, 0] != TERM:
                out[place] += change
                shift -= change * centres[slot]
            elif nodes[node, 3]:  # the only term of the law: its sign is known, its size is not
                shift += change
            else:
                out[place] *= 1 + change
            slot += 1
        out[at] *= math.exp(shift)


@_compiled
def minimise(
    nodes: Index,
    values: Array,
    free: Flags,
    logs: Array,
    signs: Array,
    target: Array,
    scale: float,
    steps: int,
) -> tuple[float, int, int]:
    """Fit the free `values` in place. Gives the squared error, values outside, and steps made."""
    rows, count, last = len(target), 0, len(nodes) - 1
    for place in range(len(free)):
        count += free[place]
    work = np.empty((4, len(nodes), rows))
    jacobian, normal = np.empty((count, rows)), np.empty((count, count))
    lower, scales, centres = np.empty((count, count)), np.empty(count), np.empty(count)
    step, acceleration, trial = np.empty(count), np.empty(count), np.empty(len(values))
    residuals, tried = np.empty(rows), np.empty(rows)
    outside = forward(nodes, values, free, logs, signs, work)
    error = _residuals(work[0, last], target, scale, residuals)
    damping, made, stalled, moved = 1e-3, 0, 0, True
    while count and made < steps and rows * CONVERGED**2 < error < np.inf and damping < 1e7:
        made += 1
        if moved:
            backward(nodes, values, free, logs, scale, work, jacobian)
            _centre(nodes, free, jacobian, centres)
            for i in range(count):
                for j in range(i + 1):
                    normal[i, j] = _dot(jacobian[i], jacobian[j], rows)
                # The second part keeps a number that hardly matters from running away.
                scales[i] = normal[i, i] + 1e-2 * error + TINY
        moved = False
        if not _factorise(normal, scales, damping, lower):
            damping *= 30
            continue
        _solve(lower, jacobian, residuals, step)
        _move(nodes, values, free, centres, step, 0.1, trial)
        forward(nodes, trial, free, logs, signs, work)
        _residuals(work[0, last], target, scale, tried)
        for row in range(rows):
            tried[row] = 100 * (tried[row] - residuals[row])
        for i in range(count):
            for row in range(rows):
                tried[row] += 10 * step[i] * jacobian[i, row]
        _solve(lower, jacobian, tried, acceleration)
        step_length, acceleration_length = 0.0, 0.0
        for i in range(count):
            step_length += scales[i] * step[i] ** 2
            acceleration_length += scales[i] * acceleration[i] ** 2
        if acceleration_length < 0.5 * step_length and error > rows * 1e-22:
            for i in range(count):
                step[i] += acceleration[i]
        _move(nodes, values, free, centres, step, 1.0, trial)
        beyond = forward(nodes, trial, free, logs, signs, work)
        new = _residuals(work[0, last], target, scale, tried)
        if new < error:
            stalled = stalled + 1 if new > error * (1 - 2e-4) else 0
            for place in range(len(values) - 1):
                values[place] = trial[place]
            residuals, tried = tried, residuals
            error, outside, moved = new, beyond, True
            damping = max(damping / 8, 1e-16)
            if stalled > 2 or (stalled and damping < 1e-9):
                break
        elif new < error * (1 + 1e-9) or error < rows * 1e-27:
            break
        else:
            damping *= 6
    return error, outside, made
