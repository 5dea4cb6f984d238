"""Chat replies that earlier releases cached, read as today's would be. They were paid for, and are not asked again."""

from dataclasses import replace

from cutline.schema.chat_replies import Candidates
from cutline.scoring.backends import prompts
from cutline.scoring.backends.cut_prompts import was_cut
from cutline.scoring.backends.label_mass import too_little
from cutline.scoring.kinds import LEAST_LABEL_MASS
from cutline.scoring.messages import REPLY_FORMAT, Answer, Reply, Request, as_text
from cutline.scoring.setups import ModelSetup


def upgraded(setup: ModelSetup, request: Request, reply: Reply) -> Reply:
    if reply.format == REPLY_FORMAT or setup.backend != "chat":
        return reply
    answers = {name: _answer(answer) for name, answer in reply.answers.items()}
    estimated = any(answer != reply.answers[name] and not answer.error for name, answer in answers.items())
    asked = (as_text(request.state) + prompts.lettered(question)[0] for question in request.typed().values())
    cut = was_cut(" ".join(asked), reply.input_tokens)
    if answers == reply.answers and not cut:
        return reply
    return replace(reply, answers=answers, truncated=cut, reread="estimated" if estimated else "corrected")


def _answer(answer: Answer) -> Answer:
    """Format 1 kept the share that the listed labels held as the confidence, but not the other candidates.

    It scaled the labels up however little that share was, and gave 0 to a label that the host had not listed.
    """
    if answer.error or (mass := answer.confidence) is None:
        return answer
    if mass < LEAST_LABEL_MASS:
        return too_little(answer.type, mass)
    shares = list(answer.probabilities.values()) if answer.probabilities else [answer.p or 0, 1 - (answer.p or 0)]
    listed = [share * mass for share in shares if share]
    if len(listed) == len(shares):
        return answer
    masses = Candidates((("", mass),), min(listed)).completed([share * mass for share in shares])
    shares = [own / sum(masses) for own in masses]
    if answer.probabilities:
        return replace(answer, probabilities=dict(zip(answer.probabilities, shares, strict=True)))
    return replace(answer, p=shares[0])
