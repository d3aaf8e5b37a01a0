"""From samples to frames: endpoints, cepstra, the encoder and pitch."""
