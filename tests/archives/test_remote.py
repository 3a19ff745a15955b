"""Object storage, against an S3 server on 127.0.0.1, and URLs that hold secrets."""

from pathlib import Path

import boto3
import pytest
from botocore.config import Config
from moto.server import ThreadedMotoServer

from gpudetect.archives.locations import strip_credentials
from gpudetect.archives.storage import Storage
from tests.archives.helpers import numbers, picture, pictures, tar_of, write, zip_of

KEY, SECRET = "dummy-key", "dummy-secret"


@pytest.fixture(scope="module")
def endpoint():
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    yield "http://{}:{}".format(*server.get_host_and_port())
    server.stop()


@pytest.fixture(scope="module")
def options(endpoint):
    return {"key": KEY, "secret": SECRET, "endpoint_url": endpoint}


@pytest.fixture(scope="module")
def s3(endpoint):
    login = {"aws_access_key_id": KEY, "aws_secret_access_key": SECRET}
    config = Config(signature_version="s3v4")
    s3 = boto3.client("s3", "us-east-1", endpoint_url=endpoint, config=config, **login)
    s3.create_bucket(Bucket="archive")
    return s3


def put(s3, files):
    for name, data in files.items():
        s3.put_object(Bucket="archive", Key=name, Body=data, ACL="public-read")


def stored(folder):
    return b"".join(path.read_bytes() for path in Path(folder).rglob("*") if path.is_file())


def test_objects_and_archives_under_a_prefix(run, s3, options):
    inside = [*pictures(2).items()]
    files = {"a.tar": tar_of(inside), "b.tgz": tar_of(inside, "gz"), "c.zip": zip_of(inside)}
    expected = {f"{archive}/{n}.png": n for archive in files for n in (0, 1)}
    files |= {"day/": b"", "day/odd? #::é.png": picture(3), "._a.png": b"", "empty.png": b""}
    expected |= {"day/odd? #::é.png": 3, "empty.png": "the file is empty"}
    put(s3, {f"set/{name}": data for name, data in files.items()} | {"set2/x.png": picture(9)})
    run("s3://archive/set", "results", storage_options=options)
    put(s3, {"set/later.png": picture(5)})
    assert run("s3://archive/set/", "results", storage_options=options).new == 1
    expected["later.png"] = 5
    assert numbers("results") == {f"s3://archive/set/{k}": v for k, v in expected.items()}
    assert SECRET.encode() not in stored("results")


def test_a_list_in_a_bucket(run, s3, options):
    listed = b"1.png\ns3://archive/lists/gone.png\n"
    put(s3, {"lists/1.png": picture(1), "lists/all.txt": listed})
    run("s3://archive/lists/all.txt", "results", storage_options=options)
    assert numbers("results") == {
        "s3://archive/lists/1.png": 1,
        "s3://archive/lists/gone.png": "No such file or directory",
    }
    with pytest.raises(ValueError, match="s3://archive/nothing: No such file"):
        run("s3://archive/nothing", "other", storage_options=options)


def test_a_prefix_is_listed_a_page_at_a_time(s3, options, monkeypatch):
    monkeypatch.setenv("MOTO_S3_DEFAULT_MAX_KEYS", "2")
    put(s3, {f"pages/{number}": b"x" for number in range(5)})
    listing = Storage(options).objects("s3://archive/pages")
    assert next(listing) == ("0", 1)
    put(s3, {"pages/9": b""})
    assert [name for name, _ in listing] == [*"12349"]


def test_other_stores_are_walked():
    write(".", {"a.zip": zip_of([("set/1.png", b"1"), ("set/in/2.png", b"22"), ("x.png", b"")])})
    found = Storage().objects(f"zip://set::file://{Path.cwd()}/a.zip")
    assert dict(found) == {"1.png": 1, "in/2.png": 2}


def test_signed_urls_leave_no_secret_and_may_be_signed_anew(run, s3, endpoint):
    put(s3, {"web/1.png": picture(1), "web/2.png": picture(2)})
    s3.put_object(Bucket="archive", Key="web/private.png", Body=picture(3))
    with_login = endpoint.replace("://", f"://user:{SECRET}@")
    for seconds, new in ((600, 3), (900, 1)):
        # The private object is refused, and so is tried again.
        place = {"Bucket": "archive", "Key": "web/1.png"}
        signed = s3.generate_presigned_url("get_object", place, seconds)
        assert KEY in signed
        others = f"{with_login}/archive/web/2.png", f"{endpoint}/archive/web/private.png?t={SECRET}"
        Path("list.txt").write_text("\n".join([signed, *others]))
        assert run("list.txt", "results")[::3] == (2, new)
    assert numbers("results")[f"{endpoint}/archive/web/1.png"] == 1
    assert b"dummy" not in stored("results")


@pytest.mark.parametrize(
    ("url", "name"),
    [
        ("ftp://me@mail.test:p@ss@host:21/a.jpg", "ftp://host:21/a.jpg"),
        ("s3://key:se/cret@bucket/a@2x.jpg", "s3://bucket/a@2x.jpg"),
        ("https://token@host/a.jpg?sv=1&sig=2", "https://host/a.jpg"),
        ("http://[::1]:80/a:b@2x.jpg", None),
        ("abfs://container@account/a?.jpg", None),
    ],
)
def test_the_public_name_of_a_url(url, name):
    assert strip_credentials(url) == (name or url)


def test_queries_still_tell_images_apart():
    assert strip_credentials("https://host/image?id=1") != strip_credentials(
        "https://host/image?id=2"
    )
