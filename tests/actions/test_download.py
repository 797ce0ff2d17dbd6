import os
import shutil
import threading
import zipfile
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

import trees
from support import fresh

REVISION = "3cc26e7f1014a5ee5d74a42acee58bafc9d0a310"
DOWNLOAD = ("data", "download", "scut-fbp5500")


@contextmanager
def serving(answer):
    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            status, kind, body, length = answer(self.path)
            self.send_response(status)
            headers = {"Content-Type": kind, "Content-Length": length, "ETag": '"1"', "X-Repo-Commit": REVISION}
            for name, value in headers.items():
                self.send_header(name, str(value))
            self.end_headers()
            return body

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

    with HTTPServer(("127.0.0.1", 0), Handler) as running:
        threading.Thread(target=running.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{running.server_port}"
        running.shutdown()


@pytest.fixture
def archive(cli):
    trees.scut("source/SCUT-FBP5500_v2", count=10)
    return Path(shutil.make_archive("scut", "zip", "source"))


@pytest.fixture
def server(archive, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    whole = archive.read_bytes()
    answers = {
        "/whole": (200, "application/zip", whole, len(whole)),
        "/cut": (200, "application/zip", whole[:500], len(whole)),
        "/quota": (200, "text/html; charset=utf-8", b"<html>Quota exceeded", 20),
        "/disguised": (200, "application/octet-stream", b"<html>Quota exceeded", 20),
        "/gone": (404, "text/plain", b"", 0),
    }

    with serving(answers.get) as address:
        yield address


def test_a_download_shows_the_licence_and_is_ready_to_use(cli, server):
    assert "non-commercial research only" in cli(*DOWNLOAD, "--url", f"{server}/whole").err
    assert cli.json("data", "check", "scut-fbp5500")["samples"] == 10
    assert [path.name for path in Path("data").iterdir()] == ["scut-fbp5500"]
    assert "exists already" in cli.refuses(*DOWNLOAD, "--url", f"{server}/whole")


@pytest.mark.parametrize(
    ("path", "cause"),
    [("cut", "connection was cut"), ("quota", "quota"), ("disguised", "not a whole zip"), ("gone", "404")],
)
def test_a_failed_download_leaves_nothing_and_says_how_to_do_it_by_hand(cli, server, path, cause):
    message = cli.refuses(*DOWNLOAD, "--url", f"{server}/{path}")
    assert cause in message
    assert "--archive FILE" in message
    assert not Path("data").exists()


def test_an_archive_fetched_by_hand_is_kept(cli, archive):
    cli(*DOWNLOAD, "--archive", archive)
    assert cli.json("data", "check", "scut-fbp5500")["ok"]
    assert archive.exists()


@pytest.mark.parametrize("name", ["../../../escaped", "a\\..\\..\\escaped", "C:/escaped"])
def test_an_archive_with_an_outside_path_is_refused(cli, archive, name):
    with zipfile.ZipFile(archive, "a") as opened:
        opened.writestr(name, "x")
    assert "outside its folder" in cli.refuses(*DOWNLOAD, "--archive", archive)
    assert not Path("data").exists()
    assert not any(Path().rglob("escaped"))


def test_an_archive_that_is_too_large_or_holds_other_data_is_refused(cli, archive, monkeypatch):
    with zipfile.ZipFile("other.zip", "w") as opened:
        opened.writestr("notes.txt", "x")
    assert "does not hold scut-fbp5500" in cli.refuses(*DOWNLOAD, "--archive", "other.zip")
    monkeypatch.setattr("fbpbench.data.archives.MAX_BYTES", 1000)
    assert "the limit" in cli.refuses(*DOWNLOAD, "--archive", archive)
    assert "signed licence" in cli.refuses("data", "download", "ckplus")


@pytest.mark.parametrize(
    ("served", "message"),
    [("whole", ""), ("altered", "wrong checksum"), ("nothing", "Cannot download"), ("half", "Cannot download")],
)
def test_the_detector_comes_from_the_hub_at_its_pinned_revision(cli, detector, served, message):
    model = Path(os.environ["FBPBENCH_DETECTOR"]).read_bytes() + b"x" * (served == "altered")
    wanted = f"/opencv/face_detection_yunet/resolve/{REVISION}/face_detection_yunet_2023mar.onnx"

    def answer(path):
        body = model[:1000] if served == "half" else model
        return (200, "a/b", body, len(model)) if path == wanted and served != "nothing" else (404, "a/b", b"", 0)

    with serving(answer) as address:
        hub = {
            "HF_ENDPOINT": address,
            "HF_HOME": "hub",
            "HF_HUB_CACHE": "hub",
            "HF_HUB_OFFLINE": "0",
            "no_proxy": "127.0.0.1",
        }
        arguments = ("data", "preview", "synthetic:samples=40", "--crop", "detect")
        done = fresh(*arguments, status=2 if message else 0, FBPBENCH_DETECTOR="", **hub)
    assert message in done.stderr
    assert Path("runs/synthetic-preview.png").exists() != bool(message)
