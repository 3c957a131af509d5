"""Reads the kinetic models that GeneNetWeaver writes as SBML."""

from pathlib import Path
from xml.etree import ElementTree

from workbench.core.errors import InputError
from workbench.envs.kinetics import Gene, Module, Site
from workbench.files.text import PathLike, read_text

MAX_BYTES = 20_000_000
_MAX_MODULES = 12


def read_sbml(path: PathLike) -> list[Gene]:
    text, name = read_text(path, max_bytes=MAX_BYTES), Path(path).name
    if "<!ENTITY" in text:
        raise InputError(f"{name} defines XML entities, which are not read. Remove its DOCTYPE.")
    try:
        root = ElementTree.fromstring(text.strip())
    except ElementTree.ParseError as error:
        raise InputError(f"{name} is not valid XML: {error}.") from error
    reactions = {reaction.get("id", ""): reaction for reaction in root.iterfind(".//{*}reaction")}
    species = [one.get("id", "") for one in root.iterfind(".//{*}species")]
    names = [one for one in species if one != "_void_"]
    try:
        return [_gene(gene, names, reactions) for gene in names]
    except (LookupError, ValueError) as error:
        raise InputError(
            f"{name} is not a GeneNetWeaver model: {error} is missing or wrong. For other SBML, "
            "wrap your own simulator in envs.CausalSystem."
        ) from error


def _gene(name: str, names: list[str], reactions: dict[str, ElementTree.Element]) -> Gene:
    synthesis = reactions[f"{name}_synthesis"]
    given = _parameters(synthesis) | _parameters(reactions[f"{name}_degradation"])
    sites = [
        Site(names.index(modifier.get("species", "")), given[f"k_{i}"], given[f"n_{i}"])
        for i, modifier in enumerate(synthesis.iterfind(".//{*}modifierSpeciesReference"), 1)
    ]
    modules: list[Module] = []
    while f"numActivators_{(i := len(modules) + 1)}" in given:
        on, off = int(given[f"numActivators_{i}"]), int(given[f"numDeactivators_{i}"])
        if on + off > len(sites):
            raise ValueError(f"a regulator of {name}")
        as_complex = bool(given[f"bindsAsComplex_{i}"])
        modules.append(Module(tuple(sites[:on]), tuple(sites[on : on + off]), as_complex))
        del sites[: on + off]
    rates = [given[key] for key in ("max", "delta", "maxTranslation", "deltaProtein")]
    if sites or len(modules) > _MAX_MODULES:
        raise ValueError(f"the number of {name}'s modules")
    if not all(0 < rate <= 10 for rate in rates):
        raise ValueError(f"a rate of {name}")
    activities = tuple(given[f"a_{state}"] for state in range(2 ** len(modules)))
    return Gene(name, rates[0], rates[1], rates[2], rates[3], tuple(modules), activities)


def _parameters(reaction: ElementTree.Element) -> dict[str, float]:
    found = {
        p.get("id", ""): float(p.get("value", "")) for p in reaction.iterfind(".//{*}parameter")
    }
    for key, value in found.items():
        if not 0 <= value < 1e6 or (key.startswith("k_") and not value):
            raise ValueError(f"{key} of {reaction.get('id')}")
    return found
