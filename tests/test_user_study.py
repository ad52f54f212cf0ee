import json
import shutil

import numpy as np
import pytest
from scipy import stats

import inpaint_zoo as iz
from inpaint_zoo.user_study.tally import Vote, _share
from tests.helpers import write_json, write_results

# The middle of each picture's top edge is in a border mask's hole.
REDNESS = """(images) => images.map((image) => {
    const canvas = new OffscreenCanvas(64, 64).getContext("2d");
    canvas.drawImage(image, 0, 0);
    const [red, green] = canvas.getImageData(32, 2, 1, 1).data;
    return red - green;
})"""


@pytest.fixture
def study(frozen_set, tmp_path, run):
    red = write_results(
        frozen_set, tmp_path / "red", lambda pixels, hole: np.full_like(pixels, [255, 0, 0])
    )
    entries = ("--models", "telea", "pyramid", "--results", f"<script>painter={red}")
    run("study", *entries, "--test", frozen_set, "--masks=border", "--out=study")
    return tmp_path / "study"


def test_voters_in_a_browser_are_blind_and_their_votes_are_counted(study, open_page, run, tmp_path):
    source = (study / "vote.html").read_text()
    assert not any(word in source for word in ("telea", "pyramid", "painter", "photo5"))
    places = []
    for voter in range(4):
        page = open_page(study / "vote.html")
        assert page.is_disabled("#save")
        page.click("#options button")  # A slip, which is taken back.
        page.click("#back")
        for question in range(4):
            if question == 2:
                page.reload()
            assert page.inner_text("#status") == f"Question {question + 1} of 4"
            page.wait_for_function("[...document.images].every((image) => image.complete)")
            places.append(int(np.argmax(page.locator("#options img").evaluate_all(REDNESS))))
            page.locator("#options button").nth(places[-1]).click()
        with page.expect_download() as download:
            page.click("#save")
        download.value.save_as(tmp_path / f"votes/{voter}.json")
    assert len(set(places)) > 1
    with page.expect_navigation():
        page.click("#next-voter")
    assert (page.inner_text("#status"), page.is_disabled("#save")) == ("Question 1 of 4", True)
    printed = run("tally", study, "votes", "votes/0.json")
    assert [line.split()[1:3] for line in printed.splitlines()[1:4]] == [
        ["telea", "0"],
        ["pyramid", "0"],
        ["<script>painter", "16"],
    ]
    assert "Voters: 4" in printed


def ballot(study, voter, entry, saved=0):
    key = json.loads((study / "key.json").read_text())
    tokens = {
        q: {name: t for t, name in asked["options"].items()}
        for q, asked in key["questions"].items()
    }
    votes = {question: options[entry] for question, options in tokens.items()}
    return {"format": 1, "study": key["study"], "voter": voter, "saved": saved, "votes": votes}


def test_a_voter_s_last_file_counts_and_foreign_files_are_named(study, refused, tmp_path):
    write_json(tmp_path / "votes/a.json", ballot(study, "one", "pyramid", saved=2))
    write_json(tmp_path / "votes/b.json", ballot(study, "one", "telea", saved=1))
    assert [share.votes for share in iz.tally(study, "votes").shares] == [0, 4, 0]
    write_json(tmp_path / "other.json", ballot(study, "two", "telea") | {"study": "another"})
    assert "other.json holds votes for another study" in refused("tally", study, "other.json")
    (tmp_path / "cut.json").write_text("{")
    assert "cut.json" in refused("tally", study, "votes", "cut.json")
    assert "no votes" in refused("tally", study, study)
    assert "at least two" in refused("study", "--models=telea", "--test=samples", "--out=out")


def test_votes_are_found_by_content_and_other_files_are_named(study, run, tmp_path):
    names = ["a.json", "keyla.json", "B.JSON", "c.json.txt", "batch/d.json", "attachment"]
    for index, name in enumerate(names):
        write_json(tmp_path / "votes" / name, ballot(study, str(index), "telea"))
    (tmp_path / "votes/e.json").write_text(json.dumps(ballot(study, "e", "telea")), "utf-16")
    (tmp_path / "votes/more.zip").write_bytes(b"PK\x03\x04\xff")
    shutil.copy(study / "key.json", tmp_path / "votes/renamed-key.json")
    printed = run("tally", study, "votes", "votes/a.json")
    assert "Voters: 7, in 7 files" in printed
    assert "Skipped 1 file(s) without votes: votes/more.zip." in printed


def test_invalid_vote_file_is_refused_with_its_cause(study, refused, tmp_path):
    valid = ballot(study, "one", "telea")
    contents_by_cause = {
        "it has 0 bytes": "",
        "invalid JSON at line 1": json.dumps(valid)[:-5],
        "a list, not a JSON object": json.dumps([valid]),
        "nested too deeply": "[" * 100_000,
        "invalid field format": json.dumps(valid | {"format": "1"}),
        "invalid field saved": json.dumps(valid | {"saved": "today"}),
        "which the study does not have": json.dumps(valid | {"votes": {"a": "b"}}),
    }
    (tmp_path / "votes").mkdir()
    for cause, content in contents_by_cause.items():
        (tmp_path / "votes/a.json").write_text(content)
        assert cause in refused("tally", study, "votes")
    assert "No such file" in refused("tally", study, "missing.json")


def test_photos_may_exceed_the_test_set(frozen_set):
    study = iz.study(["telea", "pyramid"], test=frozen_set, masks="wide", photos=10**18, out="out")
    assert study.questions == 4


@pytest.mark.parametrize("spread", [0, 1])
def test_intervals_cover_the_truth_even_if_voters_and_photos_have_leanings(spread):
    rng, covered = np.random.default_rng(0), []
    for _ in range(400):
        leaning = spread * (rng.normal(size=(20, 1)) + rng.normal(size=(1, 30)))
        won = rng.random((20, 30)) < stats.logistic.cdf(leaning)
        votes = [
            Vote(str(v), str(p), "wide", "a" if x else "b") for (v, p), x in np.ndenumerate(won)
        ]
        share = _share(votes, "a")
        covered.append(share.low <= 0.5 <= share.high)
    assert 0.92 <= np.mean(covered) <= 0.99
