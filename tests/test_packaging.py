import os
import shutil
import subprocess
import sys
import zipfile

from tests.helpers import ROOT


def test_the_wheel_is_complete_and_benchmarks_outside_the_checkout(tmp_path):
    source = tmp_path / "source"
    skipped = shutil.ignore_patterns(".*", "runs", "build", "dist", "__pycache__", "*.egg-info")
    shutil.copytree(ROOT, source, ignore=skipped)
    expected = {
        f"{package}/{file.relative_to(source / folder).as_posix()}"
        for folder, package in (
            ("src/inpaint_zoo", "inpaint_zoo"),
            ("configs", "inpaint_zoo/configs"),
        )
        for file in (source / folder).rglob("*.*")
        if file.is_file()
    }
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", source]
    subprocess.run(build, check=True, capture_output=True)
    with zipfile.ZipFile(next(source.glob("dist/*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if name.startswith("inpaint_zoo/")} == expected
        wheel.extractall(tmp_path / "site")

    script = (
        "import inpaint_zoo as iz, inpaint_zoo.configs as configs;"
        "iz.benchmark(['lama-tiny', 'lite.coco'], steps=1, metrics=['psnr'], out='out');"
        "print(configs.__file__)"
    )
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    printed = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    assert printed.startswith(str(tmp_path / "site"))
    assert "CC BY 2.0" in (tmp_path / "out/index.html").read_text(encoding="utf-8")
