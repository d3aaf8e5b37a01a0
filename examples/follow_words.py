"""Prints each word that the agent commits. Start `acorns run` first."""

from acorns.protocols.client import Client
from acorns.protocols.messages import Gap

with Client().words() as words:
    print("following", flush=True)
    for word in words:
        if isinstance(word, Gap):
            print("something may have been missed:", word.reason, flush=True)
        elif word.state == "committed":
            print(f"{word.tag} {word.confidence:.2f}", flush=True)
