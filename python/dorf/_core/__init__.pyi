from . import baselines as baselines
from . import captures as captures
from . import features as features
from . import meter as meter
from . import stages as stages
from . import survey as survey
from . import udp as udp

__all__ = ["__version__", "baselines", "captures", "features", "meter", "stages", "survey", "udp"]
__version__: str
