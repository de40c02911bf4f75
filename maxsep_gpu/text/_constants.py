"""The fixed parts of the features. Stored tables and models depend on every one of them, so none may ever change."""

import hashlib

import numpy as np

INNER_WIDTH = 1152  # the columns to which the neurons are folded
INNER_SHARE = 0.3  # their share of a row's squared length

# An encoder's embedding of this text is stored, to know the encoder again. Its capitals, digits, accents and scripts
# tell tokenizers apart too.
PROBE = "On 3 May, Zoë paid €42.50 at the Café São Paulo (ref. #A-17), and wrote: “Спасибо, 谢谢!” Wasn't it too late?"

# Most of a neuron's peak is the same for every text. The mean over these texts stands for that common part.
CENTRE_TEXTS = (
    "When does the next train to the airport leave?",
    "Great service, I will certainly come back.",
    "The plot is thin and the jokes fall flat.",
    "play something quiet in the bedroom",
    "Oil prices rose for a third week as supplies tightened.",
    "Who painted the ceiling of the old chapel?",
    "My refund still hasn't arrived, and I am losing patience.",
    "haha ok call me later",
    "Take one tablet with water twice a day after meals.",
    "The screen is sharp, although the speakers sound tinny.",
    "I need to change the address on my account.",
    "She scored in the last minute to level the match.",
    "We should never have trusted that map.",
    "The server returns error 500 whenever a file is uploaded.",
    "Congratulations, you did it!",
    "Either party may end this agreement after thirty days.",
)


def signs(neurons: int) -> np.ndarray:
    """1 or -1 for each neuron. They are the bits of a hash, which no version of a library can change."""
    digest = hashlib.shake_256(b"maxsep_gpu").digest(-(-neurons // 8))
    bits = np.unpackbits(np.frombuffer(digest, np.uint8), count=neurons)
    return np.where(bits, np.float32(1), np.float32(-1))
