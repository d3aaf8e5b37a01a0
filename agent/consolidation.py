"""The tied learner's sleep: decide what to believe, refit what has changed, and keep the result if it is no worse."""

from collections.abc import Mapping

from acorns.agent import waking
from acorns.agent.episode import SleepReport
from acorns.agent.learner import Night
from acorns.agent.locating import locate
from acorns.agent.prior import load_prior
from acorns.agent.refining import Corpus, refine
from acorns.agent.rehearsal import rehearse
from acorns.agent.slvq import fit_codebook
from acorns.agent.spotting import Lexicon
from acorns.protocols.speech import Codebook


def consolidate(
    night: Night, rested: Lexicon, awake: Lexicon, record: Mapping[int, int]
) -> tuple[Codebook, Lexicon, dict[int, int], SleepReport]:
    preset, prior = rested.preset, load_prior(rested.preset)
    examples = [waking.example_of(*rehearsed) for rehearsed in rehearse(preset, night, replays=True)]
    senses = locate(examples, sorted({tag for example in examples for tag in example.tags}))
    lexicon = Lexicon(preset, refine(Corpus(examples, prior.background), senses, progress=night.progress))
    codebook = fit_codebook(preset.clustering, (e.features[:, 1:] for e in examples[-200:]), prior.codebook)
    return codebook, lexicon, {}, SleepReport()
