"""From frames to labels: SLVQ, and the quantisers that it is compared with."""
