"""From any table to cited hypotheses, judged by a referee that is hard to fool."""

from typing import TYPE_CHECKING

from workbench.core.lazy import lazy_exports

if TYPE_CHECKING:
    from workbench.tables.claim import Question, RelationshipClaim
    from workbench.tables.exploration import Exploration, explore
    from workbench.tables.plots import draw_effects, draw_relationships
    from workbench.tables.relationships import Sweep, sweep
    from workbench.tables.ruling import Ruling, referee
    from workbench.tables.shop import recovery, shop_data

__getattr__, __dir__ = lazy_exports(__name__)
