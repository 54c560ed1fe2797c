"""What each status and each reason means, and how often a run's replies had no answer for each reason."""

from collections import Counter

from hsri_eval.analysis.audit import reason_of
from hsri_eval.records import Outcome
from hsri_eval.report.glossary import words
from hsri_eval.report.sharing import SharedRun
from hsri_eval.report.table import Rows, Table, count_of_items
from hsri_eval.scoring.run import Run

REASON_MEANINGS = {
    "answered": {
        "plain": "The whole reply is the answer.",
        "stated": "The reply announces its answer, as in “Answer: B”.",
        "enclosed": "The answer fills a tag or a doubled bracket, as in “[[B]]”.",
        "list": "The reply is a list of its answers.",
        "label": "The reply gives its answer by a label, such as “(B)”.",
        "concluded": "The reply concludes with its answer, as in “so B”.",
        "restated": "The reply restates a yes-or-no question as a statement.",
        "completed": "The reply's first sentence ends with the only answer that it puts forward.",
        "described": "The reply gives its times in sentences.",
        "accepted": "The judge accepted the written answer.",
        "rejected": "The judge rejected the written answer.",
    },
    "no_answer": {
        "refusal": "The model declined to answer, or its provider filtered the reply.",
        "empty": "The reply has no text.",
        "cut_off": "The reply was cut off before it gave an answer.",
        "hedged": "The reply weighs several answers and settles on none.",
        "off_topic": "The reply does not address the question.",
        "no_such_option": "The reply gives an answer that was not offered, such as “none of these”.",
        "several": "The reply gives several answers to a question that takes one.",
        "conflict": "The reply joins one option's key to another option's text.",
        "not_found": "The task's scorer found no answer in the reply.",
        "all_no": "Each option was asked about in turn, and No was the likelier reply to all of them.",
        "reviewer": "A reviewer found no answer in the reply.",
    },
    "undecided": {
        "prose": "The reply declares no answer in a form that the rules read, and no LLM read it.",
        "reconsidered": "The reply revises the answer that it declared, and no LLM read it.",
        "unknown_words": "Words that are not English could change what the rules read, and no LLM read it.",
        "not_found": "A small LLM found no answer, and may have missed one.",
        "unsupported": "The LLM's quote from the reply failed its check.",
        "unconfirmed": "The LLM's second reading differed from its first.",
        "disputed": "The LLM and the rules read different answers.",
        "token_limit": "The LLM ran out of tokens before it gave its reading.",
        "invalid": "The judge's verdict could not be read.",
        "judge_refused": "The judge declined to give a verdict.",
        "tie": "The likelihoods are tied.",
        "outside": "Over half of the probability fell outside the options' keys.",
        "empty": "A replayed reply is empty and does not say how it ended, so its request may have failed.",
    },
    "failed": {
        "model": "The model raised an error, or returned something that is not a reply.",
        "server": "The server could not be reached, or returned an error.",
        "footage": "The clip could not be read.",
        "extractor": "The reply is saved, and the extractor failed to read it.",
        "judge": "The reply is saved, and the judge failed to give a verdict.",
        "prompt too long": "The request does not fit the model's limit.",
        "out of memory": "The request does not fit in memory.",
        "request refused": "The server refused the request.",
        "content filter": "The provider's content filter blocked the request.",
        "footage dropped": "The server ignored the frames or the video.",
        "model version": "The server answered with another version of the model than before.",
        "not in the replay file": "The replayed file has no reply for the item.",
        "failed in the replay file": "The replayed file records a failure for the item.",
        "imported": "The imported file records a failure for the item.",
    },
}
"""By status, and then by reason. A failure's reason is its cause."""
_OTHER = "Each item's own text has the details."


def reason_name(status: str, reason: str) -> str:
    """The status is part of the name, since a reason such as `empty` can have two."""
    return f"{words(status)}: {reason}"


def reason_meanings() -> dict[str, str]:
    """By `reason_name`."""
    return {
        reason_name(status, reason): meaning
        for status, reasons in REASON_MEANINGS.items()
        for reason, meaning in reasons.items()
    }


def reason_table(run: Run) -> Table | None:
    """A shared page gives only the reasons that are in our own words, since a plug-in's can hold any text."""

    def named(outcome: Outcome) -> tuple[str, str]:
        status, reason = outcome.status, str(reason_of(outcome))
        is_withheld = isinstance(run, SharedRun) and reason not in REASON_MEANINGS[status]
        return status, "other" if is_withheld else reason

    counts: Counter[tuple[str, str]] = Counter()
    for outcome in run.outcomes:
        if outcome.later or not outcome.chosen:
            counts.update({named(one) for one in outcome.rounds if one.status not in ("answered", "pending")})
    rows: Rows = [
        [
            name := reason_name(status, reason),
            count_of_items(count, {"reason": name}),
            REASON_MEANINGS[status].get(reason, _OTHER),
        ]
        for (status, reason), count in sorted(counts.items(), key=lambda pair: (-pair[1], pair[0]))
    ]
    has_rounds = any(outcome.later for outcome in run.outcomes)
    notes = ["An item counts once for each reason that any of its replies has."] if has_rounds else []
    return Table("Why items have no answer", ["reason", "items", "meaning"], rows, notes, prose=[2]) if rows else None
