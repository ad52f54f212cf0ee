import hashlib
import shutil
import tarfile

import pytest

import inpaint_zoo as iz
from inpaint_zoo.data import places365, places365_download
from inpaint_zoo.data.sources import open_splits, open_test
from tests.helpers import write_photos


def write_places(root):
    train = write_photos(root / "data_large/a/airfield", 8)
    test = write_photos(root / "val_large", 3, first=8)
    (root / places365.TRAIN_LIST).write_text(
        "".join(f"/a/airfield/{f.name} 0\n" for f in train.iterdir())
    )
    (root / places365.TEST_LIST).write_text("".join(f"{f.name} 165\r\n" for f in test.iterdir()))
    write_photos(root / "data_large/unlisted", 1, first=30)
    return root


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("INPAINT_ZOO_PLACES365", str(tmp_path / "places"))
    return tmp_path / "places"


def test_the_lists_decide_the_splits_and_the_index_is_built_once(root, monkeypatch):
    write_places(root)
    splits = open_splits("places365")
    assert len(splits.train) + len(splits.validation) == 8
    assert (splits.test.folder.name, len(splits.test), len(open_test(root))) == ("val_large", 3, 3)
    with monkeypatch.context() as patch:
        patch.setattr(places365, "hold_out_validation", None)
        assert list(open_splits(root).train.files) == list(splits.train.files)
    with (root / places365.TRAIN_LIST).open("a") as listing:
        listing.write("/unlisted/photo30.png 1\n")
    changed = open_splits(root)
    assert len(changed.train) + len(changed.validation) == 9


def test_it_trains_by_name_and_is_never_downloaded_unasked(root, run, refused):
    command = ("train", "--model=lama-tiny", "--data=places365", "--steps=1", "--out=run")
    assert "inpaint-zoo download places365" in refused(*command)
    assert not root.exists()
    write_places(root)
    assert "Saved run" in run(*command)


def write_challenge(root, directory):
    """Add a Challenge copy of 12 training images."""
    images = write_photos(root / directory / "a/airfield", 12, first=20)
    lines = [f"/a/airfield/{file.name} 0\n" for file in images.iterdir()]
    (root / places365.CHALLENGE_TRAIN_LIST).write_text("".join(lines))


def count_training_images(data):
    splits = open_splits(data)
    assert all(file.exists() for file in splits.train.stored_files())
    return len(splits.train) + len(splits.validation)


def test_challenge_opens_beside_standard_or_by_itself(root):
    write_places(root)
    with pytest.raises(iz.UserError, match="download places365-challenge"):
        open_splits("places365-challenge")
    write_challenge(root, "data_large_challenge")
    assert list(map(count_training_images, places365.NAMES)) == [8, 12]
    (root / places365.TRAIN_LIST).unlink()
    shutil.rmtree(root / "data_large")
    (root / "data_large_challenge").rename(root / "data_large")
    assert list(map(count_training_images, [*places365.NAMES, root])) == [12, 12, 12]


class TestDownload:
    @pytest.fixture(autouse=True)
    def served(self, server, tmp_path, monkeypatch):
        self.folder, url = server
        source = write_places(tmp_path / "source")
        archives = []
        for archive in places365_download.LARGE:
            with tarfile.open(self.folder / archive.file, "w") as tar:
                for entry in source.glob(
                    "*.txt" if archive.unpacked.endswith(".txt") else archive.unpacked
                ):
                    tar.add(entry, entry.name)
            digest = hashlib.md5((self.folder / archive.file).read_bytes()).hexdigest()
            archives.append(archive._replace(md5=digest))
        monkeypatch.setattr(places365_download, "LARGE", archives)
        monkeypatch.setattr(places365_download, "URL", url)

    def test_it_says_the_size_and_waits_for_a_yes(self, root, run, refused):
        assert "--yes" in refused("download", "places365")
        assert not root.exists()
        assert "107.2 GiB" in run("download", "places365", "--yes")
        assert len(open_splits("places365").test) == 3
        assert "GiB" not in run("download", "places365")

    def test_challenge_does_not_replace_standard(self, root, run, tmp_path, monkeypatch):
        write_challenge(tmp_path / "challenge", "data_large")
        archives = list(places365_download.CHALLENGE_LARGE)
        for index, name in ((0, places365.CHALLENGE_TRAIN_LIST), (2, "data_large")):
            file = self.folder / archives[index].file
            with tarfile.open(file, "w") as tar:
                tar.add(tmp_path / "challenge" / name, name)
            archives[index] = archives[index]._replace(
                md5=hashlib.md5(file.read_bytes()).hexdigest()
            )
        monkeypatch.setattr(places365_download, "CHALLENGE_LARGE", archives)
        run("download", "places365", "--yes")
        assert "476.3 GiB" in run("download", "places365-challenge", "--yes")
        assert list(map(count_training_images, places365.NAMES)) == [8, 12]

    def test_advice_after_a_server_error_works(self, root, run, refused, tmp_path):
        archive = (self.folder / "val_large.tar").rename(tmp_path / "from-a-mirror.tar")
        destination = root / "val_large.tar"
        assert f"save it as {destination}" in refused("download", "places365", "--yes")
        archive.rename(destination)
        run("download", "places365", "--yes")
        assert len(open_splits("places365").test) == 3

    def test_a_damaged_archive_is_not_unpacked(self, root, refused):
        shutil.copy(self.folder / "filelist_places365-standard.tar", self.folder / "val_large.tar")
        assert "val_large.tar" in refused("download", "places365", "--yes")
        assert not (root / "val_large").exists()
