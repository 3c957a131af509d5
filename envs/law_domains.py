"""Familiar laws, and the ways in which a world shifts them so that memory does not help."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

DIFFICULTIES = ("easy", "medium", "hard")
_SLOT = re.compile(r"\{([^{}]*)\}")
_SHIFTS = (-1.0, -0.5, 0.5, 1.0)
_ODD_SHIFTS = (-0.3, 0.3, 0.6, 0.7)


@dataclass(frozen=True)
class Domain:
    """In `formula`, {2} is an exponent, {~9.8} a constant and {a|b} a choice, familiar first."""

    formula: str
    target: str
    inputs: Mapping[str, tuple[Any, ...]]

    def shifted(self, difficulty: str, rng: np.random.Generator) -> str:
        """Easy moves an exponent; medium changes an operator too; hard adds an odd exponent."""
        level = DIFFICULTIES.index(difficulty)
        slots = _SLOT.findall(self.formula)
        exponents = [at for at, s in enumerate(slots) if "|" not in s and "~" not in s]
        moved = rng.permutation(exponents).tolist()[: 2 if level == 2 else 1]
        changed = rng.choice([at for at, slot in enumerate(slots) if "|" in slot]) if level else -1
        filled = []
        for at, slot in enumerate(slots):
            if "|" in slot:
                familiar, *others = slot.split("|")
                filled.append(str(rng.choice(others)) if at == changed else familiar)
            elif slot.startswith("~"):
                filled.append(f"{float(slot[1:]) * 2 ** rng.uniform(-1, 1):.4g}")
            elif at in moved:
                shifts = _SHIFTS if at == moved[0] else _ODD_SHIFTS
                options = [float(slot) + shift for shift in shifts if float(slot) + shift > 0]
                filled.append(f"{rng.choice(options):g}")
            else:
                filled.append(slot)
        return _SLOT.sub(lambda _: filled.pop(0), self.formula)


DOMAINS = {
    "gravity": Domain(
        "{~6.674e-5} * (mass1 {*|+} mass2)**{1} / distance**{2}",
        "force",
        {"mass1": (1, 1e3), "mass2": (1, 1e3), "distance": (1, 10)},
    ),
    "coulomb": Domain(
        "{~9} * charge1**{1} * {charge2|(charge1 + charge2)} / distance**{2}",
        "force",
        {"charge1": (0.1, 10), "charge2": (0.1, 10), "distance": (0.1, 10)},
    ),
    "magnetic_force": Domain(
        "{~0.02} * (current1 {*|+} current2)**{1} / distance**{1}",
        "force",
        {"current1": (1e-3, 0.1), "current2": (1e-3, 0.1), "distance": (1e-3, 0.1)},
    ),
    "heat_conduction": Domain(
        "{~1} * conductivity * area**{1} * difference**{1} / {depth|(depth + 10 * area)}",
        "power",
        {
            "conductivity": (0.1, 10),
            "area": (1e-4, 1e-2),
            "difference": (10, 1e3),
            "depth": (0.01, 1),
        },
    ),
    "refraction": Domain(
        "180 / pi * {asin|acos|atan}(n1**{1} * {sin|cos}(pi * angle / 180) / n2**{1})",
        "refracted",
        {"n1": (1, 1.5), "n2": (1, 1.5), "angle": (0, 90)},
    ),
    "decay": Domain(
        "amount**{1} * {exp(-|1 / (1 + }{~1} * rate * time**{1})",
        "remaining",
        {"amount": (1, 100), "rate": (1e-3, 0.1), "time": (0.01, 10)},
    ),
    "oscillator": Domain(
        "sqrt({~1} * stiffness**{1} / mass {-|+} (damping / (2 * mass))**{2})",
        "frequency",
        {"stiffness": (10, 1e3), "mass": (0.1, 10), "damping": (0.1, 3)},
    ),
    "polarisation": Domain(
        "{~1} * intensity**{1} * {cos(angle)|(2 * sin(angle) + cos(angle))|sin(angle)}**{2}",
        "transmitted",
        {"intensity": (100, 2000), "angle": (0.01, 1.55, "linear")},
    ),
    "sound_speed": Domain(
        "sqrt({~8.314} * {gamma|exp(gamma)} * temperature**{1} / molar_mass**{1})",
        "speed",
        {"gamma": (1.3, 1.7), "temperature": (10, 1e3), "molar_mass": (1e-3, 0.1)},
    ),
    "spring": Domain(
        "{~230} * stretch**{2} + {0|stretch / 5|1 / sqrt(stretch) / 50} * {~200}",
        "energy",
        {"stretch": (1e-3, 1)},
    ),
    "occupation": Domain(
        "1 / (exp({~0.05} * frequency**{1} / temperature**{1}) {-|+} 1)",
        "occupancy",
        {"frequency": (10, 1e3), "temperature": (30, 1e3)},
    ),
    "heat_capacity": Domain(
        "{~1} * capacity {*|/} mass**{1} * difference**{1}",
        "heat",
        {"mass": (1e-3, 1e3), "capacity": (100, 1e4), "difference": (10, 1e3)},
    ),
    "enzyme": Domain(
        "{~12} * enzyme**{1} / (1 + ({~4} / substrate)**{1} + {0|substrate / 50})",
        "rate",
        {"enzyme": (0.1, 10), "substrate": (0.1, 100)},
    ),
    "production": Domain(
        "{~1.5} * (capital**{0.5} {*|+} labour**{0.5})",
        "output",
        {"capital": (1, 100), "labour": (1, 100)},
    ),
}
