"""`tally`: each entry's share of a study's votes, as in CM-GAN's Table 5."""

import logging
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from inpaint_zoo.errors import UserError
from inpaint_zoo.files import PathLike
from inpaint_zoo.intervals import share_interval
from inpaint_zoo.text_tables import aligned
from inpaint_zoo.user_study.ballots import read_ballots
from inpaint_zoo.user_study.key import ARCHIVED_KEY_PATTERN, KEY, Ballot, Key, read_study_file

log = logging.getLogger(__name__)


class Vote(NamedTuple):
    voter: str
    photo: str
    masks: str
    entry: str


class Share(NamedTuple):
    """With a 95% interval that allows for votes by one voter, or on one photo, being alike."""

    masks: str
    entry: str
    votes: int
    share: float
    low: float
    high: float


@dataclass(frozen=True, repr=False)
class Tally:
    voters: int
    files: int
    shares: list[Share]

    def __repr__(self) -> str:
        table = [["masks", "entry", "votes", "share", "95% interval"]]
        for masks, entry, votes, share, low, high in self.shares:
            table.append([masks, entry, str(votes), f"{share:.1%}", f"{low:.1%} to {high:.1%}"])
        return f"{aligned(table)}\nVoters: {self.voters}, in {self.files} files"


def tally(study: PathLike, votes: PathLike | Iterable[PathLike]) -> Tally:
    """Count vote files, or directories of them. Of one voter's files, the last saved counts."""
    paths = [votes] if isinstance(votes, str | os.PathLike) else votes
    ballots_by_file = read_ballots(map(Path, paths))
    key = _select_key(Path(study), {ballot.study for ballot in ballots_by_file.values()})
    for file, ballot in ballots_by_file.items():
        _check_ballot(file, ballot, key)
    ballots = sorted(ballots_by_file.values(), key=lambda ballot: ballot.saved)
    cast = [
        Vote(ballot.voter, asked.photo, asked.masks, asked.options[token])
        for ballot in {ballot.voter: ballot for ballot in ballots}.values()
        for asked, token in ((key.questions[q], token) for q, token in ballot.votes.items())
    ]
    if not cast:
        raise UserError("There are no votes to count. Name the files that the voters saved.")
    kinds = sorted({vote.masks for vote in cast})
    shares = [_share([v for v in cast if v.masks == k], e) for k in kinds for e in key.entries]
    return Tally(len({vote.voter for vote in cast}), len(ballots), shares)


def _select_key(study: Path, study_ids: set[str]) -> Key:
    """Return the study's key, or an archived one if all the ballots were cast on its page."""
    hint = "Name the folder that `study` wrote."
    key = read_study_file(Key, study if study.is_file() else study / KEY, hint)
    if study.is_dir() and key.study not in study_ids:
        for file in sorted(study.glob(ARCHIVED_KEY_PATTERN)):
            archived_key = read_study_file(Key, file, hint)
            if study_ids == {archived_key.study}:
                log.warning("The votes are for the replaced study of %s.", file)
                return archived_key
    return key


def _check_ballot(file: Path, ballot: Ballot, key: Key) -> None:
    if ballot.study != key.study:
        raise UserError(
            f"{file} holds votes for another study ({ballot.study}, not {key.study}). Leave it out."
        )
    for question, token in ballot.votes.items():
        if question not in key.questions or token not in key.questions[question].options:
            raise UserError(
                f"{file} votes for option '{token}' of question '{question}', which the study "
                "does not have. Ask the voter for it again, or leave it out."
            )


def _share(votes: Sequence[Vote], entry: str) -> Share:
    won = np.array([vote.entry == entry for vote in votes], float)
    share, residuals = float(won.mean()), won - won.mean()
    voters, photos = [vote.voter for vote in votes], [vote.photo for vote in votes]
    if independent := float(residuals @ residuals):
        # Two-way clustered variance (Cameron et al., 2011), over that of independent votes.
        clustered = _variance(residuals, voters) + _variance(residuals, photos) - independent
        effective = len(votes) / max(1.0, clustered / independent)
    else:  # A unanimous vote does not show how alike votes are, so assume the worst.
        effective = min(len(set(voters)), len(set(photos)))
    return Share(votes[0].masks, entry, int(won.sum()), share, *share_interval(share, effective))


def _variance(residuals: np.ndarray, clusters: list[str]) -> float:
    totals = np.bincount(np.unique(clusters, return_inverse=True)[1], residuals)
    return float(totals @ totals) * len(totals) / max(1, len(totals) - 1)
