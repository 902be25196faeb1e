import hashlib
import io
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy.io import savemat

from fslab import datasets, load_dataset
from fslab.datasets import MANIFEST, PAPER_A, PAPER_B, SHIPPED, as_numbers, is_available
from fslab.paths import DATA
from fslab.problem.columns import column_kinds
from fslab.problem.encoding import Coder

VOICES = b"name,jitter,status,shimmer\nS01_1,0.5,1,2\nS02_1,0.25,0,3\n"


@pytest.mark.parametrize("slug", SHIPPED)
def test_shipped_data_is_as_the_manifest_says(slug):
    entry = MANIFEST.loc[slug]
    assert hashlib.sha256((DATA / entry.file).read_bytes()).hexdigest() == entry.sha256
    assert entry.credit and entry.licence and is_available(slug)
    X, y = load_dataset(slug)
    assert (*X.shape, y.nunique()) == (entry.rows, entry.features, entry.classes)
    assert y.notna().all() and y.dtype.kind != "f"
    assert X.index.equals(y.index) and X.index.equals(pd.RangeIndex(len(X)))


def test_each_paper_has_its_twenty():
    for slugs, names in (PAPER_A, MANIFEST.name_paper_a), (PAPER_B, MANIFEST.name_paper_b):
        assert len(slugs) == 20 and set(slugs) == set(names.index[names != ""])
    assert set(MANIFEST.index) - set(SHIPPED) == {"parkinsons", "gli85", "gla180"}


def test_generated_sets_follow_their_rules():
    for slug, columns, rule in [
        ("exactly", slice(0, 11, 2), lambda total: total == 3),
        ("m_of_n", slice(0, 11, 2), lambda total: total >= 3),
        ("exactly2", slice(0, 10), lambda total: total == 5),
    ]:
        X, y = load_dataset(slug)
        assert_array_equal(rule(X.iloc[:, columns].sum(axis=1)), y == 2)


def test_text_and_gaps_are_kept():
    X, _ = load_dataset("congress")
    assert X.isna().sum().sum() == 392 and set(X.iloc[:, 0].dropna()) == {"n", "y"}


@pytest.mark.parametrize("function", [load_dataset, is_available])
def test_an_unknown_name_lists_the_known(function):
    with pytest.raises(ValueError, match=r"Unknown dataset 'sonr'.*sonar"):
        function("sonr")


def test_as_numbers():
    X = pd.DataFrame(
        {
            "text": ["b", None, "a"],
            "nullable": pd.array([7, 5, None], "Int64"),
            "category": pd.Categorical(["z", "y", "z"], ["z", "y"]),
            "boxed": np.array([10, 2.5, 30], object),
        }
    )
    expected = [[1, 7, 1, 10], [np.nan, 5, 0, 2.5], [0, np.nan, 1, 30]]
    assert_array_equal(as_numbers(X), expected)
    assert_array_equal(as_numbers(np.array(expected)), expected)
    later = X.assign(text=["b", "new", "b"])
    assert_array_equal(Coder(X, column_kinds(X))(later)[:, 0], [1, np.nan, 1])


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests += 1
        self.send_response(self.server.status)
        self.send_header("Content-Length", len(self.server.body) + self.server.withheld)
        self.end_headers()
        self.wfile.write(self.server.body)

    def log_message(self, *args):
        pass


@pytest.fixture
def serve(tmp_path, monkeypatch):
    """Make a server on this machine the source of a dataset, and `body` its true content."""
    server = HTTPServer(("127.0.0.1", 0), Handler)
    server.requests, server.status, server.withheld = 0, 200, 0
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    manifest = MANIFEST.assign(source=f"http://127.0.0.1:{server.server_port}/file")
    monkeypatch.setattr(datasets, "MANIFEST", manifest)
    monkeypatch.setenv("FSLAB_DATA", str(tmp_path / "new folder"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    def serve(slug, body):
        header = f"blob {len(body)}".encode() + bytes(1)
        manifest.loc[slug, "git_blob"], server.body = hashlib.sha1(header + body).hexdigest(), body
        return server

    yield serve
    server.shutdown()
    server.server_close()


def test_a_download_happens_once(serve):
    server = serve("parkinsons", VOICES)
    assert not is_available("parkinsons") and server.requests == 0
    for _ in range(2):
        X, y = load_dataset("parkinsons")
        assert X.to_dict("list") == {"jitter": [0.5, 0.25], "shimmer": [2, 3]}
        assert y.tolist() == [1, 0]
    assert is_available("parkinsons") and server.requests == 1


@pytest.mark.parametrize("slug", ["gli85", "gla180"])
def test_a_mat_file_is_read(serve, slug):
    values, file = np.arange(12).reshape(4, 3) / 7, io.BytesIO()
    savemat(file, {"X": values, "Y": np.array([[1], [2], [2], [1]], np.uint8)})
    serve(slug, file.getvalue())
    X, y = load_dataset(slug)
    assert_array_equal(X, values)
    assert list(X) == ["f1", "f2", "f3"] and y.tolist() == [1, 2, 2, 1] and y.dtype == np.int64


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"body": VOICES.replace(b"0.5", b"0.6")}, "wrong checksum"),
        ({"body": VOICES[:-9], "withheld": 9}, "Could not download"),
        ({"status": 404}, "Could not download.*save it as"),
    ],
)
def test_a_failed_download_leaves_nothing_behind(serve, tmp_path, fault, message):
    server = serve("parkinsons", VOICES)
    vars(server).update(fault)
    with pytest.raises(OSError, match=message):
        load_dataset("parkinsons")
    assert not list((tmp_path / "new folder").iterdir())
    vars(server).update(body=VOICES, withheld=0, status=200)
    assert len(load_dataset("parkinsons")[0]) == 2


def test_a_changed_file_is_refused_and_left_alone(serve, tmp_path):
    serve("parkinsons", VOICES)
    load_dataset("parkinsons")
    path = tmp_path / "new folder" / "parkinsons.data"
    path.write_bytes(VOICES[:-3])
    with pytest.raises(OSError, match="wrong checksum"):
        load_dataset("parkinsons")
    assert path.read_bytes() == VOICES[:-3]
