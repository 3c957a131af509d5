from .calls import (
    ModelCall as ModelCall,
    ModelError as ModelError,
    Prompt as Prompt,
    Provider as Provider,
    Reply as Reply,
    usage as usage,
)
from .contract import Choices as Choices, Contract as Contract
from .model import (
    Model as Model,
    ModelLike as ModelLike,
    require_model as require_model,
    resolve_model as resolve_model,
)
from .proposing import propose as propose
from .recording import RecordingError as RecordingError, save_recording as save_recording
from .scientist import ModelScientist as ModelScientist
from .section import Help as Help, Section as Section, aligned as aligned
from .turns import Turn as Turn, transcript as transcript
