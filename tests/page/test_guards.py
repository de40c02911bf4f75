"""Who may use the server, and what it may be asked. All requests go to a server that this file starts."""

import json

import pytest

from .pools import write_pool
from .served import Served

pytest.importorskip("flask")

PATHS = ["/", "/main.js", "/page.css", "/api/measures", "/api/rows/0", "/api/suspects", "/missing"]
ACTIONS = ["open", "answer", "skip", "undo", "rename", "search", "save"]
ANSWER = json.dumps({"row": 0, "label": "billing"})


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("guards")
    write_pool(folder / "pool.parquet")
    with Served(folder) as server:
        server.post("open")
        yield server


@pytest.fixture(autouse=True)
def nothing_is_written(server):
    before = set(server.sheet.parent.iterdir())
    yield
    assert set(server.sheet.parent.iterdir()) == before
    assert not server.sheet.exists()


def test_it_listens_on_the_loopback_address_alone(server):
    sockets = pytest.importorskip("psutil").Process(server.process.pid).net_connections()
    assert [tuple(socket.laddr) for socket in sockets if socket.status == "LISTEN"] == [("127.0.0.1", server.port)]


@pytest.mark.parametrize("query", ["", "token=", "token=wrong", "token=%C3%A9%FF"])
def test_every_request_needs_the_token(server, query):
    responses = [server.send(f"{path}?{query}") for path in PATHS]
    responses += [server.send(f"/api/{action}?{query}", ANSWER) for action in ACTIONS]
    assert {response.status for response in responses} == {403}
    assert not any(response.getheader("Set-Cookie") for response in responses)
    assert "Open the whole address" in responses[0].text


def test_the_address_sets_a_cookie_that_stands_for_the_token(server):
    cookie, *attributes = server.send(f"/?{server.query}").getheader("Set-Cookie").split("; ")
    assert {"HttpOnly", "SameSite=Strict"} <= set(attributes)
    assert server.send("/api/rows/0", headers={"Cookie": cookie}).status == 200
    assert server.send("/api/rows/0", headers={"Cookie": cookie[:-1]}).status == 403


@pytest.mark.parametrize(
    ("header", "value"),
    [
        ("Host", "other.invalid"),
        ("Host", "other.invalid:{port}"),
        ("Host", "127.0.0.1.other.invalid:{port}"),
        ("Host", "127.0.0.1"),
        ("Origin", "http://other.invalid"),
        ("Origin", "http://127.0.0.1:1"),
        ("Origin", "https://127.0.0.1:{port}"),
        ("Origin", "null"),
    ],
)
def test_another_host_or_origin_is_refused_even_with_the_token(server, header, value):
    headers = {header: value.format(port=server.port)}
    page = server.send(f"/?{server.query}", headers=headers)
    assert (page.status, page.getheader("Set-Cookie")) == (403, None)
    assert server.send(f"/api/answer?{server.query}", ANSWER, headers).status == 403


def test_localhost_is_its_own_host(server):
    headers = {"Host": f"localhost:{server.port}", "Origin": f"http://localhost:{server.port}"}
    assert server.send(f"/api/rows/0?{server.query}", headers=headers).status == 200


def test_an_oversized_request_is_refused_before_it_is_read(server):
    assert server.send(f"/api/answer?{server.query}", ANSWER, {"Content-Length": str(10**10)}).status == 413


def test_a_form_cannot_stand_in_for_json(server):
    assert server.send(f"/api/answer?{server.query}", ANSWER, {"Content-Type": "text/plain"}).status == 415


@pytest.mark.parametrize(
    "body",
    [
        "{",
        "[]",
        pytest.param("[" * 20_000, id="deep"),
        '{"row": true, "label": "a"}',
        '{"row": 120, "label": "a"}',
        '{"row": -1, "label": "a"}',
        '{"row": 0, "label": ["a"]}',
        '{"row": 0, "label": "\\ud800"}',
    ],
)
def test_a_malformed_answer_is_refused(server, body):
    assert server.send(f"/api/answer?{server.query}", body).status == 400


@pytest.mark.parametrize("name", ["../model.npz", "folder/model.npz", "labels.csv", "pool.parquet", "", "a\0.npz"])
def test_only_a_model_beside_the_sheet_can_be_written(server, name):
    assert ".npz, without a folder" in server.post("save", name=name, replace=True)["message"]


@pytest.mark.parametrize("path", ["/../server.py", "/..%2Fserver.py", "/server.py"])
def test_only_the_files_of_the_page_are_served(server, path):
    assert server.send(f"{path}?{server.query}").status == 404


def test_the_page_may_run_only_its_own_files(server):
    policy = server.send(f"/?{server.query}").getheader("Content-Security-Policy")
    assert {"default-src 'self'", "frame-ancestors 'none'"} <= set(policy.split("; "))
