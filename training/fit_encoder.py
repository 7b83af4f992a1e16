"""`python -m` this with a workspace: the encoder's stage, which torchrun may start on many machines."""

from polyrec.training.fitting.encoder_stage import fit_encoder
from polyrec.training.fitting.stage import run_stage

if __name__ == "__main__":
    run_stage(fit_encoder)
