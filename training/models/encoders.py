"""The encoders by name."""

from polyrec.core.settings import EncoderName
from polyrec.training.models.causal import Causal
from polyrec.training.models.comirec import DynamicRouting, SelfAttentive
from polyrec.training.models.encoder import Encoder
from polyrec.training.models.mgnm import Mgnm

ENCODERS: dict[EncoderName, type[Encoder]] = {
    "causal": Causal,
    "comirec-sa": SelfAttentive,
    "comirec-dr": DynamicRouting,
    "mgnm": Mgnm,
}
